package event

import (
	"math"
	"slices"
	"time"
)

const (
	second = int64(time.Second / time.Microsecond)
	// EarlyBy is how far ahead of the node's clock an event is early.
	EarlyBy = second
	// An event is live if it is within lateness and transit of the clock. It is believed at
	// once, unless that would be a step of more than maxStep.
	transit = 2 * second
	maxStep = 60 * second
	// block is how many events vote on the time.
	block = 16
	// After silence, the greatest time is believed if it is less than maxJump ahead.
	silence = second / 5
	maxJump = 30 * 24 * 3600 * second
	// tick parts two arrivals, and leaves room for an instant between them.
	tick = 2
	// Never is later than any time.
	Never = math.MaxInt64
)

// Marks is what must be kept of a watermark to go on after a restart. Each is
// NoTime, or else at least the one before.
type Marks struct {
	Mark int64
	// Settled is the mark after a short silence, and Guess the mark if a long one is believed.
	Settled, Guess int64
}

// NoMarks is those of a stream that has had no event.
var NoMarks = Marks{NoTime, NoTime, NoTime}

// Watermark tells how far a stream's time has got: the time that it believes, less the
// lateness. The mark goes back only with the clock. A copy of a Watermark is independent of it.
//
// One device's wrong clock must not make the others late, so an event's time is not always believed:
//   - An event more than EarlyBy ahead of the node's clock never moves the mark.
//   - A live one moves it at once, by a step of up to maxStep.
//   - Others, as in a replay, vote. After each block of them, the mark moves to the
//     time that three quarters have reached.
//   - After a silence it moves to the latest of their times, if the recent ones are in order.
type Watermark struct {
	byArrival bool
	lateness  int64
	mark      int64
	// recent holds the times of the last whole block and of the one being filled. None was late or early.
	recent [2 * block]int64
	count  int
	// settleAt is when the present silence will have lasted long enough.
	settleAt int64
	// guess is [Marks.Guess] from before a restart, and holds until an event comes that is neither early nor late.
	guess               int64
	anyEarly, anyOnTime bool
}

// NewWatermark returns one for events that carry their time. A restart counts as a silence.
func NewWatermark(lateness time.Duration, from Marks) Watermark {
	return Watermark{lateness: lateness.Microseconds(), mark: from.Settled, guess: from.Guess, settleAt: Never}
}

// NewArrivalMark returns one for events whose time is that of their arrival.
func NewArrivalMark(from Marks) Watermark {
	return Watermark{byArrival: true, mark: from.Mark, guess: NoTime, settleAt: Never}
}

// Mark returns the mark, or NoTime.
func (w *Watermark) Mark() int64 { return w.mark }

// Advance tells it of the clock.
func (w *Watermark) Advance(now int64) {
	switch {
	case w.byArrival:
		w.mark = max(w.mark, now)
	case now >= w.settleAt:
		w.mark, w.settleAt = w.settled(), Never
	}
}

// Rewind tells it that the clock was fast, and has been set back. Nothing else lowers the mark.
func (w *Watermark) Rewind(now int64) {
	if limit := now - w.lateness; w.Marks().Guess > limit {
		w.mark, w.guess, w.count = min(w.mark, limit), NoTime, 0
	}
	w.settleAt = min(w.settleAt, now+silence)
}

// Due returns when the clock alone may next bring the mark to want, or Never.
func (w *Watermark) Due(want int64) int64 {
	if w.byArrival {
		return want
	}
	return w.settleAt
}

// Stamp is what is stored beside an event.
type Stamp struct {
	// Mark is the mark as the event arrived. The event is late if its Time is less.
	Time, Mark int64
	// Early says that it is ahead of the node's clock.
	Early bool
}

// Observe takes an event of time at, which arrived now.
func (w *Watermark) Observe(at, now int64) Stamp {
	w.Advance(now)
	s := Stamp{Time: at, Mark: w.mark}
	switch {
	case w.byArrival:
		s.Time = w.mark
		w.mark += tick
		return s
	case at > now+EarlyBy:
		s.Early, w.anyEarly = true, true
		return s
	}
	w.settleAt, w.anyOnTime = now+silence, true
	if at < w.mark {
		return s
	}
	at = min(at, now)
	w.recent[w.count], w.guess = at, NoTime
	w.count++
	if live := at >= now-w.lateness-transit; live && at <= w.trustedTime()+maxStep {
		w.mark = max(w.mark, at-w.lateness)
	}
	if w.count%block == 0 {
		last := [block]int64(w.recent[w.count-block:])
		w.count = copy(w.recent[:], last[:])
		slices.Sort(last[:])
		w.mark = max(w.mark, last[block/4-1]-w.lateness)
	}
	return s
}

// trustedTime returns the time from which a step is measured. There must be a recent event.
func (w *Watermark) trustedTime() int64 {
	if w.mark == NoTime {
		return slices.Min(w.recent[:w.count])
	}
	return w.mark + w.lateness
}

// greatest returns the greatest recent time that no later event is more than the
// lateness behind, and whether that is true of them all.
func (w *Watermark) greatest() (at int64, orderly bool) {
	times := w.recent[:w.count]
	var contradicted [2 * block]bool
	orderly = true
	for i, least := len(times)-1, int64(Never); i >= 0; i-- {
		contradicted[i] = least < times[i]-w.lateness
		least, orderly = min(least, times[i]), orderly && !contradicted[i]
	}
	at = NoTime
	for i, t := range times {
		// Where some clock is known to be fast, a leap at the very end is likely its own.
		leap := !orderly && i >= len(times)-block/4 && at != NoTime && t > at+w.lateness
		if !contradicted[i] && !leap {
			at = max(at, t)
		}
	}
	return at, orderly
}

func (w *Watermark) settled() int64 {
	at, orderly := w.greatest()
	if at == NoTime || !orderly || at-w.trustedTime() >= maxJump {
		return w.mark
	}
	return max(w.mark, at-w.lateness)
}

// Marks returns what to keep.
func (w *Watermark) Marks() Marks {
	m := Marks{Mark: w.mark, Settled: w.settled(), Guess: max(w.mark, w.guess)}
	if at, _ := w.greatest(); at != NoTime {
		m.Guess = max(m.Guess, at-w.lateness)
	}
	return m
}

// AllEarly reports whether there have been events, and each was early.
func (w *Watermark) AllEarly() bool { return w.anyEarly && !w.anyOnTime }
