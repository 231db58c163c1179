package mqtt

import (
	"net"
	"sync/atomic"
	"time"
)

// socket gives each read and write a deadline.
type socket struct {
	net.Conn
	readsStopped atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	if err := s.SetReadDeadline(time.Now().Add(ioTimeout)); err != nil || s.readsStopped.Load() {
		return 0, net.ErrClosed
	}
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return 0, err
	}
	// In pieces, so that a large message over a slow link does not pass the deadline.
	n, err := s.Conn.Write(p[:min(len(p), bufferSize)])
	if err != nil || n == len(p) {
		return n, err
	}
	more, err := s.Write(p[n:])
	return n + more, err
}

// stopReads ends the present read and all later ones. Writes go on.
func (s *socket) stopReads() {
	s.readsStopped.Store(true)
	_ = s.SetReadDeadline(time.Now()) // fails only if it is closed
}
