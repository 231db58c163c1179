package ingest

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/source/streamlog"
	"github.com/edged/edged/internal/sql/catalog"
)

// A synced batch stays in memory for recentAge, unless later ones take recentBytes. A reader that is further behind reads the disk.
const (
	recentAge   = 3 * time.Second
	recentBytes = 8 << 20
)

// tail is the events that are in memory.
type tail struct {
	// recent are durable. pending takes new events while inFlight, if there is one, is written.
	recent            []syncedRun
	inFlight, pending *batch
	// synced is the offset after the last durable event, and arrival is that event's.
	synced, arrival int64
}

// run is events with their columns' names.
type run struct {
	columns []catalog.Column
	streamlog.Rows
}

// syncedRun is the events of a batch that became durable at an uptime.
type syncedRun struct {
	run
	bytes int
	at    time.Duration
}

// head returns where the stream ends for a reader.
func (t *tail) head(eager bool) int64 {
	if eager {
		return t.pending.Next()
	}
	return t.synced
}

// find returns the events among which is the one at an offset, if that is in memory.
func (t *tail) find(offset int64) (_ run, found bool) {
	for _, b := range [...]*batch{t.pending, t.inFlight} {
		if b != nil && offset >= b.First {
			return run{b.Schema.Columns, b.Rows}, offset < b.Next()
		}
	}
	for i := len(t.recent) - 1; i >= 0; i-- {
		if offset >= t.recent[i].First {
			return t.recent[i].run, true
		}
	}
	return run{}, false
}

// first returns the offset of the first event that is in memory.
func (t *tail) first() int64 {
	if len(t.recent) > 0 {
		return t.recent[0].First
	}
	return t.synced
}

// arrivalOf returns that of the event at an offset, if it is in memory or is the last durable one.
func (t *tail) arrivalOf(offset int64) (arrival int64, found bool) {
	if r, found := t.find(offset); found {
		return r.Arrived[offset-r.First], true
	}
	return t.arrival, offset == t.synced-1
}

// keep takes in a batch that has become durable.
func (t *tail) keep(b *batch, uptime time.Duration) {
	if b.count() > 0 {
		t.recent = append(t.recent, syncedRun{run{b.Schema.Columns, b.Rows}, b.bytes, uptime})
		t.synced, t.arrival = b.Next(), b.Arrived[b.count()-1]
	}
	t.forget(uptime)
}

// forget lets go of the batches that are no longer recent.
func (t *tail) forget(uptime time.Duration) {
	bytes := 0
	for i := len(t.recent) - 1; i >= 0; i-- {
		if bytes >= recentBytes || uptime-t.recent[i].at > recentAge {
			t.recent = slices.Delete(t.recent, 0, i+1)
			return
		}
		bytes += t.recent[i].bytes
	}
}
