package api

import (
	"context"
	"math"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/stream"
)

// ExplainRequest is a query to plan, and for an analysis also to run.
type ExplainRequest struct {
	QueryRequest
	Analyze bool `json:"analyze,omitempty"`
	// As names a member for whom to plan, in place of the one that asks.
	As string `json:"as,omitempty"`
}

// Plan is how a query is answered.
type Plan struct {
	EstimatedMS float64 `json:"estimated_ms"`
	// MeasuredMS is absent unless the query was run.
	MeasuredMS *float64 `json:"measured_ms,omitempty"`
	// Exact says that the search left no plan out.
	Exact bool `json:"exact"`
	// Continuous says that it is a continuous query's. The estimates of what reads a stream are then 0.
	Continuous bool `json:"continuous,omitempty"`
	// Fragments come each after its inputs. The last yields the answer.
	Fragments []Fragment `json:"fragments"`
	Warnings  []string   `json:"warnings,omitempty"`
}

// Fragment is one statement at one site.
type Fragment struct {
	// ID counts from 1, in the order of the plan.
	ID        int        `json:"id"`
	Site      string     `json:"site"`
	Steps     []string   `json:"steps"`
	Inputs    []int      `json:"inputs"`
	Label     Label      `json:"label"`
	Estimated Output     `json:"estimated"`
	Measured  *Output    `json:"measured,omitempty"`
	RuledOut  []RuledOut `json:"ruled_out,omitempty"`
	Detours   []Detour   `json:"detours,omitempty"`
	SQL       string     `json:"sql"`
}

// Detour is a transfer that is expected to pass through a third node.
type Detour struct {
	To  string `json:"to"`
	Via string `json:"via"`
}

// Output is the size of a fragment's result, and when it is ready, from the start of the query.
type Output struct {
	Rows    float64 `json:"rows"`
	Bytes   float64 `json:"bytes"`
	ReadyMS float64 `json:"ready_ms"`
}

// RuledOut is a node that may not see a fragment's data.
type RuledOut struct {
	Site string `json:"site"`
	Why  string `json:"why"`
}

// Explain implements [Service].
func (d Data) Explain(ctx context.Context, req ExplainRequest) (Plan, error) {
	ex, err := d.explain(ctx, req)
	if err == nil && !d.bearer.IsOwner() {
		err = d.Door.Deliver(ex.Pass, ex.Provenance, "plan", 0, 0)
	}
	if err != nil {
		return Plan{}, d.deliverError(err)
	}
	return planOf(ex, req.Analyze), nil
}

func (d Data) explain(ctx context.Context, req ExplainRequest) (*query.Explanation, error) {
	switch {
	case !stream.IsContinuous(req.SQL):
		asked := d.request(req.QueryRequest)
		asked.As = req.As
		return d.Queries.Explain(ctx, asked, req.Analyze)
	case d.Continuous == nil:
		return nil, errNoEngine
	case req.Analyze || req.As != "":
		return nil, fault.New(fault.Invalid, "a continuous query is explained with neither --analyze nor --as").
			Fix("Leave the flag out; `edged watch list` measures a standing query, and `edged tables NAME` shows who may read a stream.")
	}
	return d.Continuous.Explain(ctx, stream.Request{SQL: req.SQL, AllowPartial: req.AllowPartial}, d.bearer)
}

func planOf(ex *query.Explanation, ran bool) Plan {
	plan := Plan{EstimatedMS: Millis(ex.Estimated), Exact: ex.Exact, Continuous: ex.Continuous, Warnings: ex.Warnings}
	if ran {
		plan.MeasuredMS = new(Millis(ex.Measured))
	}
	for i, f := range ex.Fragments {
		out := Fragment{
			ID: i + 1, Site: f.Node, Steps: append([]string{}, f.Does...), Inputs: []int{}, Label: Label(f.Label), SQL: f.SQL,
			Estimated: Output{math.Round(f.Rows), math.Round(f.Bytes), Millis(f.Ready)},
		}
		for _, in := range f.Pieces {
			out.Inputs = append(out.Inputs, in.Fragment+1)
		}
		for _, r := range f.RuledOut {
			out.RuledOut = append(out.RuledOut, RuledOut{r.Node, r.Why})
		}
		for _, d := range f.Detours {
			out.Detours = append(out.Detours, Detour(d))
		}
		if m := f.Measured; m != nil {
			out.Measured = &Output{float64(m.Rows), float64(m.Bytes), Millis(m.Ready)}
		}
		plan.Fragments = append(plan.Fragments, out)
	}
	return plan
}

// Millis returns a time as the answers give it, to a tenth of a millisecond.
func Millis(d time.Duration) float64 { return math.Round(d.Seconds()*1e4) / 10 }
