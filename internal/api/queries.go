package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/edged/edged/discovery"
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
	result, err = d.Queries.Query(ctx, req)
	if err != nil {
		return nil, head, d.deliverError(err)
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

// deliverError takes an error that quotes labelled data through the door, whose refusal then stands in its place.
func (d Data) deliverError(err error) error {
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
	file, out := result.File(), begin(head, size)
	for left := size; left > 0; left -= exportStep {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if _, err := io.CopyN(out, file, min(left, exportStep)); err != nil {
			return err
		}
	}
	return nil
}

// exportStep is the most that is written between two checks of whether the bearer may still have it.
const exportStep = 256 << 10

// Query implements [Service].
func (d Data) Query(ctx context.Context, req QueryRequest, out Rows) error {
	asked := d.request(req)
	stop := trackProgress(&asked, req, out)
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

// QueryRequest is one SELECT.
type QueryRequest struct {
	SQL string `json:"sql"`
	// Params are the values of $1, $2 and so on.
	Params []Param `json:"params,omitempty"`
	// Zone, if set, is the time zone in place of the node's.
	Zone string `json:"zone,omitempty"`
	// AllowPartial accepts an answer that lacks unreachable shards, with a warning for each.
	AllowPartial bool `json:"allow_partial,omitempty"`
	// Without names parts of the planner to switch off, to measure what each gains. See [query.Request].
	Without []string `json:"without,omitempty"`
	// WithPlan asks for the measured plan in the answer's head.
	WithPlan bool `json:"with_plan,omitempty"`
	// Progress asks for that of a long query, for rows that are a [ProgressRows].
	Progress bool `json:"progress,omitempty"`
}

// Column is a column of a table or of an answer, with its DuckDB type.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Label is a [privacy.Label] in JSON.
type Label struct {
	Level privacy.Level  `json:"level"`
	Allow []privacy.List `json:"allow,omitempty"`
}

func (l Label) String() string { return privacy.Label(l).String() }
