package sink

import (
	"context"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
)

// Output receives what a terminal watches. An error ends the query.
type Output interface {
	Head(columns []catalog.Column) error
	// Results shows some at once, and does not keep them.
	Results(results []plan.Result) error
	Warn(warning string)
}

// terminal is a sink that acts as this node: its owner, or a token's bearer.
type terminal struct {
	out  Output
	door *exchange.Door
	pass exchange.Pass
}

// NewTerminal returns the sink that gives out the results which the bearer of a pass may have. The caller gives it the head and the warnings.
func NewTerminal(out Output, door *exchange.Door, pass exchange.Pass) Sink {
	return &terminal{out, door, pass}
}

func (*terminal) Admit([]catalog.Column, exchange.Provenance) error { return nil }
func (*terminal) Sync(context.Context) error                        { return nil }
func (*terminal) Trouble() Trouble                                  { return Trouble{} }
func (*terminal) Close()                                            {}

func (t *terminal) Put(_ context.Context, results []plan.Result, p exchange.Provenance, _ func() []byte) error {
	if len(results) == 0 {
		return nil
	}
	var size int64
	for _, r := range results {
		for _, value := range r.Row {
			if value != nil {
				size += int64(len(*value))
			}
		}
	}
	if err := t.door.Deliver(t.pass, p, "result", int64(len(results)), size); err != nil {
		return err
	}
	return t.out.Results(results)
}
