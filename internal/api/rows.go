package api

import (
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/query"
)

// Head comes before an answer's rows.
type Head struct {
	Columns []Column `json:"columns"`
	// Warnings must be shown beside the rows.
	Warnings []string `json:"warnings,omitempty"`
	// Count is the number of rows to come, except for a continuous query.
	Count int64 `json:"count"`
	// Plan is set if it was asked for.
	Plan *Plan `json:"plan,omitempty"`
}

// Rendered returns the columns as they are printed.
func (h Head) Rendered() []render.Column {
	columns := make([]render.Column, len(h.Columns))
	for i, c := range h.Columns {
		columns[i] = render.Column{Name: c.Name, Kind: render.KindOf(c.Type)}
	}
	return columns
}

// Rows receives an answer. An error from either method ends the query.
type Rows interface {
	Head(head Head) error
	// Row has each value as DuckDB prints it, and nil for NULL.
	Row(row []*string) error
}

// ProgressRows is [Rows] that can be told of a long query's progress. No call overlaps another, or follows the head.
type ProgressRows interface {
	Rows
	Progress(now query.Progress)
}

// trackProgress tells out of a query's progress until stop is called, if that is wanted. A token's
// bearer is told none, since the counts are data and would leave the cluster with no record.
func trackProgress(asked *query.Request, req QueryRequest, out Rows) (stop func()) {
	receiver, ok := out.(ProgressRows)
	if !ok || !req.Progress || !asked.Bearer.IsOwner() {
		return func() {}
	}
	asked.Tracker = new(query.Tracker)
	return asked.Tracker.Every(receiver.Progress)
}
