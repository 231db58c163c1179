package query

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// progressBeat is how often a query's progress is told. A quicker query tells none.
const progressBeat = 250 * time.Millisecond

// Stage is what a query is doing. It is empty until a coordinator has said.
type Stage string

// The stages, in order. Only a member that handed its query on is ever Receiving.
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

// Tracker follows one query. The zero value is ready to use, and a nil one costs nothing.
type Tracker struct {
	bytes atomic.Int64

	mu    sync.Mutex
	known Progress
	// running is the latest execution here.
	running *execution
}

// Every calls tell a few times a second, from another goroutine. No call is under way once stop has returned.
func (t *Tracker) Every(tell func(Progress)) (stop func()) {
	var telling sync.Mutex
	var timer *time.Timer
	telling.Lock()
	defer telling.Unlock()
	timer = time.AfterFunc(progressBeat, func() {
		telling.Lock()
		defer telling.Unlock()
		if timer != nil {
			tell(t.now())
			timer.Reset(progressBeat)
		}
	})
	return func() {
		telling.Lock()
		defer telling.Unlock()
		timer.Stop()
		timer = nil
	}
}

func (t *Tracker) now() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.known
	p.Bytes = t.bytes.Load()
	// The choice of sites derives from data too, and the requester may have been lowered since.
	if x := t.running; x != nil && x.door.Admits(x.plan.pass, x.mesh.Self(), x.plan.provenance()) {
		p.Sites = len(x.pulses)
		for site, pulse := range x.pulses {
			if pulse.done.Load() != 0 {
				p.Done++
			} else if site != x.name() {
				p.Awaited = append(p.Awaited, site)
			}
		}
		slices.Sort(p.Awaited)
	}
	return p
}

func (t *Tracker) change(apply func()) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		apply()
	}
}

func (t *Tracker) enter(stage Stage) {
	t.change(func() {
		if t.running != nil {
			t.running = nil
			t.known.Replanned++
		}
		t.known = Progress{Stage: stage, Replanned: t.known.Replanned}
	})
}

func (t *Tracker) follow(x *execution) { t.change(func() { t.known.Stage, t.running = Running, x }) }

// take notes what a coordinator has said, if anything.
func (t *Tracker) take(said *Progress) {
	if said != nil {
		t.change(func() { t.known = *said })
	}
}

func (t *Tracker) received(bytes int) {
	if t != nil {
		t.bytes.Add(int64(bytes))
	}
}
