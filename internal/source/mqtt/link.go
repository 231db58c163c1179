package mqtt

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// link is the TCP connection to a broker, below any TLS. One goroutine reads it at a time.
type link struct {
	net.Conn
	raw syscall.RawConn
	// spacing, if set, returns the least time from one wait for bytes to the next. woken is when the last ended.
	spacing func() time.Duration
	woken   time.Time
}

// dial returns the link, and the connection that runs over it.
func dial(ctx context.Context, address string, secure *tls.Config) (*link, net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, nil, err
	}
	l := &link{Conn: tcp}
	l.raw, _ = tcp.(*net.TCPConn).SyscallConn() // fails only for the zero value
	if secure == nil {
		return l, l, nil
	}
	secured := tls.Client(l, secure)
	if err := secured.HandshakeContext(ctx); err != nil {
		tcp.Close()
		return nil, nil, err
	}
	return l, secured, nil
}

func (l *link) Read(p []byte) (int, error) {
	if l.acknowledge() > 0 || l.spacing == nil {
		return l.Conn.Read(p)
	}
	time.Sleep(l.spacing() - time.Since(l.woken))
	n, err := l.Conn.Read(p)
	l.woken = time.Now()
	return n, err
}

// acknowledge has TCP acknowledge what has been read, and returns how many bytes have not. TCP would wait up to 40 ms for a reply to
// carry that, and ours wait for the disk. A broker that uses Nagle's algorithm, as Mosquitto does by default, holds its messages meanwhile.
func (l *link) acknowledge() (unread int) {
	// If these fail, so does the read.
	_ = l.raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1)
		unread, _ = unix.IoctlGetInt(int(fd), unix.SIOCINQ)
	})
	return unread
}
