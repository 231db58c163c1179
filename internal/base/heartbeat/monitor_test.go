package heartbeat_test

import (
	"testing"
	"time"

	"github.com/edged/edged/internal/base/heartbeat"
)

func TestAMonitorCountsMissedIntervalsInARow(t *testing.T) {
	m := heartbeat.Policy{Interval: time.Second, Timeout: 2 * time.Second}.Monitor()
	for i, step := range []struct {
		missed           bool
		count, near, far int
	}{
		{true, 1, 0, 0},
		{false, 0, 0, 0},
		{true, 1, 0, 0},
		{true, 2, 1, 0},
		{true, 3, 2, 1},
		{false, 0, 0, 0},
	} {
		m.Tick(step.missed)
		near, far := m.Overdue(0), m.Overdue(400*time.Millisecond)
		if m.Missed() != step.count || near != step.near || far != step.far {
			t.Errorf("tick %d: %d missed, and overdue by %d on a near link and %d on a far one", i, m.Missed(), near, far)
		}
	}
}
