package tasks

import (
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/jobwire"
)

func TestAWorkerAtItsLimitOfJobsTakesNoOther(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", upper))
	home, a := c[0], c[1]
	const full = "is already working on 64 jobs"
	// Each is assigned with no bid, as when many initiators have been answered at once.
	assign := func(from *node, conn jobwire.Conn) jobwire.Report {
		t.Cleanup(conn.Abort)
		pass := from.door.Issue()
		must(t, jobwire.Send(conn, from.door, pass, exchange.Parcel[jobwire.Assignment]{Message: jobwire.Assignment{Ticket: pass.Ticket()}}, nil))
		answer, _, err := jobwire.Receive[jobwire.Report](conn)
		must(t, err)
		return answer.Message
	}
	assignFromHome := func() (jobwire.Conn, jobwire.Report) {
		stream, err := home.mesh.Open(t.Context(), "a", jobwire.JobProtocol)
		must(t, err)
		conn := jobwire.Conn{Stream: stream}
		return conn, assign(home, conn)
	}
	// The node's own jobs need no heartbeats.
	for range jobwire.MaxJobs - 1 {
		near, far := jobwire.Pipe()
		go a.worker.Serve(far, a.mesh.Self())
		assign(a, near)
	}
	last, answer := assignFromHome()
	if answer.Quit != "" {
		t.Fatalf("the last job is told %q", answer.Quit)
	}
	if _, answer := assignFromHome(); answer.Quit != full {
		t.Errorf("one more is told %+v", answer)
	}
	_, err := home.try(t.Context(), job.Request{Spec: newJob(t, words(1), upperStage)})
	wantFault(t, err, fault.Unreachable, full)

	last.Abort()
	a.await("it has room", func() bool { return a.Working() < jobwire.MaxJobs })
	home.do(newJob(t, words(1), upperStage))
}
