package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/privacy"
)

// Data is the part of a [Service] that deals in tables.
type Data struct {
	Queries  Querier
	AuditLog *exchange.Audit
	// Continuous is nil where there is no SQL engine.
	Continuous *stream.Service
	// Door and Metrics are nil for a user, which has no listeners.
	Door    *exchange.Door
	Metrics *Metrics

	bearer   exchange.Bearer
	listener string
}

// controlListener is the control socket's name among the listeners.
const controlListener = "control"

// For implements [Node].
func (d Data) For(bearer exchange.Bearer, listener string) Data {
	d.bearer, d.listener = bearer, listener
	return d
}

// Querier is a node's coordinator, or a client of one for a user or in a build with no SQL.
type Querier interface {
	Query(ctx context.Context, req query.Request) (*query.Result, error)
	Explain(ctx context.Context, req query.Request, analyze bool) (*query.Explanation, error)
	Describe(ctx context.Context, req query.Request, columns bool) (query.Description, error)
	Tables(ctx context.Context, bearer exchange.Bearer) (discovery.Snapshot, catalog.Catalog, error)
}

func columnsOf(columns []catalog.Column) []Column {
	list := make([]Column, len(columns))
	for i, c := range columns {
		list[i] = Column{c.Name, c.Type}
	}
	return list
}

func (d Data) request(r QueryRequest) query.Request {
	return query.Request{SQL: r.SQL, Params: r.Params, Zone: r.Zone, AllowPartial: r.AllowPartial, Without: r.Without, WithPlan: r.WithPlan, Bearer: d.bearer}
}

// answer returns a whole answer that may go to whoever asked. The caller must close it.
func (d Data) answer(ctx context.Context, req query.Request) (result *query.Result, head Head, err error) {
	defer func(began time.Time) { d.Metrics.countQuery(cmp.Or(d.listener, controlListener), began, err) }(time.Now())
	if result, err = d.Queries.Query(ctx, req); err != nil {
		return nil, head, d.handError(err)
	}
	rows, bytes := result.Size()
	if !d.bearer.IsOwner() {
		if err := d.Door.Deliver(result.Pass, result.Provenance, "answer", rows, bytes); err != nil {
			result.Close()
			return nil, head, err
		}
	}
	head = Head{Columns: columnsOf(result.Columns), Warnings: result.Warnings, Count: rows}
	if result.Plan != nil {
		head.Plan = new(planOf(result.Plan, true))
	}
	return result, head, nil
}

// handError returns an error as it may go to whoever asked.
func (d Data) handError(err error) error {
	if m, ok := errors.AsType[query.LabelledError](err); ok {
		return cmp.Or(d.Door.Deliver(m.Pass, m.Provenance, "error", 0, 0), m.Unwrap())
	}
	return err
}

// Export answers a query with a Parquet file, for which begin returns the place.
func (d Data) Export(ctx context.Context, req QueryRequest, begin func(head Head, size int64) io.Writer) error {
	asked := d.request(req)
	asked.Parquet = true
	result, head, err := d.answer(ctx, asked)
	if err != nil {
		return err
	}
	defer result.Close()
	_, size := result.Size()
	for file, out := result.File(), begin(head, size); size > 0 && err == nil; size -= exportStep {
		if err = context.Cause(ctx); err == nil {
			_, err = io.CopyN(out, file, min(size, exportStep))
		}
	}
	return err
}

// exportStep is the most that is written between two looks at whether the bearer may still have it.
const exportStep = 256 << 10

// Query implements [Service].
func (d Data) Query(ctx context.Context, req QueryRequest, out Rows) error {
	asked := d.request(req)
	stop := follow(&asked, req, out)
	result, head, err := d.answer(ctx, asked)
	stop()
	if err != nil {
		return err
	}
	defer result.Close()
	if err := out.Head(head); err != nil {
		return err
	}
	return result.Each(func(row []*string) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return out.Row(row)
	})
}

// Millis returns a time as the answers give it, to a tenth of a millisecond.
func Millis(d time.Duration) float64 { return math.Round(d.Seconds()*1e4) / 10 }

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

// Explain implements [Service].
func (d Data) Explain(ctx context.Context, req ExplainRequest) (Plan, error) {
	ex, err := d.explain(ctx, req)
	if err == nil && !d.bearer.IsOwner() {
		err = d.Door.Deliver(ex.Pass, ex.Provenance, "plan", 0, 0)
	}
	if err != nil {
		return Plan{}, d.handError(err)
	}
	return planOf(ex, req.Analyze), nil
}

func planOf(ex *query.Explanation, ran bool) Plan {
	plan := Plan{EstimatedMS: Millis(ex.Estimated), Exact: ex.Exact, Warnings: ex.Warnings}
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

// Tables implements [Service].
func (d Data) Tables(ctx context.Context) ([]Table, error) {
	snap, all, err := d.Queries.Tables(ctx, d.bearer)
	tables := make([]Table, len(all))
	for i, t := range all {
		table := Table{Name: t.Name, Columns: columnsOf(t.Columns)}
		table.Columns = slices.DeleteFunc(table.Columns, func(c Column) bool { return c.Name == catalog.Placeholder })
		for _, column := range slices.Sorted(maps.Keys(t.Conflicts)) {
			table.Warnings = append(table.Warnings, t.Conflicts[column])
		}
		for _, part := range t.Parts {
			if mismatch := part.Mismatch(); mismatch != "" {
				table.Warnings = append(table.Warnings, mismatch)
			}
			for _, cp := range part.Copies {
				shard := shardOf(cp, part.Policy(cp.Node), snap.Members())
				if n, _ := snap.Node(cp.Node); !n.Alive {
					shard.State = "down"
				} else if cp.Problem != "" {
					shard.State = "unavailable"
					if cp.Missing != catalog.Declared {
						shard.State = "missing"
					}
					table.Warnings = append(table.Warnings, fmt.Sprintf("table %s is unavailable on node %s: %s", t.Name, cp.Node, cp.Problem))
				}
				table.Shards = append(table.Shards, shard)
			}
		}
		tables[i] = table
	}
	return tables, err
}

func shardOf(cp catalog.Copy, policy catalog.Policy, members []pki.Certificate) Shard {
	access := func(label privacy.Label) Access {
		a := Access{Label(label), []string{}}
		for _, m := range members {
			if label.Admits(m.Member()) {
				a.Readers = append(a.Readers, m.Name())
			}
		}
		return a
	}
	shard := Shard{Node: cp.Node, Replica: cp.Replica, Stream: cp.Stream, State: "ready", Label: Label(policy.Label), RowsApprox: cp.Rows, Columns: []ShardColumn{}}
	if cp.Hidden {
		shard.Hidden, shard.RowsApprox = true, 0
	}
	for _, c := range cp.Columns {
		shard.Columns = append(shard.Columns, ShardColumn{Column{c.Name, c.Type}, access(policy.Of(c.Name))})
	}
	for _, r := range policy.Releases {
		rule := Release{By: append([]string{}, r.By...), MinRows: r.MinRows, Unit: r.Unit, Access: access(r.Label)}
		for _, a := range r.Aggregates {
			rule.Aggregates = append(rule.Aggregates, a.String())
		}
		shard.Releases = append(shard.Releases, rule)
	}
	return shard
}

// Audit implements [Service].
func (d Data) Audit(context.Context) (Audit, error) {
	entries, torn, err := d.AuditLog.Entries()
	audit := Audit{Torn: torn}
	if errors.Is(err, state.ErrDamaged) {
		audit.Damage, err = fault.From(err).Error(), nil
	}
	for _, e := range entries {
		audit.Entries = append(audit.Entries, AuditEntry{
			Time: e.Time, Query: e.Query, To: e.To, Requester: e.Requester, Token: e.Token, Tables: e.Tables, Label: Label{e.Level, e.Allow},
			Coordinator: e.Coordinator, Text: e.Text, Released: e.Released, What: e.What, Rows: e.Rows, Bytes: e.Bytes, Allowed: e.Allowed, Reason: e.Reason,
		})
	}
	return audit, err
}
