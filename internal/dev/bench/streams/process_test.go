//go:build cgo

package streams

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/dev/bench/benchtest"
)

// process is a running one, as the kernel accounts for it.
type process struct {
	t   testing.TB
	pid int
}

// processorTime returns that of all a process's threads. Unlike that in /proc, it is not rounded to ticks.
func processorTime(pid int) (time.Duration, error) {
	const scheduled = 2 // the kind of clock that clock_getcpuclockid(3) gives
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|scheduled), &now)
	return time.Duration(now.Nano()), err
}

func (p process) cpu() time.Duration {
	spent, err := processorTime(p.pid)
	if err != nil {
		p.t.Errorf("process %d has ended: %v", p.pid, err)
	}
	return spent
}

// cores returns how many it keeps busy during some work.
func (p process) cores(work func()) float64 {
	began, before := time.Now(), p.cpu()
	work()
	return (p.cpu() - before).Seconds() / time.Since(began).Seconds()
}

// settle returns once it has finished what it does in the background.
func (p process) settle() {
	p.t.Helper()
	eventually(p.t, func() error {
		if cores := p.cores(func() { <-time.After(250 * time.Millisecond) }); cores > 0.03 {
			return fmt.Errorf("process %d keeps %.2f cores busy", p.pid, cores)
		}
		return nil
	})
}

func (p process) resident() (mib float64) { return benchtest.Mebibytes(p.t, p.pid, "VmRSS") }
func (p process) peak() (mib float64)     { return benchtest.Mebibytes(p.t, p.pid, "VmHWM") }

// written returns the bytes that it has sent to disks, in whole pages and without the file system's journal.
func (p process) written() (bytes int64) {
	counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", p.pid))
	must(p.t, err)
	_, value, _ := strings.Cut(string(counts), "\nwrite_bytes:")
	_, err = fmt.Sscan(value, &bytes)
	must(p.t, err)
	return bytes
}

// profile records it until stop is called, if -perf says where.
func (p process) profile() (stop func()) {
	if *perfFolder == "" {
		return func() {}
	}
	must(p.t, os.MkdirAll(*perfFolder, 0o755))
	file := filepath.Join(*perfFolder, strings.ReplaceAll(p.t.Name(), "/", "-")+".data")
	end, err := p.perf("record", "-g", "--no-buildid", "-o", file)
	must(p.t, err)
	return func() { end() }
}

// syncs counts its calls of fsync and fdatasync during some work. If perf cannot, the work is done all the same.
func (p process) syncs(work func()) (count int, err error) {
	end, err := p.perf("stat", "-x,", "-e", "syscalls:sys_enter_fsync,syscalls:sys_enter_fdatasync")
	work()
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(end()) {
		if !strings.Contains(line, ",syscalls:") || strings.HasPrefix(line, "<not counted>") {
			continue
		}
		field, _, _ := strings.Cut(line, ",")
		calls, err := strconv.Atoi(field)
		if err != nil {
			return 0, fmt.Errorf("perf says %q", line)
		}
		count += calls
	}
	return count, nil
}

// perf attaches perf to it. end detaches it, and returns what it has printed.
func (p process) perf(args ...string) (end func() string, err error) {
	// perf starts its command once it is attached, and ends with it. So cat's echo says when it has begun.
	cmd := exec.Command("perf", append(args, "-p", strconv.Itoa(p.pid), "--", "cat")...)
	var printed bytes.Buffer
	cmd.Stderr = &printed
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	_, _ = in.Write([]byte{0}) // if perf has failed, so does the read
	if _, err := out.Read(make([]byte, 1)); err != nil {
		err = cmd.Wait()
		return nil, fmt.Errorf("perf: %w\n%s", err, &printed)
	}
	return func() string {
		in.Close()
		_ = cmd.Wait() // perf record ends itself by a signal
		return printed.String()
	}, nil
}

// child is a process that lasts no longer than its test.
type child struct {
	process
	cmd   *exec.Cmd
	ended chan struct{}
	// log is the file that has its standard error.
	log string
}

func spawn(t testing.TB, cmd *exec.Cmd) *child {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	must(t, err)
	defer log.Close()
	cmd.Stderr = log
	// A test that times out runs no clean-up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, cmd.Start())
	c := &child{process: process{t, cmd.Process.Pid}, cmd: cmd, ended: make(chan struct{}), log: log.Name()}
	go func() { _ = cmd.Wait(); close(c.ended) }() // its state and its log say how it ended
	t.Cleanup(func() {
		if said := c.said(); t.Failed() && said != "" {
			t.Logf("%s said:\n%s", filepath.Base(cmd.Path), said)
		}
		c.end(syscall.SIGKILL)
	})
	return c
}

// said returns the end of its standard error.
func (c *child) said() string {
	text, err := os.ReadFile(c.log)
	must(c.t, err)
	return string(text[max(0, len(text)-2000):])
}

// lines counts those of its standard error.
func (c *child) lines() int {
	text, err := os.ReadFile(c.log)
	must(c.t, err)
	return bytes.Count(text, []byte("\n"))
}

// lastPeak is peak for one that has ended. The kernel starts that at its parent's, so it is 0 if that hides it.
func (c *child) lastPeak() (mib float64) {
	mib = float64(c.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if mib <= (process{c.t, os.Getpid()}).peak() {
		return 0
	}
	return mib
}

// mustRun fails the test if it has ended.
func (c *child) mustRun() {
	c.t.Helper()
	select {
	case <-c.ended:
		c.t.Fatalf("%s has ended: %v", c.cmd, c.cmd.ProcessState)
	default:
	}
}

func (c *child) end(signal os.Signal) {
	_ = c.cmd.Process.Signal(signal) // it may have ended
	<-c.ended
}
