package config

import (
	"slices"
	"time"

	"github.com/edged/edged/privacy"
)

// ArgsMark is the element of a command's Run that stands for a job's arguments.
const ArgsMark = "{args}"

// Command is a native program that this node's owner lets jobs run by name.
type Command struct {
	Name string
	// Run is the program and its arguments.
	Run     []string
	Timeout time.Duration
	// Level and Allow are what an initiator must satisfy. Allow is nil when
	// unset, and empty when only this node is allowed.
	Level privacy.Level
	Allow privacy.List
}

// TakesArgs reports whether the owner lets a job pass arguments to the program.
func (c Command) TakesArgs() bool { return slices.Index(c.Run, ArgsMark) > 0 }
