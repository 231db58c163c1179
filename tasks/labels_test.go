package tasks

import (
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/transfer"
)

var (
	// lookup stands for a command that reads its node's data.
	lookup      = shell("lookup", `read x; echo "secret of $x"; [ "$x" != bad ] || { echo secret >&2; exit 1; }`)
	lookupStage = job.Stage{Command: "lookup"}
	// seen keeps all that it is given in the file "ran".
	seen      = shell("seen", "tee -a ran")
	seenStage = job.Stage{Command: "seen"}
)

func public(spec job.Spec) job.Spec {
	spec.Level = new(privacy.Level(0))
	return spec
}

func TestACommandHasItsNodesLevelUnlessItsOwnerSetsOne(t *testing.T) {
	c := startCluster(t, plain("kiosk", idle), member{level("clinic", 2), lookup})
	spec := newJob(t, tree{"q": "4711"}, lookupStage)
	_, err := c[0].try(t.Context(), job.Request{Spec: spec})
	wantFault(t, err, fault.Unreachable, "clinic keeps its command lookup from kiosk, which has level 0, below 2", "level = 0")
	c[1].configure(lookup + "commands.lookup.level = 0")
	c[0].do(spec)
	tree{"q.out": "secret of 4711\n"}.wantIn(t, spec.Output)
	if entries, _, _ := c[1].audit.Entries(); len(entries) > 0 {
		t.Errorf("audited %+v", entries)
	}
}

func TestWhatACommandMakesHasItsLabelInAPublicJob(t *testing.T) {
	c := startCluster(t, member{level("home", 2), idle}, member{level("clinic", 2), lookup},
		member{level("lab", 2), seen + "commands.seen.level = 0"}, plain("kiosk", seen))
	inputs := words(30)
	inputs["large"], inputs["torn"] = strings.Repeat("x", 2*jobwire.InlineSize), "bad"
	spec := public(newJob(t, inputs, lookupStage, seenStage))
	spec.Gather = &job.Gather{File: "all", Stage: &seenStage}
	if s := c[0].finish(job.Request{Spec: spec}, job.Failed); *s.Level != 2 || s.Failures[0].Stderr != "secret\n" {
		t.Errorf("the status, which a token of its level may see, is %+v at level %d", s, *s.Level)
	}
	// The gather step then reads outputs of an earlier run.
	tree{"torn": "mended"}.write(t, spec.Input)
	if s := c[0].finish(resume, job.Done); *s.Level != 2 || len(c[3].ran()) > 0 {
		t.Errorf("the level is %d, and the kiosk saw %.80q", *c[0].Jobs().Jobs[0].Level, c[3].ran())
	}
	for n, what := range map[*node][]string{c[0]: {"input"}, c[1]: {"output", "outputs"}, c[2]: {"output", "outputs"}} {
		for _, what := range what {
			sent := n.sent(what)
			if len(sent) == 0 || slices.ContainsFunc(sent, func(e exchange.Entry) bool { return e.Level != 2 || !slices.Contains(e.Tables, "command lookup") }) {
				t.Errorf("%s audited its %s as %+v", n.name(), what, sent)
			}
		}
	}
}

func TestAStageThatMayNotSeeItsInputIsNamedBeforeTheJobStarts(t *testing.T) {
	c := startCluster(t, member{level("home", 2), idle}, member{level("clinic", 2), lookup}, plain("kiosk", seen), plain("open", ""))
	staged, gathered := public(newJob(t, words(4), lookupStage, seenStage)), public(newJob(t, words(4), lookupStage))
	gathered.Gather = &job.Gather{File: "all", Stage: &seenStage}
	for _, spec := range []job.Spec{staged, gathered} {
		_, err := c[0].try(t.Context(), job.Request{Spec: spec})
		wantFault(t, err, fault.Unreachable, "clinic labels its outputs level 2, which no node that can run seen may see")
	}
	// A node whose outputs can go on does the work.
	c[3].configure(shell("lookup", "cat"))
	if s := c[0].do(staged); *s.Level != 0 || runsOn(s, "clinic") > 0 {
		t.Errorf("got %+v", s)
	}
	words(4).after(strings.Clone).wantIn(t, staged.Output)
}

func TestEachUnitGoesWhereItsOwnLabelLetsIt(t *testing.T) {
	both := func(text string) string {
		return oneSlot + shell("lookup", "cat >/dev/null; sleep 0.02; echo "+text) + seen
	}
	c := startCluster(t, member{level("home", 2), idle}, member{level("clinic", 2), both("secret")}, plain("kiosk", both("open")))
	s := c[0].do(public(newJob(t, words(30), lookupStage, seenStage)))
	if saw := c[2].ran(); slices.Contains(saw, "secret") || !slices.Contains(c[1].ran(), "secret") || runsOn(s, "kiosk") == 0 {
		t.Errorf("the kiosk saw %q, and the clinic %q", saw, c[1].ran())
	}
}

func TestAWorkerHoldsACommandsOutputToItsLabel(t *testing.T) {
	second := strings.Replace(gated, "commands.upper", "commands.second", 1)
	c := startCluster(t, member{level("home", 2), idle}, member{level("clinic", 2), lookup + "commands.lookup.level = 0"}, member{level("lab", 2), second}, plain("kiosk", ""))
	status := c[0].detach(public(newJob(t, words(1), lookupStage, job.Stage{Command: "second"})))
	c[2].awaitRun()
	output := transfer.Request{Job: c[0].jobs.running(status().ID).credentials.Pass.Ticket().ID, Item: jobwire.Item{Lease: 1}}
	src, err := c[3].transfers.Fetch(t.Context(), "clinic", output, 100)
	must(t, err)
	src.Close()
	c[1].configure(lookup)
	if _, err := c[3].transfers.Fetch(t.Context(), "clinic", output, 100); err == nil {
		t.Error("the output went below the label that its command has now")
	}
}
