package streamlog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/clock/clocktest"
)

const day = 24 * time.Hour

var week = Retention{Age: 7 * day, Size: roomy.Size}

func trim(t *testing.T, l *Log, keep Retention) (oldest int64) {
	t.Helper()
	_, err := l.Trim(keep)
	must(t, err)
	before, _ := l.Bounds()
	return before.Next
}

func TestNoStepRestartOrPowerCutRemovesAnEventEarly(t *testing.T) {
	random, board := rand.New(rand.NewPCG(3, 4)), clocktest.New()
	l := openOn(t, t.TempDir(), board)
	var now time.Duration
	var stored []time.Duration
	var synced []byte
	for range 600 {
		switch random.IntN(8) {
		case 0:
			board.Step(time.Duration(random.IntN(2000)-1000) * day)
		case 1:
			must(t, l.Close())
			synced, _ = os.ReadFile(l.dir.head())
			if random.IntN(2) == 0 {
				board.Reboot()
				// As on another machine, which has been up for long.
				board.Pass(time.Duration(random.IntN(100)) * day)
			}
			l = openOn(t, l.dir.path, board)
		case 2:
			// The head file goes back to any version since its last sync.
			l.closeFiles()
			if random.IntN(2) == 0 {
				write(t, l.dir.head(), synced)
			}
			board.Reboot()
			l = openOn(t, l.dir.path, board)
		case 3, 4:
			fill(t, l, week, 1, 1)
			stored = append(stored, now)
		default:
			d := time.Duration(random.Int64N(int64(day)))
			board.Pass(d)
			now += d
		}
		if oldest := trim(t, l, week); oldest > 0 && now-stored[oldest-1] < week.Age {
			t.Fatalf("event %d went after %v", oldest-1, now-stored[oldest-1])
		}
	}
	if oldest := trim(t, l, week); oldest < int64(len(stored))*3/4 {
		t.Errorf("only %d of %d events have expired", oldest, len(stored))
	}
}

func TestEventsExpireOnABoardThatRebootsEveryHour(t *testing.T) {
	keep := Retention{Age: 10 * time.Hour, Size: roomy.Size}
	for name, c := range map[string]struct {
		stop func(*Log)
		most int
	}{
		"shut down":    {func(l *Log) { must(t, l.Close()) }, 10},
		"switched off": {(*Log).closeFiles, 21},
	} {
		board := clocktest.New()
		l := openOn(t, t.TempDir(), board)
		fill(t, l, keep, 1, 5)
		hours := 0
		for ; trim(t, l, keep) == 0 && hours <= c.most; hours++ {
			for range 60 {
				board.Pass(time.Minute)
				trim(t, l, keep)
			}
			c.stop(l)
			board.Reboot()
			l = openOn(t, l.dir.path, board)
		}
		if hours < 10 || hours > c.most {
			t.Errorf("on a board that is %s they last %d hours", name, hours)
		}
	}
}

// withoutTimes makes a log as it was before headers had times, and there was a head file.
func withoutTimes(t *testing.T, l *Log) {
	var previous int64
	for _, s := range l.index.segments {
		data := read(t, l.dir.segment(s.number, s.suffix()))
		o, end, err := readSegmentHeader(bytes.NewReader(data), 0)
		must(t, err)
		o.PreviousEnded, o.Previous = nil, previous
		front, err := o.encode()
		must(t, err)
		data = append(front, data[end:]...)
		write(t, l.dir.segment(s.number, s.suffix()), data)
		previous = int64(len(data))
	}
	must(t, os.Remove(l.dir.head()))
}

func TestALogWithNoTimesAgesFromItsFirstOpening(t *testing.T) {
	board := clocktest.New()
	l := openOn(t, t.TempDir(), board)
	fill(t, l, cramped, 20, 3)
	withoutTimes(t, l)
	board.Pass(100 * day)
	for range 7 {
		l = openOn(t, l.dir.path, board)
		trim(t, l, week)
		wantEvents(t, l, 0, 60)
		board.Pass(day)
	}
	trim(t, l, week)
	wantEvents(t, l, 60, 60)
}
