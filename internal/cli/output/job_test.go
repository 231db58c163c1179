package output

import (
	"testing"

	"github.com/edged/edged/internal/job"
)

func TestASummaryNamesTheGatherStepApart(t *testing.T) {
	for want, s := range map[string]job.Status{
		"is done: 9 of 9 units":                                     {State: job.Done, Units: 9, Done: 9},
		"is done: 9 of 9 units and the gather step":                 {State: job.Done, Units: 10, Done: 10, Gathers: 1},
		"is done: 9 of 9 units (4 from before) and the gather step": {State: job.Done, Units: 11, Done: 11, Earlier: 4, Gathers: 2},
		"has failed: 9 of 9 units but not the gather step":          {State: job.Failed, Units: 10, Done: 9, Failed: 1, Gathers: 1},
	} {
		s.ID, s.Output = "x", "out"
		if got := JobSummary(s); got != "Job x "+want+", in out." {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
