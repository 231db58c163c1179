package relay

import (
	"context"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
)

const (
	// chunkSize is the unit in which data is let into a tunnel, and acknowledged.
	chunkSize = 16 << 10
	// The window is what arrives in a windowPeriod, and minWindow at least.
	windowPeriod = time.Second
	minWindow    = 64 << 10
	// ackTimeout with no acknowledgement ends a wait, so that no miscount is fatal.
	ackTimeout = 2 * time.Second
)

// sendWindow bounds the data that has entered a tunnel and not yet left it.
//
// All of a tunnel's streams share one queue at the relay. If the first hop is the
// faster, megabytes would gather there, and heartbeats would time out behind them. So
// the far end acknowledges what arrives, and bulk data is sent only as fast as that.
type sendWindow struct {
	turn  chan struct{} // a semaphore, which has writers wait in order
	acked chan struct{} // wakes the writer whose turn it is

	mu       sync.Mutex // guards the rest
	inFlight int
	size     int
	// The present period: its start, what has arrived, and whether a writer has waited.
	since   time.Time
	arrived int
	filled  bool
}

func newSendWindow() *sendWindow {
	return &sendWindow{turn: make(chan struct{}, 1), acked: make(chan struct{}, 1), size: minWindow, since: time.Now()}
}

func (w *sendWindow) sent(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight += bytes
}

func (w *sendWindow) acknowledge(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// The far end counts the framing too, which must not add up to a credit.
	w.inFlight = max(w.inFlight-bytes, -chunkSize)
	if age := time.Since(w.since); age >= windowPeriod {
		if w.filled && age < 2*windowPeriod { // A longer period has had a pause.
			w.size = max(w.arrived, minWindow)
		}
		w.since, w.arrived, w.filled = time.Now(), 0, false
	}
	w.arrived += bytes
	w.size = max(w.size, w.arrived)
	select {
	case w.acked <- struct{}{}:
	default:
	}
}

// checkRoom reports whether more may be sent, and remembers if not.
func (w *sendWindow) checkRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	room := w.inFlight < w.size
	w.filled = w.filled || !room
	return room
}

func (w *sendWindow) awaitRoom(ctx context.Context) {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	for !w.checkRoom() {
		select {
		case <-w.acked:
		case <-time.After(ackTimeout):
			w.mu.Lock()
			w.inFlight = 0
			w.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// stream is one of a tunnel's streams. It keeps to the send window, and closes as a QUIC stream does.
type stream struct {
	network.MuxedStream
	tunnel *Tunnel
	used   int // of the present chunk
}

// Write waits for room before each chunk but the stream's first, so a short message never waits.
func (s *stream) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if s.used == chunkSize {
			s.tunnel.window.awaitRoom(s.tunnel.ctx)
			s.used = 0
		}
		n, err := s.MuxedStream.Write(p[written:min(len(p), written+chunkSize-s.used)])
		s.tunnel.window.sent(n)
		written += n
		s.used += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Close follows the end of the data with a reset, which then only fails the peer's
// writes. yamux's own Close would leave them waiting for a window.
func (s *stream) Close() error {
	err := s.CloseWrite()
	_ = s.Reset()
	return err
}
