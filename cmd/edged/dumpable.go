package main

import (
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/fault"
)

// protectMemory applies [forbidDumps] to every command but the testbed's, whose keys are
// throwaway, and whose nodes reach its binary and its namespaces through /proc.
func protectMemory(cmd *cobra.Command) error {
	if strings.HasPrefix(cmd.CommandPath(), "edged testbed") {
		return nil
	}
	return forbidDumps()
}

// forbidDumps keeps this process's keys and data out of core dumps, and from debuggers of the
// same user. A limit on a core's size would not, since the kernel ignores it for a pipe.
// A change of user resets it, and so does exec, so the commands of jobs are not affected.
func forbidDumps() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fault.New(fault.Failed, "cannot keep this process's memory out of core dumps: %v", err).Fix("Let it call prctl, in the sandbox that runs it.")
	}
	return nil
}
