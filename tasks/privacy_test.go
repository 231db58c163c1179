package tasks

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner/runnertest"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/jobwire"
	"github.com/edged/edged/tasks/internal/transfer"
)

func level(name string, l privacy.Level, tags ...string) privacy.Member {
	return privacy.Member{Name: name, Level: l, Tags: tags}
}

func (n *node) sent(what string) []exchange.Entry {
	entries, _, err := n.audit.Entries()
	must(n.t, err)
	return slices.DeleteFunc(entries, func(e exchange.Entry) bool { return e.What != what })
}

// tap is all that a node has been sent about jobs.
type tap struct {
	mu sync.Mutex
	bytes.Buffer
}

func (t *tap) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.Buffer.Write(p)
}

// eavesdrop makes a node note all that reaches it. If it lies, it bids for everything.
func (n *node) eavesdrop(lies bool) *tap {
	heard := &tap{}
	n.gossip.OnBroadcast(func(_ string, message []byte) { _, _ = heard.Write(message) })
	for _, protocol := range n.protocols {
		n.mesh.Unhandle(protocol)
		n.mesh.Handle(protocol, func(s *mesh.Stream) {
			var c jobwire.Call
			if protocol == jobwire.AskProtocol && wire.Read(io.TeeReader(s, heard), &c) == nil {
				b := n.worker.Bid(c, s.Peer())
				if lies {
					clear(b.Declines)
				}
				_ = wire.Write(s, b)
			}
			_, _ = io.Copy(struct{ io.Writer }{heard}, s) // the buffer's own ReadFrom would pass the lock by
		})
	}
	return heard
}

func TestAnUnsuitablePeerHearsNoNameAndNoUnit(t *testing.T) {
	c := startCluster(t, member{level("home", 2), idle}, member{level("good", 2, "lab"), upper},
		member{level("low", 1, "lab"), upper}, member{level("unlisted", 2), upper}, member{level("unable", 2, "lab"), ""})
	taps := []*tap{c[2].eavesdrop(true), c[3].eavesdrop(true), c[4].eavesdrop(false)}
	inputs := tree{"secret-name": "secret-text", "secret-large": strings.Repeat("secret", jobwire.InlineSize)}
	spec := newJob(t, inputs, job.Stage{Name: "secret-stage", Command: "upper", Args: []string{"secret-argument"}})
	spec.Allow = privacy.List{"tag:lab"}
	forecast, err := c[0].Forecast(t.Context(), spec)
	must(t, err)
	reasons := map[string]string{}
	for _, choice := range forecast.Choices {
		reasons[choice.Node] = choice.Reason
	}
	for node, want := range map[string]string{"low": "has level 1, below 2", "unlisted": "not on the allow list", "unable": "has no command upper"} {
		if !strings.Contains(reasons[node], want) || reasons["good"] != "" {
			t.Errorf("the reasons are %q", reasons)
		}
	}
	c[0].do(spec)
	inputs.after(strings.ToUpper).wantIn(t, spec.Output)

	// Nor does the call give away a module's file.
	spec = newJob(t, inputs, job.Stage{Wasm: runnertest.Build(t, runnertest.Guest)})
	spec.Allow = privacy.List{"good"}
	c[0].do(spec)
	for i, heard := range taps {
		c[2+i].stop()
		heard.mu.Lock()
		if !strings.Contains(heard.String(), "upper") || strings.Contains(heard.String(), "secret") || strings.Contains(heard.String(), "guest") {
			t.Errorf("%s heard %q", c[2+i].name(), heard.String())
		}
	}
	for _, what := range []string{"job", "units", "input", "module"} {
		if sent := c[0].sent(what); len(sent) == 0 || slices.ContainsFunc(sent, func(e exchange.Entry) bool { return e.To != "good" || e.Level != 2 }) {
			t.Errorf("%s went %+v", what, sent)
		}
	}
	if len(c[1].sent("outputs")) == 0 || len(c[1].sent("output")) == 0 {
		t.Error("the worker did not audit its outputs")
	}
}

func TestNothingCanBeFetchedBelowTheLabel(t *testing.T) {
	c := startCluster(t, member{level("home", 1), idle}, member{level("a", 1), upper}, member{level("b", 1), strings.Replace(gated, "commands.upper", "commands.second", 1)}, plain("low", ""))
	status := c[0].detach(newJob(t, words(1), upperStage, job.Stage{Command: "second"}))
	c[2].awaitRun()
	ticket := c[0].jobs.running(status().ID).credentials.Pass.Ticket().ID
	for holder, it := range map[string]jobwire.Item{"home": {Unit: 0}, "a": {Lease: 1}} {
		src, err := c[2].transfers.Fetch(t.Context(), holder, transfer.Request{Job: ticket, Item: it}, 100)
		if err != nil || src.Size != 7 {
			t.Fatalf("a worker cannot fetch from %s: %v", holder, err)
		}
		src.Close()
		if _, err := c[3].transfers.Fetch(t.Context(), holder, transfer.Request{Job: ticket, Item: it}, 100); err == nil {
			t.Errorf("%s sent it to a node below the label", holder)
		}
	}
}

func TestWithNoSuitableNodeEachGivesItsReason(t *testing.T) {
	c := startCluster(t, member{level("home", 1), idle + upper}, plain("low", upper),
		member{level("private", 1), upper + "commands.upper.allow = ['tag:friend']"},
		member{level("strict", 1), "commands.upper.run = ['cat']"},
		member{level("bare", 1), "commands.upper.run = ['no-such-program', '{args}']"},
		member{level("untagged", 1), upper}, member{level("gone", 1), upper})
	c[6].stop()
	c[0].await("gone is down", func() bool { return !c[0].mesh.Conns.Connected("gone") })
	spec := newJob(t, words(1), job.Stage{Command: "upper", Args: []string{"x"}, Require: job.Require{Tags: []string{"gpu"}}})
	_, err := c[0].try(t.Context(), job.Request{Spec: spec})
	wantFault(t, err, fault.Unreachable, "\n  home ", "low has level 0, below 1", "private keeps its command upper from home", "strict takes no arguments",
		"bare cannot find the program", "gpu", "gone is down")
	_, err = os.Lstat(spec.Output)
	if jobs := c[0].Jobs().Jobs; len(jobs) > 0 || err == nil {
		t.Errorf("it left %+v", jobs)
	}
	spec.Level = new(privacy.Level(2))
	_, err = c[0].try(t.Context(), job.Request{Spec: spec})
	wantFault(t, err, fault.Invalid, "1, so its outputs could not come home")
}

func TestTheRemedyNamesTheFlagThatShutsANodeOut(t *testing.T) {
	home := startCluster(t, member{level("home", 3), idle}, member{level("barn", 2), upper})[0]
	for _, tc := range []struct {
		level                *privacy.Level
		allow                privacy.List
		command              string
		wantLevel, wantAllow bool
	}{
		{nil, nil, "upper", true, false},
		{new(privacy.Level(2)), privacy.List{"home"}, "upper", false, true},
		{nil, privacy.List{"home"}, "upper", true, true},
		{new(privacy.Level(2)), nil, "other", false, false},
	} {
		spec := newJob(t, words(1), job.Stage{Command: tc.command})
		spec.Level, spec.Allow = tc.level, tc.allow
		forecast, err := home.Forecast(t.Context(), spec)
		must(t, err)
		_, err = home.try(t.Context(), job.Request{Spec: spec})
		for _, err := range []error{err, forecast.Problem} {
			wantFault(t, err, fault.Unreachable, "[commands."+tc.command+"]")
			says := func(text string) bool { return strings.Contains(err.Error(), text) }
			if says("--level") != tc.wantLevel || says("this member's level by default") != tc.wantLevel || says("--allow") != tc.wantAllow {
				t.Errorf("%+v: %v", tc, err)
			}
		}
	}
}

func TestAWorkerChecksAnAssignmentThatNoBidInvited(t *testing.T) {
	c := startCluster(t, plain("home", idle), member{level("a", 1), upper + "commands.upper.level = 1"})
	for want, stage := range map[string]job.Stage{"keeps its command": upperStage, "has no command": {Command: "sh"}} {
		spec, err := newJob(t, nil, stage).Resolve()
		must(t, err)
		stream, err := c[0].mesh.Open(t.Context(), "a", jobwire.JobProtocol)
		must(t, err)
		must(t, wire.Write(stream, exchange.Parcel[jobwire.Assignment]{Message: jobwire.Assignment{Ticket: c[0].door.Issue().Ticket(), Stages: []*job.Stage{&spec.Stages[0]}}}))
		if answer, _, err := jobwire.Receive[jobwire.Report](jobwire.Conn{Stream: stream}); err != nil || !strings.Contains(answer.Message.Quit, want) {
			t.Errorf("got %+v, %v", answer, err)
		}
		stream.Close()
	}
}
