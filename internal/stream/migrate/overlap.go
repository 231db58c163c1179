package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Overlap is the results that a query's stream has from past its checkpoint, as it does after a crash. It is stored.
type Overlap struct {
	// It has all those before the instant At, and the first Rows of that one.
	At, Rows int64
	// Order is the ORDER BY over the columns c1, c2… by which those were first, or "" if it was the query's own.
	Order string `msgpack:",omitempty"`
}

// Overlap returns what the query's stream has, given the tag that it holds of the query. It is nil if the checkpoint is not behind.
func (o *Old) Overlap(ctx context.Context, e *engine.Engine, written ingest.Tag) (*Overlap, error) {
	if written.Rows == 0 || written.At < o.Done {
		return nil, nil
	}
	overlap := &Overlap{At: written.At, Rows: written.Rows}
	// Sessions that end together came in the order of their keys, as they do now.
	if o.Query.Sources[0].Window.Kind == plan.Session {
		return overlap, nil
	}
	return overlap, e.WithStubs(ctx, nil, func(duck engine.Stubs) error {
		one := duck.Reparse(o.Query.One)
		if len(one.Items("from_table", "column_name_alias")) == 0 || one.Get("from_table").Alias() != "result" {
			return nil
		}
		text, err := duck.Print(sqltree.Select(nil, sqltree.Int(1)).With("modifiers", one.Get("modifiers")))
		if err == nil {
			overlap.Order = strings.TrimPrefix(text[0], "SELECT 1 ")
		}
		return err
	})
}

// Trim returns those of a step's results that the stream does not have, and counts the others off.
func (v *Overlap) Trim(ctx context.Context, e *engine.Engine, columns []catalog.Column, results []plan.Result) ([]plan.Result, error) {
	var last, later []plan.Result
	for _, r := range results {
		switch {
		case r.At > v.At || r.Group != nil && r.Group.Revision > 0:
			later = append(later, r)
		case r.At == v.At:
			last = append(last, r)
		}
	}
	written := min(v.Rows, int64(len(last)))
	v.Rows -= written
	if written == 0 || written == int64(len(last)) {
		return append(last[written:], later...), nil
	}
	order, err := v.order(ctx, e, columns, last)
	if err != nil {
		return nil, err
	}
	var rest []plan.Result
	for _, i := range slices.Sorted(slices.Values(order[written:])) {
		rest = append(rest, last[i])
	}
	return append(rest, later...), nil
}

// order returns the indexes of one instant's results, as version 1 sorted them.
func (v *Overlap) order(ctx context.Context, e *engine.Engine, columns []catalog.Column, results []plan.Result) (order []int64, err error) {
	b := vector.Batch{Columns: []vector.Vector{{Type: vector.Bigint}}, Rows: len(results)}
	for i := range results {
		b.Columns[0].Ints = append(b.Columns[0].Ints, int64(i))
	}
	if v.Order == "" {
		return b.Columns[0].Ints, nil
	}
	shown, list := []catalog.Column{{Name: "place", Type: vector.Bigint.Name}}, []string{"place"}
	for i, c := range columns {
		texts := vector.Vector{Type: vector.Varchar}
		for _, r := range results {
			if r.Row[i] == nil {
				texts.Append(vector.Value{Null: true})
			} else {
				texts.Append(vector.Value{Text: *r.Row[i]})
			}
		}
		b.Columns, shown = append(b.Columns, texts), append(shown, catalog.Column{Name: fmt.Sprint("text", i), Type: vector.Varchar.Name})
		list = append(list, fmt.Sprintf("TRY_CAST(text%d AS %s) AS c%d", i, c.Type, i+1))
	}
	input, release := e.Batches("results", shown, func(yield func(vector.Batch, error) bool) { yield(b, nil) })
	defer release()
	err = ask(ctx, e, fmt.Sprintf("SELECT place FROM (SELECT %s FROM results) %s", strings.Join(list, ", "), v.Order), input, func(sorted vector.Batch) error {
		order = append(order, sorted.Columns[0].Ints...)
		return nil
	})
	return order, err
}
