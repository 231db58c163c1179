package scan

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/source/event"
)

const (
	// batchSize is about the most events in a step.
	batchSize = 4096
	// A tap that is at most near events ahead of a cohort waits for it.
	near = 8 * batchSize
	// A cohort that is at most chase events behind another takes sprint steps for each of that one's.
	chase  = 8 * near
	sprint = 4
	// Taps that start far behind wait in the lobby until none has come for lobbyPause, and at most for
	// lobbyTime, so that the queries of a node that restarts read the log together.
	lobbyPause = 20 * time.Millisecond
	lobbyTime  = time.Second
)

// worker is a goroutine that steps some cohorts.
type worker struct {
	scan *scan

	mu              sync.Mutex
	arrivals, poked []*Tap
	isRunning       bool
	// woken ends when there is something to do but read. It is then replaced.
	woken context.Context
	wake  context.CancelFunc

	// The rest is the goroutine's. cohorts are in the order of their offsets.
	cohorts []*cohort
	lobby   lobby
	alarm   *time.Timer
	alarmAt time.Duration
	load    load
}

type lobby struct {
	taps []*Tap
	// opens is when they go on, which is by closes at the latest.
	opens, closes time.Duration
}

func newWorker(s *scan) *worker {
	w := &worker{scan: s, alarmAt: never}
	w.woken, w.wake = context.WithCancel(s.life)
	return w
}

// admit hands it a tap.
func (w *worker) admit(t *Tap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrivals = append(w.arrivals, t)
	w.wake()
	if !w.isRunning {
		w.isRunning = w.scan.life.Go(w.run)
	}
}

// poke has it look at a tap again. One that it no longer has is looked at when it next joins a cohort.
func (w *worker) poke(t *Tap) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isRunning {
		w.poked = append(w.poked, t)
		w.wake()
	}
}

func (w *worker) ring() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake()
}

func (w *worker) run() {
	for w.scan.life.Err() == nil {
		woken, isNeeded := w.receive()
		if !isNeeded {
			return
		}
		start := clock()
		if w.round() {
			continue
		}
		time.Sleep(w.load.pause(start, clock()))
		w.await(woken)
	}
}

// receive takes in arrivals and pokes. It reports false if the worker has no tap left.
func (w *worker) receive() (woken context.Context, isNeeded bool) {
	isEmpty := len(w.cohorts)+len(w.lobby.taps) == 0
	if isEmpty {
		w.setAlarm(never)
	}
	w.mu.Lock()
	arrivals, poked := w.arrivals, w.poked
	w.arrivals, w.poked = nil, nil
	if w.woken.Err() != nil {
		w.woken, w.wake = context.WithCancel(w.scan.life)
	}
	woken, isNeeded = w.woken, !isEmpty || len(arrivals) > 0
	w.isRunning = isNeeded
	w.mu.Unlock()
	if !isNeeded {
		return nil, false
	}
	for _, t := range poked {
		switch {
		case t.worker.Load() != w:
		case t.closed.Load():
			t.group.cohort.remove(t)
		default:
			t.group.cohort.poked[t.group] = struct{}{}
		}
	}
	w.seat(w.lobby.pass(arrivals))
	return woken, true
}

// pass takes taps in, and returns those that may go on.
func (l *lobby) pass(arrivals []*Tap) (ready []*Tap) {
	if len(arrivals)+len(l.taps) == 0 {
		return nil
	}
	now := clock()
	for _, t := range arrivals {
		if !t.isFar {
			ready = append(ready, t)
			continue
		}
		if len(l.taps) == 0 {
			l.closes = now + lobbyTime
		}
		t.isFar, l.taps, l.opens = false, append(l.taps, t), min(now+lobbyPause, l.closes)
	}
	if now >= l.opens {
		ready, l.taps = append(ready, l.taps...), nil
	}
	return ready
}

// seat puts each tap in the cohort that is near behind it, or else in a new one.
func (w *worker) seat(taps []*Tap) {
	slices.SortFunc(taps, func(a, b *Tap) int { return cmp.Compare(a.Cursor.Next, b.Cursor.Next) })
	for _, t := range taps {
		if t.closed.Load() {
			continue
		}
		i, _ := slices.BinarySearchFunc(w.cohorts, t.Cursor.Next+1, func(c *cohort, next int64) int { return cmp.Compare(c.at.Next, next) })
		if i == 0 || t.Cursor.Next-w.cohorts[i-1].at.Next > near {
			w.cohorts = slices.Insert(w.cohorts, i, newCohort(w, t.Cursor.Position))
			i++
		}
		w.cohorts[i-1].add(t)
	}
}

// round steps each cohort, the foremost first, and reports whether there is more to do at once.
func (w *worker) round() (isBusy bool) {
	var ahead *cohort
	for _, c := range slices.Backward(w.cohorts) {
		limit, steps := int64(event.Never), 1
		if ahead != nil {
			limit = ahead.at.Next
			if limit-c.at.Next <= chase {
				steps = sprint
			}
		}
		for ; steps > 0 && len(c.groups) > 0 && c.at.Next < limit; steps-- {
			c.step(limit)
		}
		switch {
		case len(c.groups) == 0:
		case ahead != nil && c.at.Next == limit && len(c.groups) <= len(ahead.groups):
			c.disband(ahead.add)
		case ahead != nil && c.at.Next == limit:
			ahead.disband(c.add)
		case w == w.scan.backlog && !c.at.More:
			c.disband(w.scan.live.admit)
		}
		if len(c.groups) > 0 {
			ahead = c
		}
	}
	w.cohorts = slices.DeleteFunc(w.cohorts, func(c *cohort) bool { return len(c.groups) == 0 })
	if len(w.cohorts) == 0 {
		return len(w.lobby.taps) == 0
	}
	return len(w.cohorts) > 1 || w.cohorts[0].at.More || len(w.cohorts[0].poked) > 0
}

// await returns once its cohort, if it has one, has something to do, or it is woken.
func (w *worker) await(woken context.Context) {
	deadline := never
	if len(w.lobby.taps) > 0 {
		deadline = w.lobby.opens
	}
	if len(w.cohorts) == 0 {
		w.setAlarm(deadline)
		<-woken.Done()
		return
	}
	c := w.cohorts[0]
	w.setAlarm(min(deadline, c.deadline))
	if _, err := w.scan.stream.Await(woken, c.wait()); err != nil && woken.Err() == nil {
		c.abort(err)
	}
}

func (w *worker) setAlarm(at time.Duration) {
	if at == w.alarmAt {
		return
	}
	w.alarmAt = at
	if w.alarm != nil {
		w.alarm.Stop()
	}
	if at != never {
		w.alarm = time.AfterFunc(at-clock(), w.ring)
	}
}
