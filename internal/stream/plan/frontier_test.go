package plan

import (
	"testing"
	"time"
)

func TestFrontier(t *testing.T) {
	const idle, second = 10 * time.Second, 1_000_000
	active := func(mark int64) Watermark { return Watermark{Mark: mark, Guess: mark + 1, Idle: idle} }
	quiet := func(mark int64, d time.Duration) Watermark { return Watermark{mark, mark, d, idle} }
	for name, tc := range map[string]struct {
		sources  []Watermark
		busy     time.Duration
		frontier int64
		wait     time.Duration
	}{
		"the least mark holds":                       {[]Watermark{active(5), active(9)}, time.Hour, 5, 0},
		"an idle source is passed":                   {[]Watermark{quiet(5, idle), active(9)}, idle, 9, 0},
		"but not before it has had its time to join": {[]Watermark{quiet(5, time.Hour), active(9)}, 4 * time.Second, 5, 6 * time.Second},
		"a short silence is none":                    {[]Watermark{quiet(5, time.Second), active(9)}, time.Hour, 5, 0},
		"one out of reach holds all":                 {[]Watermark{{Mark: 5}, quiet(9, time.Hour)}, time.Hour, 5, 0},
		"when all are quiet, time goes on":           {[]Watermark{quiet(0, 13*time.Second), quiet(Dawn, time.Hour)}, 0, 3 * second, 57 * time.Second},
		"but not from nothing":                       {[]Watermark{quiet(Dawn, time.Hour)}, 0, Dawn, 0},
		"with no source it stands still":             {nil, 0, Dawn, 0},
	} {
		if frontier, wait := Frontier(tc.sources, tc.busy, 60*second); frontier != tc.frontier || wait != tc.wait {
			t.Errorf("%s: got %d and %v", name, frontier, wait)
		}
	}
}
