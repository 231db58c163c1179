package mesh

import (
	"context"
	"sync"
	"time"
)

// All of a tunnel's streams share one queue at the relay. If the first hop is the
// faster, megabytes would gather there, and heartbeats wait behind them for longer than
// anyone listens. So the far end acknowledges what arrives, and bulk data is sent only
// as fast as that. A stream's first flightUnit never waits.
const (
	flightUnit = 16 << 10
	// What may be in flight is what arrives in flightTime, and minFlight at least.
	flightTime = time.Second
	minFlight  = 64 << 10
	// flightPatience with no acknowledgement ends a wait, so that no miscount is fatal.
	flightPatience = 2 * time.Second
)

// flight is the data that has entered a tunnel and not yet left it.
type flight struct {
	turn  chan struct{} // a semaphore, which has writers wait in order
	acked chan struct{}

	mu     sync.Mutex
	bytes  int
	window int
	// The present period: its start, what has arrived, and whether a writer has waited.
	since   time.Time
	arrived int
	full    bool
}

func newFlight() *flight {
	return &flight{turn: make(chan struct{}, 1), acked: make(chan struct{}, 1), window: minFlight, since: time.Now()}
}

func (f *flight) add(bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bytes += bytes
}

func (f *flight) acknowledge(bytes int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// The far end counts the framing too, which must not add up to a credit.
	f.bytes = max(f.bytes-bytes, -flightUnit)
	if age := time.Since(f.since); age >= flightTime {
		if f.full && age < 2*flightTime { // A longer period has had a pause.
			f.window = max(f.arrived, minFlight)
		}
		f.since, f.arrived, f.full = time.Now(), 0, false
	}
	f.arrived += bytes
	f.window = max(f.window, f.arrived)
	select {
	case f.acked <- struct{}{}:
	default:
	}
}

func (f *flight) hasRoom() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	room := f.bytes < f.window
	f.full = f.full || !room
	return room
}

func (f *flight) awaitRoom(ctx context.Context) {
	f.turn <- struct{}{}
	defer func() { <-f.turn }()
	for !f.hasRoom() {
		select {
		case <-f.acked:
		case <-time.After(flightPatience):
			f.mu.Lock()
			f.bytes = 0
			f.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

// Write passes each flightUnit but the stream's first only when the tunnel has room.
func (s *tunnelStream) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if s.spent == flightUnit {
			s.tunnel.flight.awaitRoom(s.tunnel.ctx)
			s.spent = 0
		}
		var n int
		n, err = s.MuxedStream.Write(p[written:min(len(p), written+flightUnit-s.spent)])
		s.tunnel.flight.add(n)
		written, s.spent = written+n, s.spent+n
	}
	return written, err
}

// speak sends a byte on the control stream whenever one is called for. It counts the
// whole flightUnits that have arrived since the last, so a beat is mostly zero.
func (t *tunnel) speak() {
	for told := int64(0); ; {
		select {
		case <-t.leg.due:
		case <-t.ctx.Done():
			return
		}
		units := min(t.leg.total.Load()/flightUnit-told, 255)
		if _, err := t.control.Write([]byte{byte(units)}); err != nil {
			return
		}
		if told += units; units == 255 {
			t.leg.callForByte()
		}
	}
}

// listen takes what the far end speaks.
func (t *tunnel) listen() {
	for buffer := make([]byte, 64); ; {
		n, err := t.control.Read(buffer)
		if err != nil {
			return
		}
		for _, units := range buffer[:n] {
			if units > 0 {
				t.flight.acknowledge(int(units) * flightUnit)
			}
		}
	}
}
