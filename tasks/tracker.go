package tasks

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

// maxWarnings is how many a job keeps.
const maxWarnings = 100

// tracker keeps the status of a run. It is safe for concurrent use.
type tracker struct {
	mu     sync.Mutex
	status job.Status
	// outputLabel is the job's, joined with that of every result. The status has its level.
	outputLabel privacy.Label
}

func (t *tracker) update(change func(*job.Status)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.status)
}

func (t *tracker) snapshot() job.Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.status
	s.Nodes = slices.Clone(s.Nodes)
	if s.State == job.Running {
		s.Elapsed = time.Since(s.Started)
	}
	return s
}

func (t *tracker) addUnits(n int) { t.update(func(s *job.Status) { s.Units += n }) }

func (t *tracker) updateShare(node string, change func(*job.Share)) {
	t.update(func(s *job.Status) {
		i := slices.IndexFunc(s.Nodes, func(n job.Share) bool { return n.Node == node })
		if i < 0 {
			i = len(s.Nodes)
			s.Nodes = append(s.Nodes, job.Share{Node: node})
		}
		change(&s.Nodes[i])
	})
}

// fail counts a unit that is given up.
func (t *tracker) fail(f job.Failure) {
	t.update(func(s *job.Status) {
		s.Failed++
		if len(s.Failures) < job.MaxFailures {
			s.Failures = append(s.Failures, f)
		}
	})
}

// unitFailure is the failure of a unit that no program is to blame for.
func unitFailure(unit, why string) job.Failure { return job.Failure{Unit: unit, Status: -1, Why: why} }

func (t *tracker) warn(format string, args ...any) {
	t.update(func(s *job.Status) {
		if len(s.Warnings) < maxWarnings {
			s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
		}
	})
}

func (t *tracker) warnAll(warnings []string) {
	for _, warning := range warnings {
		t.warn("%s", warning)
	}
}

func (t *tracker) label() privacy.Label {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outputLabel
}

// joinLabel adds a result's label to the job's, and reports whether that changed it.
func (t *tracker) joinLabel(label privacy.Label) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, joined := t.outputLabel, t.outputLabel.Join(label)
	t.outputLabel, t.status.Level = joined, &joined.Level
	return joined.Level != old.Level || !slices.EqualFunc(joined.Allow, old.Allow, slices.Equal)
}
