package discovery

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/edged/edged/internal/mesh"
)

// A probe sends bursts of growing size, each answered by one byte, until one takes
// long enough to show the rate. So a narrow link is loaded for about a second.
const (
	probeProtocol = "/edged/probe/1"
	probeEnough   = 150 * time.Millisecond
	probeTimeout  = 15 * time.Second
	// A link that plans avoid carries no transfers, and only a probe can clear its name.
	reprobeAge      = 30 * time.Minute
	reprobeInterval = 10 * time.Minute
)

var probeBursts = [...]int64{16 << 10, 64 << 10, 256 << 10, 1 << 20}

// probeLinks probes one link at a time. A cluster has n² links, often on one
// radio channel, so the gap grows with n² to keep probes from timing each other.
func (d *Discovery) probeLinks() {
	lastReprobe := time.Now()
	failed := map[string]time.Time{}
	for {
		peers := d.mesh.Peers()
		n := time.Duration(len(peers) + 1)
		if !pause(d.ctx, max(n*n*10*time.Millisecond, 200*time.Millisecond), nil) {
			return
		}
		var target string
		oldest := time.Now().Add(-reprobeAge)
		for _, i := range rand.Perm(len(peers)) {
			name := peers[i].Certificate.Name()
			usable := peers[i].Connection != 0 && d.links.rtt(name) > 0 && time.Since(failed[name]) > time.Minute
			if at := d.links.lastRated(name); usable && at.Before(oldest) {
				target, oldest = name, at
			}
		}
		if target == "" || !oldest.IsZero() && time.Since(lastReprobe) < reprobeInterval {
			continue
		}
		lastReprobe = time.Now()
		if err := d.probe(target); err != nil {
			failed[target] = time.Now()
			d.log.Debug("cannot probe a link", "node", target, "error", err)
		}
	}
}

func (d *Discovery) probe(name string) error {
	ctx, cancel := context.WithTimeout(d.ctx, probeTimeout)
	defer cancel()
	s, err := d.mesh.Open(ctx, name, probeProtocol)
	if err != nil {
		return err
	}
	defer s.Close()
	defer resetWith(ctx, s)()
	rtt, rate := d.links.rtt(name), 0.0
	chunk := make([]byte, probeBursts[0])
	for _, size := range probeBursts {
		start := time.Now()
		for range size / int64(len(chunk)) {
			if _, err := s.Write(chunk); err != nil {
				return err
			}
		}
		if _, err := io.ReadFull(s, chunk[:1]); err != nil {
			return err
		}
		elapsed := time.Since(start)
		rate = transferRate(size, elapsed, rtt)
		// On a long link the first round trips go to opening the congestion window.
		if elapsed > 3*rtt+probeEnough {
			break
		}
	}
	d.links.sampleRate(name, rate)
	return nil
}

func serveProbe(s *mesh.Stream) {
	_ = s.SetDeadline(time.Now().Add(probeTimeout))
	for _, size := range probeBursts {
		if _, err := io.CopyN(io.Discard, s, size); err != nil {
			return
		}
		if _, err := s.Write([]byte{0}); err != nil {
			return
		}
	}
}
