package discovery

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

// A burst is a four-byte length and that many zeros. The receiver times their
// arrival, so neither the round trip nor a late start counts against the rate.
const (
	probeProtocol = "/edged/probe/1"
	probeTimeout  = 15 * time.Second
	minBurst      = 8 << 10
	maxBurst      = 1 << 20
	// probeBytes bounds all the bursts of one probe.
	probeBytes    = 4 << 20
	maxProbeFrame = 256
	// Arrivals closer than arrivalStep bytes count as one.
	arrivalStep = 512
)

var zeros [32 << 10]byte

type burstReply struct {
	Rate float64       // zero if all came at once
	Took time.Duration // from the first byte to the last
}

// burst is what the sender learned from one.
type burst struct {
	size int64
	rate float64
	// least is a rate that the link has for certain, by the sender's clock.
	least float64
	// rtt is a sample, and may be too long.
	rtt time.Duration
	// The congestion window before and after; zero if the transport does not tell.
	before, after int64
}

func sendBurst(s *mesh.Stream, size int64, rtt time.Duration) (burst, error) {
	before, _ := s.Gauge()
	start := time.Now()
	if err := writeBurst(s, size); err != nil {
		return burst{}, err
	}
	var reply burstReply
	if err := wire.ReadMax(s, &reply, maxProbeFrame); err != nil {
		return burst{}, err
	}
	elapsed := time.Since(start)
	after, _ := s.Gauge()
	least := provenRate(size, elapsed, rtt)
	b := burst{size: size, rate: boundRate(reply.Rate), least: least, rtt: elapsed, before: before.Window, after: after.Window}
	if b.rate == 0 {
		b.rate = least
	}
	if reply.Took > 0 && reply.Took < elapsed {
		b.rtt -= reply.Took
	}
	return b, nil
}

func writeBurst(w io.Writer, size int64) error {
	if _, err := w.Write(binary.BigEndian.AppendUint32(nil, uint32(size))); err != nil {
		return err
	}
	for left := size; left > 0; left -= int64(len(zeros)) {
		if _, err := w.Write(zeros[:min(left, int64(len(zeros)))]); err != nil {
			return err
		}
	}
	return nil
}

// provenRate is the least rate at which a transfer can have been answered so soon.
// It allows for a round trip that is estimated too long.
func provenRate(bytes int64, elapsed, rtt time.Duration) float64 {
	return boundRate(float64(bytes) / max(elapsed-rtt*9/10, elapsed/4, time.Microsecond).Seconds())
}

func serveBursts(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(probeTimeout))
	buffer := make([]byte, len(zeros))
	budget := int64(probeBytes)
	for {
		if _, err := io.ReadFull(s, buffer[:4]); err != nil {
			return
		}
		size := int64(binary.BigEndian.Uint32(buffer))
		budget -= max(size, minBurst)
		if size > maxBurst || budget < 0 {
			return
		}
		reply, err := timeBurst(s, size, buffer)
		if err != nil {
			return
		}
		if err := wire.Write(s, reply); err != nil {
			return
		}
	}
}

func timeBurst(s *mesh.Stream, size int64, buffer []byte) (burstReply, error) {
	var seen arrivals
	start := time.Now()
	for got := int64(0); got < size; {
		n, err := s.Read(buffer[:min(size-got, int64(len(buffer)))])
		if err != nil {
			return burstReply{}, err
		}
		got += int64(n)
		// The connection's count has the streams that share the link, and what waits behind a loss.
		count := got
		if g, ok := s.Gauge(); ok {
			count = g.Received
		}
		seen.add(arrival{count, time.Since(start)})
	}
	return burstReply{Rate: seen.rate(), Took: time.Since(start)}, nil
}

// arrival says that so many bytes had come by some time.
type arrival struct {
	bytes int64
	at    time.Duration
}

// rateSince is zero if no time has passed.
func (a arrival) rateSince(earlier arrival) float64 {
	if a.at <= earlier.at {
		return 0
	}
	return float64(a.bytes-earlier.bytes) / (a.at - earlier.at).Seconds()
}

// arrivals is the lower convex hull of time against bytes. A busy CPU can make
// bytes late but never early, so the hull keeps those that only the link delayed.
type arrivals []arrival

func (as *arrivals) add(next arrival) {
	hull := *as
	if len(hull) > 0 && next.bytes-hull[len(hull)-1].bytes < arrivalStep {
		return
	}
	for len(hull) >= 2 {
		a, b := hull[len(hull)-2], hull[len(hull)-1]
		if float64(b.at-a.at)*float64(next.bytes-a.bytes) < float64(next.at-a.at)*float64(b.bytes-a.bytes) {
			break
		}
		hull = hull[:len(hull)-1]
	}
	hull = append(hull, next)
	*as = hull
}

// rate is that of the edge under the middle byte, which is the line that lies
// closest to all arrivals without passing above any.
func (as arrivals) rate() float64 {
	for i := 1; i < len(as); i++ {
		if 2*as[i].bytes > as[0].bytes+as[len(as)-1].bytes {
			return as[i].rateSince(as[i-1])
		}
	}
	return 0
}
