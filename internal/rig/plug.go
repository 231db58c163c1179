package rig

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A container keeps its TUN device, and lends the descriptor to the shaper's
// container through a socket in the volume that they share. Packets then take the
// same path as between namespaces, and the shaper is under no node's caps.
const (
	plugName      = "link.sock"
	plugRetry     = 100 * time.Millisecond
	descriptorLen = 4
)

// The shaper's side of Compose.
const (
	// Sockets is a back end for the shaper's container alone. Its hosts are the
	// other containers, which plug themselves in.
	Sockets = "sockets"
	// NodesDir is where that container has each node's volume.
	NodesDir = "/nodes"
	// TopologyVariable is the environment variable that holds its topology.
	TopologyVariable = "EDGED_TOPOLOGY"
)

// Plug lends a device to the shaper, and again whenever the shaper restarts, until
// the context ends. It returns once it has first done so.
func Plug(ctx context.Context, dir string, device int) error {
	conn, err := lend(ctx, dir, device)
	if err != nil {
		return err
	}
	go func() {
		for err == nil {
			lent := conn
			stop := context.AfterFunc(ctx, func() { lent.Close() })
			_, _ = io.Copy(io.Discard, lent)
			stop()
			lent.Close()
			conn, err = lend(ctx, dir, device)
		}
	}()
	return nil
}

func lend(ctx context.Context, dir string, device int) (*net.UnixConn, error) {
	for ctx.Err() == nil {
		if conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(dir, plugName)}); err == nil {
			if _, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(device), nil); err == nil {
				return conn, nil
			}
			conn.Close()
		}
		select {
		case <-time.After(plugRetry):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

// Socket receives one node's device from [Plug].
type Socket struct{ listener *net.UnixListener }

// OpenSocket listens in a node's folder.
func OpenSocket(dir string) (Socket, error) {
	l, err := listenAnew(filepath.Join(dir, plugName))
	return Socket{l}, err
}

// Serve calls plug with each device, and with -1 when its container ends. It
// closes the socket and returns when the context ends.
func (s Socket) Serve(ctx context.Context, plug func(device int)) {
	context.AfterFunc(ctx, func() { s.listener.Close() })
	for {
		conn, err := s.listener.AcceptUnix()
		if err != nil {
			return
		}
		stop := context.AfterFunc(ctx, func() { conn.Close() })
		if device, err := borrow(conn); err == nil {
			plug(device)
			_, _ = io.Copy(io.Discard, conn)
			plug(-1)
		}
		stop()
		conn.Close()
	}
}

func borrow(conn *net.UnixConn) (int, error) {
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
