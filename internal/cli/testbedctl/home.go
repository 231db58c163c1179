package testbedctl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/sweep"
	"github.com/edged/edged/internal/cluster/pki"
)

// Home is the folder by which commands find a named testbed. The process that
// runs the testbed holds a lock on it, so one that is unlocked was left behind.
type Home struct{ name, dir string }

// HomeOf returns this user's home for a testbed, which need not exist.
func HomeOf(name string) (Home, error) {
	if err := pki.CheckName(name); err != nil {
		return Home{}, err
	}
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), fmt.Sprintf("edged-testbed-%d-%s", os.Geteuid(), name)))
	return Home{name, dir}, err
}

// clusterDir is for the testbed's own folder.
func (h Home) clusterDir() string { return filepath.Join(h.dir, "cluster") }

// exists reports whether a testbed has the home, or has left it behind.
func (h Home) exists() bool {
	_, err := os.Lstat(h.dir)
	return err == nil
}

// open refuses a folder that another user could have filled, since what the
// socket in it says gets run.
func (h Home) open() (*os.File, error) {
	dir, err := os.OpenFile(h.dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, h.notUp()
	}
	if err == nil {
		info, err := dir.Stat()
		if err == nil && info.Mode().Perm() == 0o700 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			return dir, nil
		}
		dir.Close()
	}
	return nil, fault.New(fault.Failed, "%s is not a folder of this user's alone", h.dir).Fix("Remove it, or choose another --name.")
}

func (h Home) notUp() error {
	return fault.New(fault.Unreachable, "this user has no testbed named %s up", h.name).
		Fix("Start one with `edged testbed up FILE`. If it was started with sudo, use sudo here too.")
}

// socketIn goes through the descriptor, so the folder's path may be of any length.
func socketIn(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/testbed.sock", dir.Fd()) }

// claim takes the home, after removing what a killed testbed of its name left.
// Release removes the home; close the listener after it.
func (h Home) claim() (l net.Listener, release func() error, err error) {
	if err := os.Mkdir(h.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, nil, fault.New(fault.Failed, "cannot make the testbed's folder: %v", err).Fix("Set TMPDIR to a folder that this user can write to.")
	}
	dir, err := h.open()
	if err != nil {
		return nil, nil, err
	}
	if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		dir.Close()
		return nil, nil, fault.New(fault.Failed, "a testbed named %s is already up", h.name).Fix("End it with `edged testbed down`, or give this one another --name.")
	}
	release = func() error {
		defer dir.Close()
		if err := sweep.Remove(h.clusterDir()); err != nil {
			return err
		}
		return os.RemoveAll(h.dir)
	}
	if err := sweep.Remove(h.clusterDir()); err != nil {
		dir.Close()
		return nil, nil, err
	}
	unix, err := listenAnew(socketIn(dir))
	if err != nil {
		return nil, nil, errors.Join(err, release())
	}
	unix.SetUnlinkOnClose(false)
	return unix, release, nil
}

// listenAnew replaces the socket that a killed process left.
func listenAnew(path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return net.ListenUnix("unix", &net.UnixAddr{Name: path})
}

// Call sends a request to the testbed, and waits for its reply.
func (h Home) Call(ctx context.Context, req Request) (Reply, error) {
	dir, err := h.open()
	if err != nil {
		return Reply{}, err
	}
	conn, err := net.Dial("unix", socketIn(dir))
	dir.Close()
	if err != nil {
		return Reply{}, h.notUp()
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = json.NewEncoder(conn).Encode(req) // reading fails too, and says more
	reply, err := readReply(conn)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return reply, err
}

// Outcome is what [Home.Down] found.
type Outcome int

// The outcomes.
const (
	WasUp Outcome = iota
	// WasAbsent is for a name of which nothing was left.
	WasAbsent
	// WasKilled is for a testbed that had ended without cleaning up.
	WasKilled
)

// Down ends the testbed, or removes what a killed one left.
func (h Home) Down(ctx context.Context) (Outcome, error) {
	_, err := h.Call(ctx, Request{Op: OpDown})
	if err == nil || fault.From(err).Kind != fault.Unreachable {
		return WasUp, err
	}
	if !h.exists() {
		return WasAbsent, nil
	}
	listener, release, err := h.claim()
	if err != nil {
		return WasKilled, err
	}
	return WasKilled, errors.Join(release(), listener.Close())
}
