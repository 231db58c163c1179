package operator

import (
	"iter"

	"github.com/edged/edged/internal/sql/vector"
)

// Question asks for a General node's result at some instants.
type Question struct {
	// Instants has the value of now() for each.
	Instants []int64
	Inputs   []Spans
}

// Spans is what a relation holds at each instant of a Question.
type Spans struct {
	// Types are those of the relation's own columns.
	Types []vector.Type
	// Each yields its rows, and may be called again. They have three more columns, all BIGINT: the index of
	// the first instant that holds the row, that of the first which no longer does, and its copies.
	// It reads the query's state, so its calls must not overlap, nor outlast the question.
	Each iter.Seq2[vector.Batch, error]
}

// Answer has the result at each instant of a Question, up to the first that has none.
type Answer struct {
	// At is the instant's index, and the rows are in the result's order.
	vector.Changes
	Failure *Failure
}

// Failure is an instant that has no result.
type Failure struct {
	Instant int
	Why     string
	// Malformed says that some value could not be converted or parsed.
	Malformed bool
}
