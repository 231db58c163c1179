package tasks

import (
	"context"
	"os"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/journal"
)

// The backoff of a detached job that cannot be resumed yet doubles within these bounds.
const (
	minResumeBackoff = time.Second
	maxResumeBackoff = time.Minute
)

// resumeDetached resumes the jobs that were left to the daemon, and were running when it stopped.
func (in *Initiator) resumeDetached() {
	records, _ := in.jobs.journal.All() // the list of jobs tells of those that cannot be read
	for _, record := range records {
		if record.OutlivesDaemon() {
			in.span.Go(func() { in.keepResuming(record.Status.ID) })
		}
	}
}

// keepResuming retries, since after a power cut a job's disks and workers may come up later than its daemon.
func (in *Initiator) keepResuming(id string) {
	defer in.jobs.setBlocked(id, nil)
	for backoff := minResumeBackoff; ; backoff = min(2*backoff, maxResumeBackoff) {
		// Its owner may have cancelled or resumed it meanwhile.
		record, err := in.jobs.journal.Load(id)
		if err != nil || !record.OutlivesDaemon() || in.jobs.running(id) != nil {
			return
		}
		err = in.resume(record)
		if err == nil {
			return
		}
		e := fault.From(err)
		in.jobs.setBlocked(id, e.Fix("%s The daemon tries again within a minute.", e.Remedy))
		select {
		case <-time.After(backoff):
		case <-in.span.Done():
			return
		}
	}
}

func (in *Initiator) resume(record journal.Record) error {
	id := record.Status.ID
	// To make the folder anew could fill the disk under a mount point.
	if _, err := os.Stat(record.Spec.Output); err != nil {
		return fault.New(fault.Invalid, "the daemon cannot find the output folder %s: %v", record.Spec.Output, fault.Reason(err)).
			Fix("Mount its disk, or make it anew with `edged task resume %s --detach`.", id)
	}
	return in.Run(context.Background(), job.Request{Resume: true, ID: id, Detach: true}, func(job.Status) error { return nil })
}
