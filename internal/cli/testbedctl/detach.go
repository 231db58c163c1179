package testbedctl

import (
	"context"
	"os"
	"os/exec"
	"syscall"
)

// detachedVariable tells the child of up --detach to report on its descriptor 3.
const detachedVariable = "EDGED_TESTBED_DETACHED"

// IsDetached reports whether this process is the child of [StartDetached].
func IsDetached() bool { return os.Getenv(detachedVariable) != "" }

// StartDetached runs this command line again in a session of its own, and waits
// until that is up or has cleaned up after itself.
func StartDetached(ctx context.Context) (Reply, error) {
	self, err := os.Executable()
	if err != nil {
		return Reply{}, err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return Reply{}, err
	}
	defer report.Close()
	child := exec.Command(self, os.Args[1:]...)
	child.Env, child.ExtraFiles = append(os.Environ(), detachedVariable+"=1"), []*os.File{reporter}
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = child.Start()
	reporter.Close()
	if err != nil {
		return Reply{}, err
	}
	stopForwarding := context.AfterFunc(ctx, func() { _ = child.Process.Signal(syscall.SIGTERM) })
	reply, err := readReply(report)
	interrupted := !stopForwarding()
	if interrupted {
		err = ctx.Err()
	}
	if err != nil {
		_ = child.Wait() // its report says more than its exit code
	}
	return reply, err
}

// RunDetached is [Server.Run] for the child of [StartDetached], which it tells how the start went.
func (s Server) RunDetached(ctx context.Context) error {
	const descriptor = 3
	syscall.CloseOnExec(descriptor)
	report := os.NewFile(descriptor, "report")
	os.Unsetenv(detachedVariable)
	err := s.Run(ctx, func(reply Reply) error {
		defer report.Close()
		return writeReply(report, reply, nil)
	})
	if err != nil {
		_ = writeReply(report, Reply{}, err) // closed if the failure came later
	}
	return err
}
