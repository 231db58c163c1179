package tasks

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
)

// restart stops the node's service, calls meanwhile, and starts another in its folder.
func (n *node) restart(config string, meanwhile func()) {
	n.Close()
	meanwhile()
	var err error
	n.Service, err = Start(n.mesh, n.gossip, exchange.NewDoor(n.mesh, n.audit), n.dir)
	must(n.t, err)
	n.configure(config)
}

func TestADetachedJobGoesOnWhenTheDaemonStarts(t *testing.T) {
	home := startCluster(t, plain("home", picky))[0]
	spec := newJob(t, tree{"kept": "one", "replaced": "one"}, pickyStage)
	spec.Follow = true
	status := home.detach(spec)
	home.await("both are done", func() bool { return status().Done == 2 })

	// One that has a client ends with it, and one that was cancelled stays so.
	attached := newJob(t, nil, pickyStage)
	attached.Follow = true
	ctx, interrupt := context.WithCancel(t.Context())
	must(t, home.Run(ctx, job.Request{Spec: attached}, func(job.Status) error { interrupt(); return nil }))
	_, err := home.Cancel(home.detach(attached)().ID)
	must(t, err)

	home.restart(picky, func() {
		tree{"replaced": "two", "new": "three"}.write(t, spec.Input)
		home.touch("ran", "")
	})
	home.await("all are done", func() bool { return status().Done == 3 })
	home.awaitOutput(spec, "replaced.out", "two\n")
	var states []job.State
	for _, s := range home.Jobs().Jobs {
		states = append(states, s.State)
	}
	if len(home.ran()) != 2 || !slices.Equal(slices.Sorted(slices.Values(states)), []job.State{job.Cancelled, job.Interrupted, job.Running}) {
		t.Errorf("ran %q, and the jobs are %q", home.ran(), states)
	}
}

func TestADetachedJobSaysWhatItWaitsFor(t *testing.T) {
	testenv.Long(t)
	c := startCluster(t, plain("home", idle), plain("a", gated))
	home, spec := c[0], newJob(t, words(3), upperStage)
	status := home.detach(spec)
	c[1].awaitRun()
	home.restart(idle, func() {
		must(t, os.Rename(spec.Output, spec.Output+".unmounted"))
		c[1].configure("")
	})
	awaitProblem := func(text string) {
		home.await(text, func() bool { s := status(); return s.Problem != nil && strings.Contains(s.Problem.Cause, text) })
	}
	awaitProblem("cannot find the output folder")
	must(t, os.Rename(spec.Output+".unmounted", spec.Output))
	awaitProblem("a has no command upper")
	c[1].configure(upper)
	home.await("the job is done", func() bool { return status().State == job.Done })
	words(3).after(strings.ToUpper).wantIn(t, spec.Output)
}
