package tasks

import (
	"context"
	"os"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/journal"
)

// A detached job that cannot go on yet is tried again after a wait that doubles, within these bounds.
const (
	leastRetry = time.Second
	mostRetry  = time.Minute
)

// resumeAllDetached goes on with the jobs that were left to the daemon, and were running when it stopped.
func (s *Service) resumeAllDetached() {
	records, _ := s.journal.All() // the list of jobs tells of those that cannot be read
	for _, record := range records {
		if !record.OutlivesDaemon() {
			continue
		}
		done, err := s.life.Hold()
		if err != nil {
			return
		}
		go func() {
			defer done()
			s.resumeWhenAble(record.Status.ID)
		}()
	}
}

// resumeWhenAble keeps trying, since after a power cut a job's disks and workers may come up later than its daemon.
func (s *Service) resumeWhenAble(id string) {
	defer s.setObstacle(id, nil)
	for wait := leastRetry; ; wait = min(2*wait, mostRetry) {
		// Its owner may have cancelled or resumed it meanwhile.
		record, err := s.journal.Load(id)
		if err != nil || !record.OutlivesDaemon() || s.running(id) != nil {
			return
		}
		if err = s.resumeDetached(record); err == nil {
			return
		}
		e := fault.From(err)
		s.setObstacle(id, e.Fix("%s The daemon tries again within a minute.", e.Remedy))
		select {
		case <-time.After(wait):
		case <-s.life.Done():
			return
		}
	}
}

func (s *Service) resumeDetached(record journal.Record) error {
	id := record.Status.ID
	// To make it anew could fill the disk under a mount point.
	if _, err := os.Stat(record.Spec.Output); err != nil {
		return fault.New(fault.Invalid, "the daemon cannot find the output folder %s: %v", record.Spec.Output, fault.Reason(err)).
			Fix("Mount its disk, or make it anew with `edged task resume %s --detach`.", id)
	}
	return s.Run(context.Background(), job.Request{Resume: true, ID: id, Detach: true}, func(job.Status) error { return nil })
}

func (s *Service) setObstacle(id string, why *fault.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if why == nil {
		delete(s.obstacles, id)
	} else {
		s.obstacles[id] = why
	}
}

// withObstacle adds to a job's status why the daemon cannot go on with it.
func (s *Service) withObstacle(status job.Status) job.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if why := s.obstacles[status.ID]; why != nil && status.State == job.Interrupted {
		status.Problem = why
	}
	return status
}
