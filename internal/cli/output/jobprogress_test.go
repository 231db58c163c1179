package output

import (
	"testing"
	"time"

	"github.com/edged/edged/internal/job"
)

func TestProgressGivesTheRateAndTheTimeLeft(t *testing.T) {
	for want, c := range map[string]struct {
		job.Status
		to sample
	}{
		"0/60":                                {job.Status{Units: 60}, sample{time.Second, 0}},
		"20/60, 10.0/s, 4s left":              {job.Status{Units: 60, Done: 20}, sample{2 * time.Second, 20}},
		"1/60, 1 failed, 6.0/min, 9m40s left": {job.Status{Units: 60, Done: 1, Failed: 1}, sample{20 * time.Second, 2}},
		"3/3, waiting for files":              {job.Status{Units: 3, Done: 3, Follow: true}, sample{time.Second, 3}},
	} {
		if got := progressText(c.Status, sample{}, c.to); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
