package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/edged/edged/internal/base/systemd"
)

const (
	socketName = "edged.sock"
	// maxSocketPath is the room in sockaddr_un, less the closing NUL.
	maxSocketPath = 107
)

// withAddress calls use with an address for the socket in dir, which must be
// absolute. A path that is too long is reached through a descriptor of its folder.
func withAddress[T any](dir string, use func(address string) (T, error)) (none T, err error) {
	if path := filepath.Join(dir, socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return none, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), socketName))
}

func listenSocket(dir string) (net.Listener, error) {
	if err := removeSocket(dir); err != nil {
		return nil, err
	}
	// Linux gives the file the mode that the socket has when it is bound, so it
	// is never open to others, whatever the umask.
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		var chmodErr error
		err := c.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) })
		return errors.Join(err, chmodErr)
	}}
	l, err := withAddress(dir, func(address string) (net.Listener, error) {
		return config.Listen(context.Background(), "unix", address)
	})
	if err != nil {
		return nil, err
	}
	// By then, an address under /proc would name some other folder.
	l.(*net.UnixListener).SetUnlinkOnClose(false)
	// The service's group holds only those whom root has put there.
	if systemd.Owns(dir) {
		if err := os.Chmod(filepath.Join(dir, socketName), 0o660); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return l, nil
}

func dialSocket(ctx context.Context, dir string) (net.Conn, error) {
	return withAddress(dir, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

func removeSocket(dir string) error {
	if err := os.Remove(filepath.Join(dir, socketName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// DaemonPID returns the process that listens on a folder's control socket. It is 0 if
// none does, or if that process is in another PID namespace.
func DaemonPID(ctx context.Context, dir string) (pid int) {
	conn, err := dialSocket(ctx, dir)
	if err != nil {
		return 0
	}
	defer conn.Close()
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // it fails only on a closed connection
		if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid
}
