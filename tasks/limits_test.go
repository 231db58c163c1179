package tasks

import (
	"fmt"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
)

func TestAWorkerAtItsLimitOfJobsTakesNoOther(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", upper))
	home, a := c[0], c[1]
	const full = "is already working on 64 jobs"
	// Each is hired with no bid, as when many initiators have been answered at once.
	hireOne := func() (conduit, news) {
		stream, err := home.mesh.Open(t.Context(), "a", jobProtocol)
		must(t, err)
		to, pass := conduit{stream: stream}, home.door.Issue()
		t.Cleanup(to.abandon)
		must(t, put(to, home.door, pass, exchange.Parcel[hire]{Message: hire{Ticket: pass.Ticket()}}, nil))
		answer, _, err := take[news](to)
		must(t, err)
		return to, answer.Message
	}
	a.mu.Lock()
	for i := range maxSessions - 1 {
		a.sessions[fmt.Sprint(i)] = &session{}
	}
	a.mu.Unlock()
	last, answer := hireOne()
	if answer.Quit != "" {
		t.Fatalf("the last job is told %q", answer.Quit)
	}
	if _, answer := hireOne(); answer.Quit != full {
		t.Errorf("one more is told %+v", answer)
	}
	_, err := home.try(t.Context(), job.Request{Spec: newJob(t, words(1), upperStage)})
	wantFault(t, err, fault.Unreachable, full)

	last.abandon()
	a.await("it has room", func() bool { return a.Working() < maxSessions })
	home.do(newJob(t, words(1), upperStage))
}
