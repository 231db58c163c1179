package query

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/heartbeat"
)

// progressReports sets how often a query's progress is told. A quicker query tells none.
var progressReports = heartbeat.Policy{Interval: 250 * time.Millisecond}

// Stage is what a query is doing. It is empty until a coordinator has said.
type Stage string

// The stages, in order. Only a member that has another node coordinate is ever Receiving.
const (
	Queued    Stage = "queued"
	Planning  Stage = "planning"
	Running   Stage = "running"
	Receiving Stage = "receiving"
)

// Progress is what is known of a query that has no answer yet.
type Progress struct {
	Stage Stage `json:"stage"`
	// Replanned counts the plans that were run and given up.
	Replanned int `json:"replanned,omitempty"`
	// Sites counts those of the plan that is running. Done of them have delivered their
	// rows, and Awaited names the rest but the coordinator, which is the last to finish.
	Sites   int      `json:"sites,omitempty"`
	Done    int      `json:"done,omitempty"`
	Awaited []string `json:"awaited,omitempty"`
	// Bytes have reached the member that asks, each through its sender's door. A coordinator does
	// not send its own count to another, since that derives from data and would leave with no label.
	Bytes int64 `json:"bytes,omitempty" msgpack:"-"`
}

// Tracker follows one query. The zero value is ready to use, and a nil one ignores all updates.
type Tracker struct {
	bytes atomic.Int64

	mu    sync.Mutex
	known Progress
	// addSites is set while a plan is running at this node.
	addSites func(*Progress)
}

// Every calls tell a few times a second, from another goroutine. No call is under way once stop has returned.
func (t *Tracker) Every(tell func(Progress)) (stop func()) {
	return progressReports.Send(context.Background(), func() { tell(t.Now()) })
}

// Now returns the query's progress.
func (t *Tracker) Now() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.known
	p.Bytes += t.bytes.Load()
	if t.addSites != nil {
		t.addSites(&p)
	}
	return p
}

func (t *Tracker) update(apply func()) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		apply()
	}
}

// Enter notes a new stage. A plan that was running counts as given up.
func (t *Tracker) Enter(stage Stage) {
	t.update(func() {
		if t.addSites != nil {
			t.addSites = nil
			t.known.Replanned++
		}
		t.known = Progress{Stage: stage, Replanned: t.known.Replanned}
	})
}

// Run notes that a plan is running. Until the next stage, addSites fills in how far its sites have got.
func (t *Tracker) Run(addSites func(*Progress)) {
	t.update(func() { t.known.Stage, t.addSites = Running, addSites })
}

// Set notes what a coordinator at another node has said.
func (t *Tracker) Set(p Progress) { t.update(func() { t.known = p }) }

// AddBytes counts bytes that have arrived.
func (t *Tracker) AddBytes(n int) {
	if t != nil {
		t.bytes.Add(int64(n))
	}
}
