package discovery

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Estimates are held within these bounds, whoever made them.
const (
	minRate = 1e3
	maxRate = 1e10
	maxRTT  = 10 * time.Second
)

const (
	// rttWindow polls are kept and the least counts, since queues only ever add delay.
	rttWindow = 5
	// Others hear of an estimate when it moves by this share, so jitter costs no traffic.
	notableChange = 0.25
	notableRTT    = 2 * time.Millisecond
	// A transfer shows a rate if it is large, or if it is slow for its size.
	largeTransfer = 256 << 10
	smallTransfer = 8 << 10
)

// measure is what one node knows of its link to another. Zero means unknown.
type measure struct {
	RTT      time.Duration
	Rate     float64
	Declared float64
}

// linkRow is one node's measures, by the name of the far end. A row that has been
// shared is never changed.
type linkRow map[string]measure

// links holds this node's measurements, and every other node's as last polled.
type links struct {
	self    string
	changed func() // called when our own row changes notably

	mu       sync.Mutex
	all      map[string]linkRow
	versions map[string]uint64 // compared for equality only
	told     linkRow           // our row as of its last new version
	rtts     map[string][]time.Duration
	ratedAt  map[string]time.Time
}

func newLinks(self string, changed func()) *links {
	return &links{
		self: self, changed: changed,
		all:      map[string]linkRow{self: {}},
		versions: map[string]uint64{self: rand.Uint64()},
		rtts:     map[string][]time.Duration{},
		ratedAt:  map[string]time.Time{},
	}
}

func (l *links) rows() map[string]linkRow {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.all)
}

func (l *links) row(name string) (linkRow, uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all[name], l.versions[name]
}

func (l *links) setRow(name string, row linkRow, version uint64) {
	for to, m := range row {
		row[to] = measure{RTT: min(max(m.RTT, 0), maxRTT), Rate: boundRate(m.Rate), Declared: boundRate(m.Declared)}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all[name], l.versions[name] = row, version
}

func boundRate(rate float64) float64 {
	if rate > 0 { // and so not NaN
		return min(max(rate, minRate), maxRate)
	}
	return 0
}

func (l *links) setLocked(peer string, m measure) {
	row := maps.Clone(l.all[l.self])
	row[peer] = m
	l.all[l.self] = row
	told := l.told[peer]
	rttMoved := moved(float64(told.RTT), float64(m.RTT)) && (told.RTT == 0 || (m.RTT-told.RTT).Abs() > notableRTT)
	if rttMoved || moved(told.Rate, m.Rate) || told.Declared != m.Declared {
		l.told = row
		l.versions[l.self]++
		l.changed()
	}
}

func moved(from, to float64) bool { return math.Abs(to-from) > notableChange*from }

func (l *links) declare(rates map[string]float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, peer := range slices.AppendSeq(slices.Collect(maps.Keys(rates)), maps.Keys(l.all[l.self])) {
		m := l.all[l.self][peer]
		m.Declared = boundRate(rates[peer])
		l.setLocked(peer, m)
	}
}

func (l *links) sampleRTT(peer string, rtt time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := l.rtts[peer]
	recent = append(recent[max(0, len(recent)-rttWindow+1):], min(max(rtt, time.Microsecond), maxRTT))
	l.rtts[peer] = recent
	m := l.all[l.self][peer]
	m.RTT = slices.Min(recent)
	l.setLocked(peer, m)
}

func (l *links) rtt(peer string) time.Duration {
	row, _ := l.row(l.self)
	return row[peer].RTT
}

func (l *links) observe(peer string, bytes int64, elapsed time.Duration) {
	rtt := l.rtt(peer)
	slow := elapsed > 4*rtt+100*time.Millisecond
	if elapsed > 0 && (bytes >= largeTransfer || bytes >= smallTransfer && slow) {
		l.sampleRate(peer, transferRate(bytes, elapsed, rtt))
	}
}

// transferRate takes off the round trip that the answer cost, but never most of the time.
func transferRate(bytes int64, elapsed, rtt time.Duration) float64 {
	return float64(bytes) / max(elapsed-rtt, elapsed/2, time.Microsecond).Seconds()
}

// sampleRate moves the estimate halfway to the sample, as a ratio, so that a
// tenfold drop shows within three transfers.
func (l *links) sampleRate(peer string, rate float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.all[l.self][peer]
	if rate = boundRate(rate); m.Rate > 0 {
		rate = math.Sqrt(rate * m.Rate)
	}
	m.Rate, l.ratedAt[peer] = rate, time.Now()
	l.setLocked(peer, m)
}

// lastRated returns when the rate to a peer was last sampled, or the zero time.
func (l *links) lastRated(peer string) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ratedAt[peer]
}
