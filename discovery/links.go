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
	// rttWindow samples are kept and the least counts, since queues only ever add delay.
	// Those within rttSlotTime count as one, so that a busy moment cannot push out the rest.
	rttWindow   = 5
	rttSlotTime = 5 * time.Second
	// Others hear of an estimate when it moves by this share, so jitter costs no traffic.
	notableChange = 0.25
	notableRTT    = 2 * time.Millisecond
)

// linkEstimate is what one node knows of its link to another. Zero means unknown.
type linkEstimate struct {
	RTT      time.Duration
	Rate     float64
	Declared float64 // the rate in the config
	// Disconnected says that there is no direct connection now, so the above are of an earlier one.
	Disconnected bool `msgpack:"Cut,omitempty"`
	// Relay is the node through which the far end is reached instead, if it is.
	Relay string `msgpack:",omitempty"`
}

// linkRow is one node's estimates, by the name of the far end. A row that has been
// shared is never changed.
type linkRow map[string]linkEstimate

// linkTable holds this node's measurements, and every other node's as last polled.
type linkTable struct {
	self    string
	changed func() // called, with mu held, when our own row changes notably

	mu        sync.Mutex // guards the rest
	all       map[string]linkRow
	versions  map[string]uint64 // compared for equality only
	announced linkRow           // our row as of its last new version
	rtts      map[string][]rttSlot
	// conditions share the rows' versions.
	conditions map[string]Condition
	clocks     map[string]clockReading
}

func newLinkTable(self string, changed func()) *linkTable {
	return &linkTable{
		self: self, changed: changed,
		all:      map[string]linkRow{self: {}},
		versions: map[string]uint64{self: rand.Uint64()},
		rtts:     map[string][]rttSlot{},

		conditions: map[string]Condition{},
		clocks:     map[string]clockReading{},
	}
}

func (l *linkTable) rows() map[string]linkRow {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.all)
}

func (l *linkTable) row(name string) (linkRow, uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.all[name], l.versions[name]
}

func (l *linkTable) setRow(name string, row linkRow, version uint64) {
	for to, m := range row {
		m.RTT, m.Rate, m.Declared = min(max(m.RTT, 0), maxRTT), boundRate(m.Rate), boundRate(m.Declared)
		row[to] = m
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

func (l *linkTable) setLocked(peer string, m linkEstimate) {
	row := maps.Clone(l.all[l.self])
	row[peer] = m
	l.all[l.self] = row
	announced := l.announced[peer]
	rttMoved := moved(float64(announced.RTT), float64(m.RTT)) && (announced.RTT == 0 || (m.RTT-announced.RTT).Abs() > notableRTT)
	if rttMoved || moved(announced.Rate, m.Rate) || announced.Declared != m.Declared || announced.Disconnected != m.Disconnected || announced.Relay != m.Relay {
		l.announced = row
		l.versions[l.self]++
		l.changed()
	}
}

// bumpVersion gives our row a new version, so that it is announced.
func (l *linkTable) bumpVersion() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.versions[l.self]++
}

func moved(from, to float64) bool { return math.Abs(to-from) > notableChange*from }

func (l *linkTable) declare(rates map[string]float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, peer := range slices.AppendSeq(slices.Collect(maps.Keys(rates)), maps.Keys(l.all[l.self])) {
		m := l.all[l.self][peer]
		m.Declared = boundRate(rates[peer])
		l.setLocked(peer, m)
	}
}

// rttSlot is the least round trip of those sampled from some time on.
type rttSlot struct {
	from time.Time
	rtt  time.Duration
}

func (l *linkTable) sampleRTT(peer string, rtt time.Duration, now time.Time) {
	rtt = min(max(rtt, time.Microsecond), maxRTT)
	l.mu.Lock()
	defer l.mu.Unlock()
	recent := l.rtts[peer]
	if last := len(recent) - 1; last >= 0 && now.Sub(recent[last].from) < rttSlotTime {
		recent[last].rtt = min(recent[last].rtt, rtt)
	} else {
		recent = append(recent[max(0, len(recent)-rttWindow+1):], rttSlot{now, rtt})
	}
	l.rtts[peer] = recent
	for _, slot := range recent {
		rtt = min(rtt, slot.rtt)
	}
	m := l.all[l.self][peer]
	m.RTT = rtt
	l.setLocked(peer, m)
}

func (l *linkTable) setRate(peer string, rate float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := l.all[l.self][peer]
	m.Rate = boundRate(rate)
	l.setLocked(peer, m)
}

// own returns this node's estimate of its link to a peer.
func (l *linkTable) own(peer string) linkEstimate {
	row, _ := l.row(l.self)
	return row[peer]
}
