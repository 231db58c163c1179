package tasks

import (
	"fmt"
	"slices"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/selection"
)

// A command can read whatever its node holds. So what it makes has the command's label,
// beside those of its input and its job. Each worker works that out for itself, and its
// door holds the output to it. The initiator is told, and plans for no refusal.

// labelOf returns a command's label. Its level goes by the highest that the node has had, as a table's does.
func (s *Service) labelOf(c job.Command) privacy.Label {
	return privacy.NewLabel(c.LevelAt(privacy.Level(s.mesh.Certificate().Peak())), s.name(), c.Allow)
}

// commandLabel returns that of a command as the config is now. With no such command, it is public.
func (s *Service) commandLabel(name string) privacy.Label {
	if c, ok := s.declared(name); ok {
		return s.labelOf(c)
	}
	return privacy.Label{}
}

// commandProvenance returns the provenance of what a command makes under a label.
func commandProvenance(name string, label privacy.Label) exchange.Provenance {
	if name == "" || label.Public() {
		return exchange.Provenance{}
	}
	return exchange.Provenance{Label: label, Tables: []string{"command " + name}}
}

// provenanceOf returns the provenance of a lease's output, which a reload can only have tightened since it ran.
func (w *session) provenanceOf(l *lease) exchange.Provenance {
	name := w.stages[l.Stage].Command
	return l.provenance.Join(commandProvenance(name, w.commandLabel(name)))
}

// outputProvenance returns the provenance of all that the job has made, in this run and earlier ones.
func (r *run) outputProvenance() exchange.Provenance {
	r.mu.Lock()
	defer r.mu.Unlock()
	provenance := r.provenance.Join(exchange.Provenance{Label: r.outputLabel})
	for _, stage := range r.spec.Stages {
		provenance = provenance.Join(commandProvenance(stage.Command, r.outputLabel))
	}
	return provenance
}

// raise gives the job the label of a result. It must succeed before the result is stored, or
// shown in the status: a token sees the jobs of its level, with their failures' text.
func (r *run) raise(label privacy.Label) error {
	r.mu.Lock()
	joined := r.outputLabel.Join(label)
	same := joined.Level == r.outputLabel.Level && slices.EqualFunc(joined.Allow, r.outputLabel.Allow, slices.Equal)
	r.outputLabel, r.status.Level = joined, &joined.Level
	r.mu.Unlock()
	if same {
		return nil
	}
	return r.save()
}

// deadEnd returns why a node's outputs, which have a label, could not pass through the later stages, or "".
func deadEnd(node string, label privacy.Label, stages []job.Stage, later verdicts) string {
	for i, stage := range later {
		chosen := slices.DeleteFunc(slices.Clone(stage), func(v selection.Verdict) bool { return v.Reason != "" })
		sees := func(v selection.Verdict) bool { return v.Node.Member.Name == node || label.Admits(v.Node.Member) }
		// A stage that has no node at all gives its own reasons.
		if len(chosen) > 0 && !slices.ContainsFunc(chosen, sees) {
			return fmt.Sprintf("labels its outputs %v, which no node that can run %s may see", label, stages[i].Name)
		}
	}
	return ""
}

// barred returns the verdicts on a stage for an input that has a label.
func barred(stage []selection.Verdict, label privacy.Label) []selection.Verdict {
	stage = slices.Clone(stage)
	for i, v := range stage {
		if why := label.Shortfall(v.Node.Member); why != "" && v.Reason == "" {
			stage[i].Reason = "may not see what an earlier command has made, as it " + why
		}
	}
	return stage
}
