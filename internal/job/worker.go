package job

import (
	"slices"
	"time"

	"github.com/edged/edged/privacy"
)

// WorkerOptions is what a node's owner offers to jobs.
type WorkerOptions struct {
	// Slots is how many units the node runs at once. With none, it takes no work.
	Slots    int
	Commands []Command
	// QueryMemory is the bytes that queries may use, which modules must leave alone.
	QueryMemory uint64
}

// ArgsPlaceholder is the element of a command's Run that stands for a job's arguments.
const ArgsPlaceholder = "{args}"

// The bounds of any unit's timeout, and its default.
const (
	MinTimeout     = time.Millisecond
	MaxTimeout     = 168 * time.Hour
	DefaultTimeout = 10 * time.Minute
)

// Command is a native program that a node's owner lets jobs run by name.
type Command struct {
	Name string
	// Run is the program and its arguments. A program with a slash is an absolute path.
	Run     []string
	Timeout time.Duration
	// Level and Allow are its label: an initiator must satisfy it, and what the command
	// makes carries it. Each is nil when unset, and Allow empty when only this node is allowed.
	Level *privacy.Level
	Allow privacy.List
}

// LevelAt returns the command's level on a node of a level.
func (c Command) LevelAt(node privacy.Level) privacy.Level {
	if c.Level == nil {
		return node
	}
	return *c.Level
}

// TakesArgs reports whether the owner lets a job pass arguments to the program.
func (c Command) TakesArgs() bool { return slices.Index(c.Run, ArgsPlaceholder) > 0 }
