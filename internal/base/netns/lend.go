package netns

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/heartbeat"
)

// A container keeps its TUN device, and lends the descriptor to the shaper's
// container through a socket in the volume that they share. Packets then take the
// same path as between namespaces, and the shaper is under no node's caps.
const (
	socketName    = "link.sock"
	lendRetry     = 100 * time.Millisecond
	descriptorLen = 4
)

// Lend passes a device to the [Borrower] that listens in dir, and again whenever that
// restarts, until the context ends. It returns once it has first done so.
func Lend(ctx context.Context, dir string, device int) error {
	conn, err := sendDevice(ctx, dir, device)
	if err != nil {
		return err
	}
	go keepLending(ctx, conn, dir, device)
	return nil
}

func keepLending(ctx context.Context, conn *net.UnixConn, dir string, device int) {
	for {
		awaitHangUp(ctx, conn)
		next, err := sendDevice(ctx, dir, device)
		if err != nil {
			return
		}
		conn = next
	}
}

// awaitHangUp closes the connection once its peer has, or the context ends.
func awaitHangUp(ctx context.Context, conn net.Conn) {
	ctx, stop := heartbeat.UntilHangUp(ctx, conn)
	defer stop()
	<-ctx.Done()
}

// sendDevice tries until it succeeds or the context ends.
func sendDevice(ctx context.Context, dir string, device int) (*net.UnixConn, error) {
	for ctx.Err() == nil {
		if conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(dir, socketName)}); err == nil {
			if _, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(device), nil); err == nil {
				return conn, nil
			}
			conn.Close()
		}
		select {
		case <-time.After(lendRetry):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Borrower receives one host's device from [Lend].
type Borrower struct{ listener *net.UnixListener }

// NewBorrower listens in the folder that it shares with the host.
func NewBorrower(dir string) (Borrower, error) {
	path := filepath.Join(dir, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) { // a killed process leaves its socket
		return Borrower{}, err
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	return Borrower{l}, err
}

// Serve calls plug with each device, and with -1 when its container ends. It
// closes the socket and returns when the context ends.
func (b Borrower) Serve(ctx context.Context, plug func(device int)) {
	context.AfterFunc(ctx, func() { b.listener.Close() })
	for {
		conn, err := b.listener.AcceptUnix()
		if err != nil {
			return
		}
		device, err := receiveDevice(ctx, conn)
		if err != nil {
			conn.Close()
			continue
		}
		plug(device)
		awaitHangUp(ctx, conn)
		plug(-1)
	}
}

func receiveDevice(ctx context.Context, conn *net.UnixConn) (int, error) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	control := make([]byte, unix.CmsgSpace(descriptorLen))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return -1, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
		if devices, _ := unix.ParseUnixRights(&messages[0]); len(devices) > 0 {
			return devices[0], nil
		}
	}
	return -1, errors.New("no device was sent")
}
