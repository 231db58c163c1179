package circuit

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// keyClocks holds a sliding window's rows for the keys whose events come late but in order, as from a slow clock, a
// device that uploads in batches, or a site that is back. By the frontier those rows would leave too soon, or never enter.
// Here they leave as their key's later events pass them, so the key's results are those of the batch answer.
type keyClocks struct {
	progress *Progress
	size     int64
	columns  []int
	types    []vector.Type
	clocks   *state.Table[keyClock]
	pager
	// timers has each key at or before the instant when its first row leaves, if no event comes.
	timers *state.Timeline
}

// keyClock has a key's rows. Each entry is at the time when it leaves, and has its copies as its offset.
type keyClock struct {
	partition
	// last is the time of the key's latest event, and lastLate that of the latest which was late.
	last, lastLate int64
	// lag is how late the latest was. slack is how much later than that the next may be.
	lag, slack int64
	// timer is the instant of the one that counts, or plan.Never.
	timer int64
}

var keyClockCodec = state.Codec[keyClock]{
	Encode: func(buf []byte, c *keyClock) []byte {
		return partitionCodec.Encode(appendInts(buf, c.last, c.lastLate, c.lag, c.slack, c.timer), &c.partition)
	},
	Decode: func(data []byte, c *keyClock) error {
		r := reader{data: data}
		c.last, c.lastLate, c.lag, c.slack, c.timer = r.int(), r.int(), r.int(), r.int(), r.int()
		return partitionCodec.Decode(r.data, &c.partition)
	},
	Size: func(c *keyClock) int { return partitionCodec.Size(&c.partition) },
}

func newKeyClocks(b *base, columns []int) *keyClocks {
	feed, space := b.feed(0), b.env.Space
	return &keyClocks{
		progress: b.progress, size: feed.Window.Size, columns: columns, types: feed.Types()[feed.Payload():],
		clocks: state.NewTable(space, b.name(0, "clocks"), keyClockCodec),
		pager:  pager{pages: state.NewTable(space, b.name(0, "pages"), pageCodec)},
		timers: state.NewTimeline(space, b.name(0, "timers"), timerTypes),
	}
}

// keyedStep is what the clocks make of one step's rows.
type keyedStep struct {
	// entering are the rows that the clocks have taken, and ordinary those that go by the frontier.
	entering, ordinary []int32
	// left are rows that leave, in no order. returned are those that the frontier is to time from now on, at when they leave.
	left, returned decoder
	timers         vector.Changes
}

// take deals with a step's rows, each of which was so late. Those before done come after their instants, and leaving has the window's other rows.
func (k *keyClocks) take(rows vector.Changes, lags []int64, done int64, leaving *state.Timeline) *keyedStep {
	s := &keyedStep{left: decoder{Changes: vector.NewChanges(k.types)}, returned: decoder{Changes: vector.NewChanges(k.types)}, timers: vector.NewChanges(timerTypes)}
	keys := rows.Pick(k.columns).Keys()
	punctual := k.latestPunctual(rows, done, leaving)
	for i, at := range rows.At {
		k.key = keys.Of(i)
		// A retraction must meet its row, and so rows that may have one stay with the frontier.
		if k.progress.Revisable || k.clocks.Get(k.key) == nil && (lags[i] == 0 || at < done && at < punctual[string(k.key)]) {
			s.ordinary = append(s.ordinary, int32(i))
			continue
		}
		c, isNew := k.clocks.Edit(k.key)
		if isNew {
			c.last, c.timer = at, plan.Never
		}
		if at+k.size > c.last {
			s.entering = append(s.entering, int32(i))
			k.insert(&c.partition, &entry{at: at + k.size, offset: rows.Diff[i], row: rows.AppendRow(nil, i)})
			k.advance(c, at, lags[i], s)
		}
	}
	return s
}

// intercept takes those of some rows that the frontier has reached and their keys' clocks have not, and returns the others.
// They entered before their keys were known to be late.
func (k *keyClocks) intercept(leaving vector.Changes, s *keyedStep) vector.Changes {
	keys := leaving.Pick(k.columns).Keys()
	return leaving.Where(func(i int) bool {
		k.key = keys.Of(i)
		if c := k.clocks.Get(k.key); c == nil || leaving.At[i] <= c.last || leaving.Diff[i] > 0 {
			return true
		}
		c, _ := k.clocks.Edit(k.key)
		k.insert(&c.partition, &entry{at: leaving.At[i], offset: -leaving.Diff[i], row: leaving.AppendRow(nil, i)})
		k.settle(c, s)
		return false
	})
}

// latestPunctual returns, for each key that has a late row and no clock, the time of its latest row that goes by the frontier.
// It stops looking at one that is later than all those late rows.
func (k *keyClocks) latestPunctual(rows vector.Changes, done int64, leaving *state.Timeline) map[string]int64 {
	late, _ := slices.BinarySearch(rows.At, done)
	if late == 0 {
		return nil
	}
	latest, open := map[string]int64{}, map[string]int64{}
	keys := rows.Pick(k.columns).Keys()
	for i, at := range rows.At[:late] {
		if key := keys.Of(i); k.clocks.Get(key) == nil {
			latest[string(key)], open[string(key)] = plan.Dawn, at
		}
	}
	for block := range leaving.Range(nil, rows.At[0]+k.size, plan.Never) {
		if len(open) == 0 {
			break
		}
		keys = block.Pick(k.columns).Keys()
		for i, leaves := range block.At {
			key := keys.Of(i)
			if until, wanted := open[string(key)]; wanted {
				latest[string(key)] = leaves - k.size
				if leaves-k.size > until {
					delete(open, string(key))
				}
			}
		}
	}
	return latest
}

// advance takes the clock of the key at hand to an event's time, unless it is past that.
func (k *keyClocks) advance(c *keyClock, at, lag int64, s *keyedStep) {
	if at >= c.last {
		c.last, c.lag = at, lag
		k.removeBefore(c, at+1, &s.left)
	}
	switch {
	case lag > 0:
		c.lastLate, c.slack = c.last, max(c.slack, min(2*c.lag, k.size))
	case at-c.lastLate > c.slack:
		k.removeBefore(c, plan.Never, &s.returned)
	}
	k.settle(c, s)
}

// removeBefore moves out the rows that leave before an instant.
func (k *keyClocks) removeBefore(c *keyClock, upto int64, to *decoder) {
	for c.count > 0 && k.first(&c.partition).at < upto {
		e := k.remove(&c.partition, c.first, 0)
		to.add(e.row, 1, e.at, -e.offset)
	}
}

// settle forgets the clock of the key at hand if it has no row, and else sees that it has a timer in time.
func (k *keyClocks) settle(c *keyClock, s *keyedStep) {
	if c.count == 0 {
		k.clocks.Delete(k.key)
	} else if due := k.first(&c.partition).at + c.lag + c.slack; due < c.timer {
		c.timer = due
		addTimer(&s.timers, string(k.key), due)
	}
}

// fire lets time pass for the keys that have had no event.
func (k *keyClocks) fire(upto int64, s *keyedStep) {
	k.timers.Push(s.timers)
	fired := k.timers.Pop(nil, upto)
	s.timers = vector.NewChanges(timerTypes)
	for i, key := range fired.Columns[0].Texts {
		k.key = []byte(key)
		if c := k.clocks.Get(k.key); c == nil || c.timer != fired.At[i] {
			continue
		}
		c, _ := k.clocks.Edit(k.key)
		c.timer = plan.Never
		k.removeBefore(c, upto-c.lag-c.slack, &s.left)
		k.settle(c, s)
	}
	k.timers.Push(s.timers)
}
