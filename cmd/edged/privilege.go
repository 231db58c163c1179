package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/privilege"
)

// protectMemory applies [privilege.ForbidDumps] to every command but the testbed's, whose keys are
// throwaway, and whose nodes reach its binary and its namespaces through /proc.
func protectMemory(cmd *cobra.Command) error {
	if strings.HasPrefix(cmd.CommandPath(), "edged testbed") {
		return nil
	}
	return privilege.ForbidDumps()
}

// asOwner names the commands that write a node's state, or judge what it can read.
var asOwner = []string{"edged init", "edged join", "edged run", "edged tls", "edged doctor"}

// actAsOwner runs before each command.
func actAsOwner(cmd *cobra.Command, _ []string) error {
	if !slices.Contains(asOwner, cmd.CommandPath()) {
		return nil
	}
	dir, err := cmd.Flag("dir").Value.(*dirFlag).path()
	if err == nil {
		err = privilege.BecomeOwner(dir)
	}
	if err != nil {
		return fault.From(err)
	}
	return nil
}
