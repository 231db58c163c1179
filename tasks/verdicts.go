package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
	"github.com/edged/edged/tasks/internal/jobwire"
)

// verdicts has, for each stage, one for every node, the best first.
type verdicts [][]selection.Verdict

func isChosen(v selection.Verdict) bool { return v.Reason == "" }

// judge takes each node's level and tags from its certificate, and not from its bid.
func judge(d demand, snap discovery.Snapshot, bids map[string]jobwire.Bid) verdicts {
	v := make(verdicts, len(d.stages))
	// From the last stage, since a node is of no use if its outputs can go no further.
	for i, stage := range slices.Backward(d.stages) {
		var nodes []selection.Node
		for _, peer := range snap.Nodes {
			name := peer.Member.Name
			bid, answered := bids[name]
			link := snap.Link(snap.Self, name)
			node := bid.Node(peer.Member)
			node.Local, node.RTT, node.Rate = name == snap.Self, link.RTT, link.Rate
			switch {
			case peer.Problem != "":
				node.Lacks = "cannot be used: " + peer.Problem
			case !peer.Alive:
				node.Lacks = "is down"
			case !answered:
				node.Lacks = "did not answer the call for bids"
			case bid.Declines[i] != "":
				node.Lacks = jobwire.Clip(bid.Declines[i])
			default:
				node.Lacks = jobwire.Clip(deadEnd(name, bid.Labels[i], d.stages[i+1:], v[i+1:]))
			}
			nodes = append(nodes, node)
		}
		requirements := jobwire.NeedOf(stage).Requirements(d.label)
		requirements.UnitBytes = d.unitBytes
		v[i] = selection.Select(requirements, nodes)
	}
	return v
}

// deadEnd returns why a node's outputs, which have a label, could not pass through the later stages, or "".
func deadEnd(node string, label privacy.Label, stages []job.Stage, later verdicts) string {
	takesThem := func(v selection.Verdict) bool {
		return isChosen(v) && (v.Node.Member.Name == node || label.Admits(v.Node.Member))
	}
	for i, stage := range later {
		// A stage that has no node at all gives its own reasons.
		if slices.ContainsFunc(stage, isChosen) && !slices.ContainsFunc(stage, takesThem) {
			return fmt.Sprintf("labels its outputs %v, which no node that can run %s may see", label, stages[i].Name)
		}
	}
	return ""
}

// unmet returns the first stage for which no node is chosen, or -1.
func (v verdicts) unmet() int {
	return slices.IndexFunc(v, func(stage []selection.Verdict) bool { return !slices.ContainsFunc(stage, isChosen) })
}

// stagesOf returns for each stage whether a node is chosen for it, or nil if it is for none.
func (v verdicts) stagesOf(name string) []bool {
	stages := make([]bool, len(v))
	for i, stage := range v {
		stages[i] = slices.ContainsFunc(stage, func(one selection.Verdict) bool { return one.Node.Member.Name == name && isChosen(one) })
	}
	if !slices.Contains(stages, true) {
		return nil
	}
	return stages
}

// forInput returns the verdicts on a stage for an input that has a label.
func (v verdicts) forInput(stage int, label privacy.Label) []selection.Verdict {
	nodes := slices.Clone(v[stage])
	for i, one := range nodes {
		if why := label.Shortfall(one.Node.Member); why != "" && isChosen(one) {
			nodes[i].Reason = "may not see what an earlier command has made, as it " + why
		}
	}
	return nodes
}

// choices returns the verdicts as a forecast shows them.
func (v verdicts) choices(stages []job.Stage) (choices []job.Choice) {
	for i, stage := range v {
		for _, one := range stage {
			n := one.Node
			choices = append(choices, job.Choice{
				Stage: stages[i].Name, Node: n.Member.Name, Local: n.Local, Reason: one.Reason, Gain: one.Gain,
				Slots: n.Slots, Speed: n.Speed, Load: n.Load, Temperature: n.Temperature, RTT: n.RTT,
			})
		}
	}
	return choices
}

// errNoWorker is the error for a stage that no node can run. A node that has quit the job has that as its reason.
func errNoWorker(stage job.Stage, nodes []selection.Verdict, quit map[string]string) *fault.Error {
	var reasons []string
	for _, v := range nodes {
		name := v.Node.Member.Name
		reasons = append(reasons, fmt.Sprintf("\n  %s %s", name, cmp.Or(quit[name], v.Reason, "keeps dropping out")))
	}
	e := fault.New(fault.Unreachable, "no node can run %s:%s", stage.Name, strings.Join(reasons, ";"))
	if stage.Command == "" {
		return e.Fix("Bring a suitable node up, or ask for less.")
	}
	return e.Fix("Mend one of those. A node needs a slot, the right to see the job, and [commands.%s] in its edged.toml.", stage.Command)
}

// errCannotStart is [errNoWorker] for a new job. Its label can still be changed, so the remedy says how if that shuts a node out.
func errCannotStart(stage job.Stage, nodes []selection.Verdict, label privacy.Label) *fault.Error {
	var below, unlisted bool
	for _, v := range nodes {
		_, excluded := label.Excluding(v.Node.Member)
		below, unlisted = below || v.Node.Member.Level < label.Level, unlisted || excluded
	}
	e := errNoWorker(stage, nodes, nil)
	if below {
		e = e.Fix("%s\nA job has this member's level by default. If a node below level %d may see its data, pass a lower --level.", e.Remedy, label.Level)
	}
	if unlisted {
		e = e.Fix("%s\nIf a node that is not on the job's allow list may see its data, add it with --allow.", e.Remedy)
	}
	return e
}
