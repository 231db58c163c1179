// Package direct moves [vector.Batch]es in and out of DuckDB through its C interface. The
// driver's rows cost 100 ns a value, and a statement 400 µs to run; here a value costs a few
// nanoseconds, and a [Statement] that stays open takes a few rows in a few microseconds.
//
// Rows go in through a table function, which a query calls by the text that [Offer] returns.
// They come out through [Conn.Read], or through a scalar function that a Statement calls.
// All its SQL is trusted, and its errors are DuckDB's own.
package direct

import (
	"errors"
	"iter"

	"github.com/edged/edged/internal/sql/vector"
)

// ErrBatch is the caller's mistake of giving a statement a batch that does not have its types.
var ErrBatch = errors.New("a program was given the wrong rows")

// InputFailure starts the message of a query whose offered rows could not be read, after DuckDB's name for the kind of error.
const InputFailure = "cannot read the rows of an input: "

// Rows yields batches. Each need last only until the next is asked for.
type Rows = iter.Seq2[vector.Batch, error]

// Result is what a program gives for some rows. Its parts grow as [Statement.Run] adds to them.
type Result struct {
	// Columns has a vector for each expression.
	Columns []vector.Vector
	// Failed is nil, or lists for each expression the rows on which it has failed.
	Failed [][]int32
	// used is nil until there is a text, and then has the bytes of text that each expression has given.
	used []int64
	// MostText is the most of those. An expression fails on a row whose value would pass it.
	MostText int64
}

// Fail adds a NULL to an expression's vector, as its failure on the next row.
func (r *Result) Fail(expr int) {
	r.markFailed(expr, r.Columns[expr].Len())
	r.Columns[expr].Append(vector.Value{Null: true})
}

func (r *Result) markFailed(expr, row int) {
	if r.Failed == nil {
		r.Failed = make([][]int32, len(r.Columns))
	}
	r.Failed[expr] = append(r.Failed[expr], int32(row))
}
