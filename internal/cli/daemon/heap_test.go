package daemon

import (
	"testing"
	"time"
)

func TestOnlyASmallAndBusyHeapGrowsFurther(t *testing.T) {
	const mib, busy, calm = 1 << 20, 50 * time.Millisecond, time.Minute
	for _, c := range []struct {
		live, room uint64
		spacing    time.Duration
		want       int
	}{
		{16 * mib, 64 * mib, busy, 400},
		{16 * mib, 32 * mib, busy, 200},
		{0, 64 * mib, busy, 1600},
		{300 * mib, 64 * mib, busy, 100},
		{16 * mib, 64 * mib, calm, 100},
	} {
		if got := growthFor(c.live, c.room, c.spacing); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
