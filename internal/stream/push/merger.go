package push

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

// maxMergedRows is about the most bytes that a merger holds.
const maxMergedRows = 4 << 20

// merger is a tap on several nodes' shards, this one's among them. It subscribes to them in its home's
// name, and rolls their panes up further. It holds those until every source has passed the window's
// end, which keeps no result waiting, since the home needs them all too.
type merger struct {
	*scan.Account
	session *session
	id      uint64
	guard   *guard
	sources *Subscription

	want                               atomic.Int64
	isQueued, isAsked, isIdle, isEnded atomic.Bool

	// The rest belongs to the session's goroutine for mergers.
	feeder   *operator.Feeder
	failures scan.Failures
	// latest has each source's progress, and unsent that of those whose news it holds, with their counts.
	latest, unsent map[string]Progress
	counts         Update
	// isUrgent says that the news cannot wait for the other sources. Otherwise it does, until deadline.
	isUrgent bool
	deadline time.Time
	timer    *time.Timer
	// sentMark is the least of the marks that the home has.
	sentMark int64
	isPaused bool
}

func (o *opener) startMerger(t *served, g *guard) error {
	h, feed := o.hub, t.feed.checked
	pass, err := h.Door.Accept(*t.Ticket, o.peer)
	if err != nil {
		return err
	}
	latest := map[string]Progress{}
	for _, c := range t.Cursors {
		if _, isMember := h.Mesh.Member(c.Node); isMember {
			latest[c.Node] = Progress{Mark: plan.Dawn}
		}
	}
	own := o.pass.Ticket()
	if len(latest) != len(t.Cursors) || len(latest) > maxMerged || !scan.Gathers(feed.Feed) || t.Probe || t.Replay != nil ||
		t.Ticket.Requester != own.Requester || t.Ticket.Bearer != own.Bearer {
		return fault.New(fault.Invalid, "node %s is asked for a merge that is not sound", h.name)
	}
	m := &merger{Account: o.outlet.Open(), session: o.session, id: t.ID, guard: g, latest: latest, unsent: map[string]Progress{}, sentMark: plan.Dawn}
	m.feeder = operator.NewFeeder(feed.Feed, feed.Zone, operator.Env{Eval: h.Engine.Evaluator(), Fail: m.failures.Note})
	m.want.Store(plan.Never)
	m.isQueued.Store(true) // so that it does not run before it is whole
	request := Request{Feed: feed.Feed, Bearer: own.Bearer, Cursors: t.Cursors, Since: t.Since, Created: t.created, Timed: true, Eager: t.Eager}
	m.sources, g.merger = h.subscribe(request, purpose{pass: &pass}, m.schedule), m
	o.attach(t, m, g)
	o.mergers.put(m)
	return nil
}

func runMergers(ctx context.Context, mergers *queue[*merger]) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-mergers.ready:
		}
		for _, m := range mergers.drain() {
			m.isQueued.Store(false)
			m.step()
		}
	}
}

func (m *merger) schedule() {
	if !m.isQueued.Swap(true) {
		m.session.mergers.put(m)
	}
}

// Want is as a tap's.
func (m *merger) Want(mark int64) {
	if mark <= plan.Dawn {
		m.isAsked.Store(true)
	} else {
		m.want.Store(mark)
	}
	m.schedule()
}

func (m *merger) reportIdle() {
	m.isIdle.Store(true)
	m.schedule()
}

// Close ends it.
func (m *merger) Close() {
	m.isEnded.Store(true)
	m.Account.Close()
	m.sources.Close()
}

// step takes in what the sources have sent, as far as the home has credit, and sends on what is due.
func (m *merger) step() {
	if m.isAsked.Swap(false) {
		m.flush()
		m.sources.Want(plan.Dawn)
	}
	for !m.isEnded.Load() {
		if m.IsSpent() {
			m.pause()
			return
		}
		if m.isPaused {
			m.isPaused = false
			m.sources.Want(plan.Dawn)
		}
		u, ok := m.sources.Take()
		if !ok && m.isIdle.Swap(false) {
			u, ok = m.sources.Idle()
		}
		switch {
		case u.Err != nil || u.isCutOff:
			// The home reads each source directly, and so learns for itself what is wrong.
			m.flush()
			m.session.end(&report{Taps: []uint64{m.id}, Problem: "a source cannot be merged", Reopen: true})
		case ok:
			m.add(&u)
			if m.feeder.Size() > maxMergedRows {
				m.flush()
			}
		default:
			m.settle()
			return
		}
	}
}

// pause waits for credit, and tells the home that the sources may have more, and may no longer be quiet.
func (m *merger) pause() {
	if !m.isPaused {
		m.isPaused = true
		for node, p := range m.latest {
			if p.Log != 0 {
				p.Quiet, p.More, p.Behind = 0, true, max(p.Behind, 1)
				m.latest[node], m.unsent[node] = p, p
			}
		}
		m.flush()
	}
	m.Await(m.schedule)
}

func (m *merger) add(u *Update) {
	if len(m.unsent) == 0 {
		m.deadline = time.Now().Add(m.session.hub.timing.linger)
	}
	provenance := u.Provenance
	if before := m.guard.merged.Load(); before != nil {
		provenance = provenance.Join(*before)
	}
	m.guard.merged.Store(&provenance)
	if u.Revisable {
		m.feeder.Pass(u.Rows)
	} else {
		m.feeder.Merge(u.Rows)
	}
	c := &m.counts
	c.Events, c.Late, c.Lost, c.Failed = c.Events+u.Events, c.Late+u.Late, c.Lost+u.Lost, c.Failed+u.Failed
	c.NewLog, c.Revisable = append(c.NewLog, u.NewLog...), c.Revisable || u.Revisable
	if u.Failure != "" {
		c.Failure = u.Failure
	}
	for _, p := range u.Progress {
		before := m.latest[p.Node]
		m.isUrgent = m.isUrgent || p.Quiet > 0 || before.Quiet > 0 || p.Problem != before.Problem || before.More && !p.More
		// A source that has yet to answer has no progress to send.
		if p.Log != 0 {
			m.latest[p.Node], m.unsent[p.Node] = p, p
		}
	}
}

// target returns the next watermark that the home needs of every source.
func (m *merger) target() int64 {
	if want := m.want.Load(); want > m.sentMark {
		return min(want, m.feeder.Due())
	}
	return m.feeder.Due()
}

// settle sends what it holds if that is due, and else waits until it is.
func (m *merger) settle() {
	target := m.target()
	isReady := all(slices.Collect(maps.Values(m.latest)), func(p Progress) bool { return p.Mark >= target || p.Quiet > 0 || p.Problem != "" })
	isAllNews := len(m.unsent) == len(m.latest) && m.feeder.Size() == 0
	if m.isUrgent || isReady || isAllNews || !time.Now().Before(m.deadline) {
		m.flush()
	}
	m.sources.Want(m.target())
	switch {
	case len(m.unsent) == 0:
	case m.timer == nil:
		m.timer = time.AfterFunc(time.Until(m.deadline), m.schedule)
	default:
		m.timer.Reset(time.Until(m.deadline))
	}
}

func (m *merger) flush() {
	if len(m.unsent) == 0 {
		return
	}
	c := &m.counts
	r := &report{
		Taps: []uint64{m.id}, Whole: true, Charged: true, guard: m.guard,
		Events: c.Events, Late: c.Late, Lost: c.Lost, Failure: c.Failure, NewLog: c.NewLog, Revisable: c.Revisable,
	}
	r.rows, _ = m.feeder.Flush() // it is given no events, so none is late
	r.Failed, r.describe = m.failures.Take()
	r.Failed += c.Failed
	for _, node := range slices.Sorted(maps.Keys(m.unsent)) {
		p := m.unsent[node]
		if p.Quiet > 0 {
			p.Quiet += time.Since(p.Reported)
		}
		r.Progress = append(r.Progress, p)
	}
	m.sentMark = plan.Never
	for _, p := range m.latest {
		m.sentMark = min(m.sentMark, p.Mark)
	}
	clear(m.unsent)
	m.counts, m.isUrgent = Update{}, false
	m.session.outlet.Charge(r.rows.Size(), m.Account)
	m.session.emit(r)
}
