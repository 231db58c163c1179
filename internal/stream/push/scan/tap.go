package scan

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

// Spec says what a tap reads.
type Spec struct {
	ID uint64
	// Taps of one outlet share their work if they have the same Feed. Two outlets must not have the same.
	Feed *Feed
	// Cursor is the tap's own once it has started. It is out of date while the tap follows a cohort.
	Cursor Cursor
	// Of the events before Fresh, only those from Since on are given.
	Since int64
	// At a first contact, the events that arrived after Created are fresh.
	Created time.Time
	// Timed asks for reports of the watermark and of silence. Eager takes events before their sync.
	Timed, Eager bool
	// Probe asks for one report, of the cursor and of the watermark at the head.
	Probe bool
	// Replay, if set, gives the tap an end. It then starts at the oldest event if its cursor has no log.
	Replay *Replay
}

// Replay is the events before an offset whose times are in [Since, Until).
type Replay struct {
	End          ingest.Position
	Since, Until int64
}

// Tap is one query's reader of a stream. Its methods are safe for concurrent use, and never wait.
type Tap struct {
	Spec
	*Account

	want          atomic.Int64
	asked, closed atomic.Bool
	// worker is that of its cohort, and nil while it is in none. Only that worker changes it.
	worker atomic.Pointer[worker]
	// follows is its cohort's beacon while it has been sent all that lies before that.
	follows atomic.Pointer[beacon]

	// The rest belongs to whichever goroutine has the tap.
	scan  *scan
	group *group
	// slot is its place in the group.
	slot int
	told Progress
	// isFar says that it has just started, far behind the head, and isSlow that it holds others up.
	isFar, isSlow bool
}

// NewTap returns one that has not started.
func NewTap(spec Spec, outlet *Outlet) *Tap {
	t := &Tap{Spec: spec, Account: outlet.Open()}
	t.want.Store(plan.Never)
	return t
}

// Want asks for a report once the watermark reaches a time, in place of any earlier wish. For plan.Dawn it asks for one now.
func (t *Tap) Want(mark int64) {
	if mark <= plan.Dawn {
		t.asked.Store(true)
	} else {
		t.want.Store(mark)
	}
	t.poke()
}

// Close ends it. A report that is under way may yet name it.
func (t *Tap) Close() {
	t.closed.Store(true)
	t.follows.Store(nil)
	t.Account.Close()
	t.poke()
}

func (t *Tap) poke() {
	if w := t.worker.Load(); w != nil {
		w.poke(t)
	}
}

// Idle returns how far its scan has got, if all that the feed gives up to there has been reported. It has no Fresh or First.
func (t *Tap) Idle() (Progress, bool) {
	b := t.follows.Load()
	if b == nil {
		return Progress{}, false
	}
	p := b.get()
	// A tap stops following before its cohort's beacon passes an event that it has not been sent.
	return p, p.Log != 0 && t.follows.Load() == b
}

// wanted returns the watermark that it waits for, or plan.Never.
func (t *Tap) wanted() int64 {
	if want := t.want.Load(); want > t.told.Mark && t.Timed {
		return want
	}
	return plan.Never
}

// isNews reports whether its reader must hear of a progress, though no rows come with it.
func (t *Tap) isNews(p *Progress) bool {
	switch told := &t.told; {
	case t.asked.Load(), p.Problem != told.Problem, told.More && !p.More:
		return true
	case !t.Timed:
		return false
	case p.Quiet > 0:
		// The home lets time pass from where the stream fell quiet.
		return told.Quiet == 0 || p.Next != told.Next || p.Mark >= t.wanted()
	default:
		return told.Quiet > 0 || p.Mark >= t.wanted()
	}
}

// proceed hands it to the worker for a tap that is at the head, or for one that is not.
func (t *Tap) proceed(atHead bool) {
	switch {
	case t.isSlow:
		t.scan.slow.admit(t)
	case atHead:
		t.scan.live.admit(t)
	default:
		t.scan.backlog.admit(t)
	}
}

// beacon is a cohort's progress, for other goroutines to read.
type beacon struct {
	mu sync.Mutex
	at Progress
}

func (b *beacon) set(p Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.at = p
}

func (b *beacon) get() Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.at
}
