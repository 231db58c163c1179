package event

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	hour = 3600 * second
	year = 365 * 24 * hour
	// present is the node's clock as a test begins.
	present = 56 * year
)

// arrivals feeds a watermark on a clock of its own.
type arrivals struct {
	Watermark
	now int64
}

func newArrivals(lateness time.Duration) *arrivals {
	return &arrivals{NewWatermark(lateness, NoMarks), present}
}

// late takes an event after a pause, and reports whether it is late.
func (a *arrivals) late(pause, at int64) bool {
	a.now += pause
	s := a.Observe(at, a.now)
	return s.Time < s.Mark
}

func TestALiveEventMovesTheMarkAtOnce(t *testing.T) {
	a := newArrivals(5 * time.Second)
	if a.late(0, present) || a.Mark() != present-5*second {
		t.Fatalf("the mark is %d behind", present-a.Mark())
	}
	if a.late(1, present-5*second) || !a.late(1, present-5*second-1) {
		t.Error("an event is late once it is more than the lateness behind, and no sooner")
	}
}

func TestOneClockThatIsAheadMakesNobodyLate(t *testing.T) {
	for _, tc := range []struct {
		name string
		// The others are behind the node's clock, and one in every so many events is ahead of them.
		behind, ahead, pause int64
		every                int
	}{
		{"live, one event from the far future", 0, 70 * year, second, 1000},
		{"live, a device a minute fast", 0, 60 * second, second, 2},
		{"live, a device just under a second fast", 0, second - 1, second, 2},
		{"replayed, one event from the far future", 9 * year, 70 * year, 10, 1000},
		{"replayed, one event a year ahead", 9 * year, year, 10, 1000},
		{"replayed slowly, one event a year ahead", 9 * year, year, second, 1000},
		{"replayed, a device an hour fast", 9 * year, hour, 10, 2},
		{"replayed, a device with the true time", 9 * year, 9 * year, 10, 3},
	} {
		a, at := newArrivals(500*time.Millisecond), present-tc.behind
		for i := range 500 {
			if i%tc.every == 1 {
				a.late(0, at+tc.ahead)
			}
			at += second
			if a.late(tc.pause, at) {
				t.Fatalf("%s: event %d is late", tc.name, i)
			}
		}
		if a.Mark() < at-2*block*second {
			t.Errorf("%s: the mark is %d s behind", tc.name, (at-a.Mark())/second)
		}
	}
}

func TestSilenceSettlesAReplay(t *testing.T) {
	a := newArrivals(time.Second)
	for i := range int64(5) {
		a.late(1, -year+i*hour)
	}
	want, kept := -year+4*hour-second, a.Marks()
	a.Advance(a.Due(want) - 1)
	if a.Mark() != NoTime {
		t.Errorf("before the silence the mark is %d", a.Mark())
	}
	a.Advance(a.Due(want))
	if a.Mark() != want || a.Due(want+1) != Never {
		t.Errorf("after it the mark is %d, want %d", a.Mark(), want)
	}
	if restarted := NewWatermark(time.Second, kept); restarted.Mark() != want {
		t.Errorf("after a restart the mark is %d, want %d", restarted.Mark(), want)
	}
}

func TestALongJumpIsOnlyAGuessUntilOthersFollow(t *testing.T) {
	a := newArrivals(0)
	a.late(second, 0)
	a.late(second, year)
	a.Advance(a.now + hour)
	if a.Marks() != (Marks{0, 0, year}) {
		t.Errorf("after one event: %+v", a.Marks())
	}
	for range 2 * block {
		a.late(1, year)
	}
	if a.Mark() != year {
		t.Errorf("after many: %+v", a.Marks())
	}
}

func TestEarlyEventsAreFlaggedAndMoveNothing(t *testing.T) {
	w := NewWatermark(0, NoMarks)
	if s := w.Observe(present+hour, present); !s.Early || !w.AllEarly() || w.Marks() != NoMarks {
		t.Errorf("got %+v and %+v", s, w.Marks())
	}
	if s := w.Observe(present, present); s.Early || w.AllEarly() {
		t.Errorf("a punctual one gives %+v", s)
	}
}

func TestArrivalsRiseThoughTheClockIsSetBack(t *testing.T) {
	w, last := NewArrivalMark(NoMarks), int64(NoTime)
	for _, now := range []int64{present, present, present - year, present + 1, present + hour} {
		s := w.Observe(NoTime, now)
		if s.Time <= last || s.Time < now || s.Time < s.Mark || w.Mark() <= s.Time {
			t.Errorf("at %d, after %d: %+v", now, last, s)
		}
		last, w = s.Time, NewArrivalMark(w.Marks())
	}
}

func TestRandomStreamsKeepTheMarksPromises(t *testing.T) {
	for seed := range uint64(200) {
		random, lateness := rand.New(rand.NewPCG(seed, 0)), int64(seed%4)*second
		a, at := newArrivals(time.Duration(lateness)*time.Microsecond), present-int64(seed%3)*hour
		// A tidy stream is never more than the lateness out of order.
		tidy, last := seed%2 == 0, int64(NoTime)
		for i := range 300 {
			step := random.Int64N(second / 2)
			at += step
			when := at - random.Int64N(lateness+1)
			if !tidy && random.IntN(10) == 0 {
				when += random.Int64N(2*hour) - hour
			}
			if a.late(step, when) && tidy {
				t.Fatalf("seed %d: event %d is late", seed, i)
			}
			m := a.Marks()
			if m.Mark < last || m.Mark > a.now-lateness || m.Settled < m.Mark || m.Guess < m.Settled {
				t.Fatalf("seed %d: after %d, at %d: %+v", seed, last, a.now, m)
			}
			last = m.Mark
			if random.IntN(50) == 0 {
				a.Watermark = NewWatermark(time.Duration(lateness)*time.Microsecond, m)
			}
		}
	}
}

// Late events are revised in, so the mark need only keep up with the events, and stay behind the clock.
func TestTheMarkNeitherStallsNorRunsAway(t *testing.T) {
	for name, tc := range map[string]struct {
		// at gives the times of the events that arrive in a second.
		at     func(i int64) []int64
		behind int64
	}{
		"one of two devices is 10 s slow": {func(i int64) []int64 { return []int64{i, i - 10} }, 6},
		"the only device is 10 s slow":    {func(i int64) []int64 { return []int64{i - 10} }, 17},
		"both are slow":                   {func(i int64) []int64 { return []int64{i - 30, i - 50} }, 75},
		"one uploads 40 readings every 40 s": {func(i int64) (times []int64) {
			for j := i - 39; i%40 == 0 && j <= i; j++ {
				times = append(times, j)
			}
			return times
		}, 46},
		"two files in turn, and then live events": {func(i int64) []int64 {
			if i < 200 {
				return []int64{i%100 - 86400}
			}
			return []int64{i}
		}, 6},
		"a wrong date before a pause": {func(i int64) []int64 {
			switch {
			case i == 20:
				return []int64{86400 * 3}
			case i == 21:
				return []int64{-3600}
			case i > 21 && i < 100:
				return nil
			}
			return []int64{i}
		}, 6},
	} {
		w := NewWatermark(5*time.Second, NoMarks)
		for i := range int64(600) {
			now := present + i*second
			for _, at := range tc.at(i) {
				w.Observe(present+at*second, now)
			}
			w.Advance(now + second/2)
			if w.Mark() > now || i > 300 && w.Mark() < now-tc.behind*second {
				t.Fatalf("%s: after %d s the mark is %d s behind", name, i, (now-w.Mark())/second)
			}
		}
	}
}

func TestTheMarkGoesBackWithAClockThatWasFast(t *testing.T) {
	w := NewWatermark(time.Second, NoMarks)
	w.Observe(present+hour, present+hour)
	w.Rewind(present)
	w.Observe(present+second, present+second)
	if w.Marks() != (Marks{present, present, present}) {
		t.Errorf("got %+v", w.Marks())
	}
}
