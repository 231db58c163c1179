package tasks

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/tasks/internal/journal"
)

// gated is upper, which notes its unit and then waits for a file "go" in the node's folder.
var gated = oneSlot + shell("upper", `echo "$EDGED_UNIT" >> ran; touch "$TMPDIR/x"; until [ -e go ]; do sleep 0.02; done; tr a-z A-Z`)

func (n *node) awaitRun() {
	n.t.Helper()
	n.await(n.name()+" runs a unit", func() bool { return len(n.ran()) > 0 })
}

func TestUnitsOfALostWorkerGoToOneThatJoinsLater(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", gated), plain("late", ""))
	spec := newJob(t, words(10), upperStage)
	status := c[0].detach(spec)
	c[1].awaitRun()
	c[1].stop()
	c[2].configure(upper)
	if s := c[0].awaitEnd(status, job.Done); runsOn(s, "late") != 10 || s.Nodes[0].Left != "stopped answering" {
		t.Errorf("got %+v", s)
	}
	words(10).after(strings.ToUpper).wantIn(t, spec.Output)
}

func TestAStragglerGetsABackupAndIsThenStopped(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("stuck", gated), plain("quick", gated))
	spec := newJob(t, words(6), upperStage)
	status := c[0].detach(spec)
	c[1].awaitRun()
	c[2].touch("go", "")
	c[0].awaitEnd(status, job.Done)
	words(6).after(strings.ToUpper).wantIn(t, spec.Output)
	c[1].awaitIdle()
}

func TestWhatAStageHadMadeIsMadeAgainIfItsHolderDies(t *testing.T) {
	second := strings.Replace(gated, "commands.upper", "commands.second", 1)
	c := startCluster(t, plain("home", idle), plain("a", shell("first", `echo "$EDGED_UNIT" >> ran; cat`)), plain("b", second), plain("c", ""))
	spec := newJob(t, words(8), job.Stage{Command: "first"}, job.Stage{Command: "second"})
	status := c[0].detach(spec)
	c[0].await("the first stage is done", func() bool { return runsOn(status(), "a") == 8 })
	c[1].stop()
	c[2].touch("go", "")
	c[3].configure(shell("first", "cat"))
	c[0].awaitEnd(status, job.Done)
	words(8).after(strings.ToUpper).wantIn(t, spec.Output)
}

func TestAnInterruptedJobFreesItsWorkersAndResumes(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", strings.Replace(gated, "[ -e go ]", `[ -e go ] || [ "$EDGED_UNIT" \< u0003 ]`, 1)))
	spec := newJob(t, words(6), upperStage)
	ctx, interrupt := context.WithCancel(t.Context())
	must(t, c[0].Run(ctx, job.Request{Spec: spec}, func(s job.Status) error {
		if s.Done == 3 {
			interrupt()
		}
		return nil
	}))
	c[1].awaitIdle()
	words(3).after(strings.ToUpper).wantIn(t, spec.Output)
	c[1].touch("ran", "")
	c[1].touch("go", "")
	if s := c[0].finish(job.Request{Resume: true}, job.Done); s.Earlier != 3 || !slices.Equal(c[1].ran(), []string{"u0003", "u0004", "u0005"}) {
		t.Errorf("got %+v after the runs %q", s, c[1].ran())
	}
	words(6).after(strings.ToUpper).wantIn(t, spec.Output)
}

func TestADeathBetweenAnyTwoStepsOfACommitLosesNothing(t *testing.T) {
	home := startCluster(t, plain("home", gated))[0]
	home.touch("go", "")
	spec, err := newJob(t, words(3), upperStage).Resolve()
	must(t, err)
	must(t, home.jobs.journal.Save(journal.Record{Spec: spec, Status: job.Status{ID: "dead", State: job.Running, Units: 3}}))
	// The first has its name, the second is only in the journal, and the third is half written.
	tree{"u0000.out": "WORD 0\n", ".edged-dead/t1": "WORD 1\n", ".edged-dead/t2": "WO"}.write(t, spec.Output)
	must(t, home.jobs.journal.Append("dead", journal.Entry{Kind: journal.Made, Detail: "t0", Name: "u0000.out"}, journal.Entry{Kind: journal.Made, Detail: "t1", Name: "u0001.out"}))
	if s := home.Jobs().Jobs[0]; s.State != job.Interrupted || s.Done != 2 {
		t.Errorf("listed as %+v", s)
	}
	home.finish(job.Request{Resume: true}, job.Done)
	words(3).after(strings.ToUpper).wantIn(t, spec.Output)
	if !slices.Equal(home.ran(), []string{"u0002"}) {
		t.Errorf("ran %q", home.ran())
	}
}

func TestAWorkerThatIsToldToTakeNoWorkLeaves(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", gated))
	status := c[0].detach(newJob(t, words(3), upperStage))
	c[1].awaitRun()
	c[1].configure(idle)
	if s := c[0].awaitEnd(status, job.Failed); !strings.Contains(s.Problem.Cause, "a takes no more work") {
		t.Errorf("got %v", s.Problem)
	}
	c[1].awaitIdle()
}

func TestJobsShareANodesSlots(t *testing.T) {
	c := startCluster(t, plain("long", idle), plain("short", idle), plain("a", oneSlot+shell("upper", "sleep 0.02; tr a-z A-Z")))
	long := c[0].detach(newJob(t, words(3000), upperStage))
	c[0].await("the long job runs", func() bool { return long().Done > 0 })
	c[1].do(newJob(t, words(20), upperStage))
	if s := long(); s.State != job.Running {
		t.Errorf("the short job waited for the long one: %+v", s)
	}
}

func TestAWorkerTakesOnAStageThatHasLostItsOwn(t *testing.T) {
	second := strings.Replace(gated, "commands.upper", "commands.second", 1)
	c := startCluster(t, plain("home", idle), plain("a", shell("first", "cat")), plain("b", second))
	spec := newJob(t, words(4), job.Stage{Command: "first"}, job.Stage{Command: "second"})
	status := c[0].detach(spec)
	c[2].awaitRun()
	c[2].stop()
	c[1].configure(shell("first", "cat") + shell("second", "tr a-z A-Z"))
	c[0].awaitEnd(status, job.Done)
	words(4).after(strings.ToUpper).wantIn(t, spec.Output)
}

func TestWhatAppearedAfterADeathIsNotReplaced(t *testing.T) {
	home := startCluster(t, plain("home", upper))[0]
	spec, err := newJob(t, words(1), upperStage).Resolve()
	must(t, err)
	must(t, home.jobs.journal.Save(journal.Record{Spec: spec, Status: job.Status{ID: "dead", State: job.Running}}))
	tree{"u0000.out": "mine", ".edged-dead/t0": "WORD 0\n"}.write(t, spec.Output)
	must(t, home.jobs.journal.Append("dead", journal.Entry{Kind: journal.Made, Detail: "t0", Name: "u0000.out"}))
	_, err = home.try(t.Context(), job.Request{Resume: true})
	wantFault(t, err, fault.Failed, "u0000.out has appeared")
	_, err = home.Cancel("dead")
	must(t, err)
	tree{"u0000.out": "mine"}.wantIn(t, spec.Output)
}

func TestAnOutputAndAFolderOfOneNameFailOneUnit(t *testing.T) {
	home := startCluster(t, plain("home", upper))[0]
	if s := home.finish(job.Request{Spec: newJob(t, tree{"10": "a", "10.out/b": "b"}, upperStage)}, job.Failed); s.Done != 1 || s.Failed != 1 {
		t.Errorf("got %+v, %v", s, s.Problem)
	}
}
