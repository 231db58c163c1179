package daemon

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/edged/edged/internal/base/host"
)

const (
	// usualGrowth is Go's own: by how many per cent the heap grows between two collections.
	usualGrowth = 100
	// Collections that come within busySpacing of each other leave up to mostRoom for garbage.
	busySpacing = time.Second
	mostRoom    = 32 << 20
)

// tuneHeap fits Go's collector to the machine. GOMEMLIMIT and GOGC override it.
func tuneHeap() {
	if os.Getenv("GOMEMLIMIT") == "" {
		// The heap would otherwise grow to twice what is live, and leave DuckDB nothing below the ceiling that they share.
		debug.SetMemoryLimit(int64(host.Memory() / 2))
	}
	if os.Getenv("GOGC") == "" {
		p := pacer{room: min(host.Memory()/16, mostRoom), growth: usualGrowth}
		p.awaitCollection()
	}
}

// pacer lets a small heap grow further while it is busy. A flood of events
// would otherwise spend a quarter of its time on marking the same few megabytes.
type pacer struct {
	room   uint64
	growth int
	last   time.Time
}

func (p *pacer) awaitCollection() { runtime.AddCleanup(new(*byte), (*pacer).collected, p) }

func (p *pacer) collected() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if growth := growthFor(live[0].Value.Uint64(), p.room, time.Since(p.last)); growth != p.growth {
		p.growth = growth
		debug.SetGCPercent(growth)
	}
	p.last = time.Now()
	p.awaitCollection()
}

// growthFor returns the growth, in whole multiples of the usual, for a heap whose last two collections had some spacing.
func growthFor(live, room uint64, spacing time.Duration) int {
	if spacing > busySpacing {
		return usualGrowth
	}
	// Go takes a smaller heap for this size.
	const least = 4 << 20
	return usualGrowth * int(max(room/max(live, least), 1))
}
