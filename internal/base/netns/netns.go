// Package netns makes hosts out of network namespaces and TUN devices.
//
// A namespace here has no name, only a descriptor, so the kernel removes it with
// the last process that uses it, however its maker ends.
package netns

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// TUNPath is where the kernel offers TUN devices.
const TUNPath = "/dev/net/tun"

// What a machine may lack.
var (
	ErrNoPrivilege = errors.New("this user may not make network namespaces or devices")
	ErrNoTUN       = errors.New("cannot open the TUN device " + TUNPath)
)

const (
	threadNamespace = "/proc/thread-self/ns/net"
	killTimeout     = 10 * time.Second
)

// Namespace is a network namespace of our making.
type Namespace struct{ file *os.File }

// New makes an empty namespace.
func New() (*Namespace, error) {
	n := new(Namespace)
	err := onThread(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		n.file, err = os.Open(threadNamespace)
		return err
	})
	if errors.Is(err, unix.EPERM) {
		return nil, ErrNoPrivilege
	}
	if err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	return n, nil
}

// Do calls f inside the namespace. Sockets and devices that f opens stay there,
// but goroutines that it starts are outside.
func (n *Namespace) Do(f func() error) error {
	return onThread(func() error { return unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET) }, f)
}

// DoBeside is [Namespace.Do] in the namespace of another process.
func DoBeside(pid int, f func() error) error {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer file.Close()
	return (&Namespace{file}).Do(f)
}

// onThread calls f on a thread that enter has taken to another namespace.
func onThread(enter, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		original, err := os.Open(threadNamespace)
		if err == nil {
			defer original.Close()
			err = enter()
		}
		entered := err == nil
		if entered {
			err = f()
		}
		// A thread that cannot go back stays locked, and so ends with the goroutine.
		if !entered || unix.Setns(int(original.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

// Path names the namespace to other processes, such as nsenter.
func (n *Namespace) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

// Close kills every process in the namespace, waits for them, and lets it go.
func (n *Namespace) Close() error {
	defer n.file.Close()
	self, err := n.file.Stat()
	if err != nil {
		return err
	}
	// Again until none is found, since one may fork as the list is read.
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); {
		entries, err := os.ReadDir("/proc")
		if err != nil {
			return err
		}
		found := false
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
				found = killIfIn(self, pid) || found
			}
		}
		if !found {
			return nil
		}
	}
	return fmt.Errorf("a host's processes still run %v after they were killed", killTimeout)
}

func killIfIn(namespace os.FileInfo, pid int) bool {
	// Taken before the check, so that the signal cannot reach a later owner of the number.
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	if its, err := os.Stat(fmt.Sprintf("/proc/%d/ns/net", pid)); err != nil || !os.SameFile(its, namespace) {
		return false
	}
	_ = unix.PidfdSendSignal(process, unix.SIGKILL, nil, 0)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(process), Events: unix.POLLIN}}, 1000)
	return true
}
