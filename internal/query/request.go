package query

import (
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
	// Piece holds the rows, as text unless they were asked for in another form.
	Piece *engine.Piece
}

// Size returns the number of rows, and the bytes that hold them.
func (r *Result) Size() (rows, bytes int64) { return r.Piece.Rows, r.Piece.Data.Size() }

// Each calls f with every row, as DuckDB prints its values. A nil value is NULL.
func (r *Result) Each(f func(row []*string) error) error { return r.Piece.ReadText(f) }

// File returns an answer that was asked for as Parquet.
func (r *Result) File() io.Reader { return r.Piece.Data.Reader() }

// Close frees the rows.
func (r *Result) Close() { r.Piece.Data.Close() }

// Description has the types of a query's parameters, and its columns.
type Description struct {
	Params  []string
	Columns []catalog.Column
}
