// Package privilege gives up what a command's process does not need: being root, and being dumped.
package privilege

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/systemd"
)

// ForbidDumps keeps this process's keys and data out of core dumps, and from debuggers of the
// same user. A limit on a core's size would not, since the kernel ignores it for a pipe.
// A change of user resets it, and so does exec, so the commands of jobs are not affected.
func ForbidDumps() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fault.New(fault.Failed, "cannot keep this process's memory out of core dumps: %v", err).Fix("Let it call prctl, in the sandbox that runs it.")
	}
	return nil
}

// BecomeOwner turns root into the service's user, if the folder is the service's.
func BecomeOwner(dir string) error {
	err := systemd.Become(dir)
	if errors.Is(err, systemd.ErrNotOwner) {
		return fault.New(fault.Invalid, "%s belongs to the edged service", dir).
			Fix("Run the command with sudo, or name a folder of your own with --dir.")
	}
	if err != nil {
		return err
	}
	return ForbidDumps()
}
