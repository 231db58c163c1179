package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/fault"
)

// pipe has an end for the daemon and one for the program.
type pipe struct{ ours, theirs *os.File }

// pipes are a program's streams, and the lifeline that ties it to the daemon.
type pipes struct {
	stdin, stdout, stderr, lifeline pipe
}

func (p *pipes) open() error {
	var errs [4]error
	p.stdin.theirs, p.stdin.ours, errs[0] = os.Pipe()
	p.stdout.ours, p.stdout.theirs, errs[1] = os.Pipe()
	p.stderr.ours, p.stderr.theirs, errs[2] = os.Pipe()
	p.lifeline.theirs, p.lifeline.ours, errs[3] = os.Pipe()
	return cmp.Or(errs[:]...)
}

func (p *pipes) close() {
	for _, each := range []pipe{p.stdin, p.stdout, p.stderr, p.lifeline} {
		each.ours.Close()
		each.theirs.Close()
	}
}

// execute runs cmd in a process group of its own, until it has exited and its
// output has no writer left. It then ends all that the program started.
func (r *run) execute(cmd *exec.Cmd, tmp string) *Failure {
	var p pipes
	defer p.close()
	if err := p.open(); err != nil {
		r.abort(fmt.Errorf("making a pipe: %w", err))
		return nil
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.stdin.theirs, p.stdout.theirs, p.stderr.theirs
	cmd.ExtraFiles = []*os.File{p.lifeline.theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}

	// Pdeathsig fires when the starting thread ends, and Go ends a thread when a
	// goroutine that locked it returns. So no other goroutine may have this one.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	strays, began := matcherFor(tmp, p.lifeline.theirs), time.Now()
	if err := cmd.Start(); err != nil {
		return failure("could not start: %v", fault.Reason(err))
	}
	pid := cmd.Process.Pid
	preferForOOMKill(pid)
	killOnHangUp(p.lifeline.theirs, pid)
	p.stdin.theirs.Close()
	p.stdout.theirs.Close()
	p.stderr.theirs.Close()

	var streams sync.WaitGroup
	streams.Go(func() { r.feed(p.stdin.ours) })
	written := make(chan struct{})
	streams.Go(func() {
		defer close(written)
		drain(r, p.stdout.ours)
	})
	streams.Go(func() { drain(&r.stderr, p.stderr.ours) })
	if r.awaitExit(cmd.Process) {
		r.awaitWriters(written)
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	_ = unix.Kill(-pid, unix.SIGKILL) // the group may be empty
	if time.Since(began) < briefRun {
		strays.kill(pid)
	} else {
		strays.kill(0)
	}
	err := cmd.Wait()

	// A process that could not be ended may hold the pipes open for ever.
	for _, f := range []*os.File{p.stdin.ours, p.stdout.ours, p.stderr.ours} {
		_ = f.SetDeadline(time.Now())
	}
	streams.Wait()
	if cmd.ProcessState == nil {
		return failure("was lost: %v", err)
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return failure("killed by %s", cmp.Or(unix.SignalName(status.Signal()), status.Signal().String()))
	}
	return exited(cmd.ProcessState.ExitCode())
}

// preferForOOMKill has the kernel kill a program, and what it goes on to start, if memory
// runs out. It would otherwise take the largest process, which is often the daemon.
func preferForOOMKill(pid int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("1000"), 0) // it may have ended
}

// killOnHangUp has the kernel kill a process group when the lifeline's other end closes,
// as it does when the daemon dies. Pdeathsig alone spares the program's children.
func killOnHangUp(lifeline *os.File, group int) {
	fd := lifeline.Fd()
	_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -group)
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
}

// awaitExit waits for the process, which it kills if the run ends first, and reports whether
// it succeeded. It does not reap the process, so that the group's number cannot pass to another.
func (r *run) awaitExit(process *os.Process) bool {
	defer context.AfterFunc(r.ctx, func() { _ = process.Kill() })()
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, process.Pid, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	return r.ctx.Err() == nil && exitStatus(&info) == 0
}

// exitStatus returns a child's status, or the signal that killed it. Package unix leaves
// it unnamed: it follows three ints, padding to a word, and the IDs of the process and its user.
func exitStatus(info *unix.Siginfo) int32 {
	type child struct {
		_      [3]int32
		_      [0]uintptr
		_      [2]int32
		status int32
	}
	return (*child)(unsafe.Pointer(info)).status
}

// awaitWriters waits for the end of the output. A child may still be writing it, as after `exec > >(gzip)`.
func (r *run) awaitWriters(written <-chan struct{}) {
	select {
	case <-written:
	case <-r.ctx.Done():
		r.outputHeld = true
	}
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// pump is io.Copy with a buffer from the pool, which matters for tiny units.
func pump(to io.Writer, from io.Reader) error {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, buffer[:])
	return err
}

// feed closes the pipe only at the input's true end, so that a program never
// takes a part for the whole. A failed write means that it wants no more.
func (r *run) feed(stdin *os.File) {
	if pump(stdin, r) == nil {
		stdin.Close()
	}
}

// drain copies a pipe to its end or, once its deadline has passed, as far as it
// is filled. The writer answers for its own errors.
func drain(to io.Writer, from *os.File) {
	if !errors.Is(pump(to, from), os.ErrDeadlineExceeded) {
		return
	}
	_ = from.SetDeadline(time.Time{})
	if left, err := unix.IoctlGetUint32(int(from.Fd()), unix.TIOCINQ); err == nil {
		_ = pump(to, io.LimitReader(from, int64(left)))
	}
}
