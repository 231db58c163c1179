package stream

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/lookup"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// retryAfter is the pause before a table that was out of reach is asked for again.
const retryAfter = 500 * time.Millisecond

func (s *spec) lookupOptions(bearer exchange.Bearer, provenance exchange.Provenance) lookup.Options {
	return lookup.Options{Bearer: bearer, AllowPartial: s.AllowPartial, Zone: s.Plan.Zone, Provenance: provenance}
}

// tryTables reads all that a query does of the cluster's tables, and returns the provenance that its results will have.
func (h *home) tryTables(ctx context.Context, s *spec, bearer exchange.Bearer, provenance exchange.Provenance) (exchange.Provenance, error) {
	for _, stage := range s.Plan.Stages {
		for _, table := range stage.Tables {
			_, meta, err := h.tables.Table(ctx, table, s.lookupOptions(bearer, provenance))
			if err != nil {
				return provenance, err
			}
			provenance = provenance.Join(meta.Provenance)
		}
		for _, node := range stage.Nodes {
			if node.General == nil {
				continue
			}
			_, meta, err := h.tables.Ask(ctx, node.General, node.Types, emptyQuestion(&stage, &node), s.lookupOptions(bearer, provenance))
			if err != nil {
				return provenance, err
			}
			provenance = provenance.Join(meta.Provenance)
		}
	}
	return provenance, nil
}

// emptyQuestion asks a general operator for one instant, at which its windows hold nothing.
func emptyQuestion(stage *plan.Stage, node *plan.Node) operator.Question {
	q := operator.Question{Instants: []int64{time.Now().UnixMicro()}}
	for _, input := range node.Inputs {
		q.Inputs = append(q.Inputs, operator.Spans{Types: stage.Nodes[input].Types, Each: func(func(vector.Batch, error) bool) {}})
	}
	return q
}

func (r *runner) table(t plan.Table) (held *operator.Held, err error) {
	err = r.lookUp(func(o lookup.Options) (meta lookup.Meta, err error) {
		held, meta, err = r.tables.Table(r.ctx, t, o)
		return meta, err
	})
	return held, err
}

func (r *runner) ask(g *plan.General, types []vector.Type, q operator.Question) (answer operator.Answer, err error) {
	err = r.lookUp(func(o lookup.Options) (meta lookup.Meta, err error) {
		answer, meta, err = r.tables.Ask(r.ctx, g, types, q, o)
		return meta, err
	})
	return answer, err
}

// lookUp tries until the tables are in reach. The sources' logs hold what comes meanwhile.
func (r *runner) lookUp(try func(lookup.Options) (lookup.Meta, error)) (err error) {
	var meta lookup.Meta
	r.owner.block(func() {
		for {
			meta, err = try(r.lookupOptions(r.bearer, r.Provenance))
			if err == nil || fault.From(err).Kind != fault.Unreachable || r.ctx.Err() != nil {
				return
			}
			r.notices.once(r, "the results wait: "+fault.From(err).Cause)
			r.board.halt("waiting", fault.From(err).Cause)
			select {
			case <-time.After(retryAfter):
			case <-r.ctx.Done():
			}
		}
	})
	r.derive(meta.Provenance)
	for _, warning := range meta.Warnings {
		r.notices.once(r, warning)
	}
	if errors.Is(err, lookup.ErrRetyped) {
		return outdated{err}
	}
	return err
}
