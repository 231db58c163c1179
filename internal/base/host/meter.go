package host

import (
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A reading is used again for minSpan, since the kernel counts in ticks.
	minSpan = 500 * time.Millisecond
	// A sample older than maxSpan says little of now, so the meter watches for shortSpan instead.
	maxSpan   = 15 * time.Second
	shortSpan = 50 * time.Millisecond
	// tick is the unit of /proc/stat on every Linux.
	tick = 10 * time.Millisecond
)

// Meter measures load. The zero value is ready, and it is safe for concurrent use.
type Meter struct {
	mu       sync.Mutex
	last     sample
	all, own float64
}

// sample is the processor time used so far on this node's cores, and by this process.
type sample struct {
	at       time.Time
	all, own time.Duration
}

// Load returns the share of this node's cores that was in use since the last
// reading, from 0 to 1. Under a quota it is the control group's share of that
// quota. With no reading in the last 15 s, it takes 50 ms to make one.
func (m *Meter) Load() float64 {
	all, _ := m.shares()
	return all
}

// shares returns the load, and the part of it that is this process's own.
func (m *Meter) shares() (all, own float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch age := time.Since(m.last.at); {
	case age < minSpan:
		return m.all, m.own
	case age > maxSpan:
		m.last = takeSample()
		time.Sleep(shortSpan)
	}
	now := takeSample()
	m.all, m.own = now.since(m.last, Cores())
	m.last = now
	return m.all, m.own
}

func (s sample) since(earlier sample, cores float64) (all, own float64) {
	share := func(used time.Duration) float64 {
		return min(max(used.Seconds()/s.at.Sub(earlier.at).Seconds()/cores, 0), 1)
	}
	all = share(s.all - earlier.all)
	return all, min(share(s.own-earlier.own), all)
}

func takeSample() sample {
	s := sample{at: time.Now(), own: cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)}
	var counted bool
	if q, capped := findQuota(root); capped {
		s.all, counted = q.used(root)
	} else if set, ok := affinity(); ok {
		s.all, counted = busyTime(root, set.IsSet)
	}
	if !counted { // This process and its finished children are the best guess left.
		var children unix.Rusage
		_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &children) // it fails only on a bad argument
		s.all = s.own + time.Duration(children.Utime.Nano()+children.Stime.Nano())
	}
	return s
}

// busyTime sums the time for which the allowed cores were not idle.
func busyTime(files fs.FS, allowed func(core int) bool) (busy time.Duration, ok bool) {
	for line := range strings.Lines(read(files, "proc/stat")) {
		f := strings.Fields(line)
		if len(f) < 8 || !strings.HasPrefix(f[0], "cpu") {
			continue
		}
		if core, err := strconv.Atoi(f[0][len("cpu"):]); err == nil && allowed(core) {
			user, nice, system, irq, softirq := number(f[1]), number(f[2]), number(f[3]), number(f[6]), number(f[7])
			busy, ok = busy+time.Duration(user+nice+system+irq+softirq)*tick, true
		}
	}
	return busy, ok
}
