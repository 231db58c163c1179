package query

import (
	"context"
	"io"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
)

// Request is a query as a user asks it.
type Request struct {
	SQL string
	// Params are the values of $1, $2 and so on.
	Params []sqlparam.Param `msgpack:",omitempty"`
	// Zone, if set, is the time zone in place of the coordinator's.
	Zone string `msgpack:",omitempty"`
	// AllowPartial accepts an answer that lacks unreachable shards.
	AllowPartial bool
	// Without names rules of the planner to switch off. No answer depends on them.
	Without []string
	// As, for Explain alone, names the member for whom to plan.
	As string `msgpack:",omitempty"`
	// Parquet asks for the answer as a file, and WithPlan for its measured plan too.
	Parquet  bool `msgpack:",omitempty"`
	WithPlan bool `msgpack:",omitempty"`
	// Bearer asks in the requester's name. It travels in the signed tickets.
	Bearer exchange.Bearer `msgpack:"-"`
	// Tracker, if set, is kept told of the query's progress.
	Tracker *Tracker `msgpack:"-"`
}

// Result is a whole answer. The caller must close it.
type Result struct {
	Columns []catalog.Column
	// Warnings are sentences that the user must see beside the rows.
	Warnings []string
	// Plan is set if it was asked for.
	Plan *Explanation
	// Pass is that under which it was made, and Provenance that of the rows and the plan.
	Pass       exchange.Pass
	Provenance exchange.Provenance
	rows       *engine.Piece
}

// Size returns the number of rows, and the bytes that hold them.
func (r *Result) Size() (rows, bytes int64) { return r.rows.Rows, r.rows.Data.Size() }

// Each calls f with every row, as DuckDB prints its values. A nil value is NULL.
func (r *Result) Each(f func(row []*string) error) error { return r.rows.ReadText(f) }

// File returns an answer that was asked for as Parquet.
func (r *Result) File() io.Reader { return r.rows.Data.Reader() }

// Close frees the rows.
func (r *Result) Close() { r.rows.Data.Close() }

// Query answers a query in full, or not at all.
func (s *Service) Query(ctx context.Context, req Request) (*Result, error) {
	st := &statement{Request: req}
	result, _, err := s.result(ctx, st)
	return result, s.withProvenance(st, err)
}

// result also returns the last plan, if there was one.
func (s *Service) result(ctx context.Context, st *statement) (*Result, *plan, error) {
	p, out, err := s.attempt(ctx, st, true)
	if err != nil {
		return nil, p, err
	}
	r := &Result{Columns: p.columns, Warnings: p.warnings, Pass: p.pass, Provenance: out.provenance, rows: out.rows}
	if st.WithPlan {
		r.Plan, r.Provenance = s.explanation(p, out), p.provenanceWith(out)
	}
	return r, p, nil
}
