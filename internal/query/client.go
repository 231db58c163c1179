package query

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
)

// Client hands queries on, for a member with no SQL engine. The nearest node that
// may see a query's data coordinates it, and this member stays its requester.
// It is safe for concurrent use.
type Client struct {
	mesh *mesh.Mesh
	// await returns a snapshot, and may first wait for a wanted node to be alive in it.
	await func(ctx context.Context, want func(discovery.Node) bool) discovery.Snapshot
	entry string
	spool *spool.Pool
}

// NewClient returns a client that keeps large answers on the file system of the
// folder scratch, or of the system's temporary folder if that is empty.
func NewClient(m *mesh.Mesh, snapshot func() discovery.Snapshot, scratch string) *Client {
	await := func(context.Context, func(discovery.Node) bool) discovery.Snapshot { return snapshot() }
	return &Client{mesh: m, await: await, spool: spool.NewPool(scratch)}
}

// NewUserClient is [NewClient] for a user, which is still meeting the nodes. If entry
// names one that runs SQL, another is asked only where that one hands the query on.
func NewUserClient(m *mesh.Mesh, visit *discovery.Client, entry, scratch string) *Client {
	return &Client{mesh: m, await: visit.AwaitAny, entry: entry, spool: spool.NewPool(scratch)}
}

// Query is as [Service.Query]. It returns only once it holds all the rows.
func (c *Client) Query(ctx context.Context, req Request) (*Result, error) {
	r, err := c.ask(ctx, wantRows, req)
	if err != nil {
		return nil, err
	}
	return &Result{Columns: r.Rows.Columns, Warnings: r.Rows.Warnings, Plan: r.Plan, Pass: r.pass, Provenance: r.provenance, rows: r.piece}, nil
}

// Explain is as [Service.Explain]. The plan ends at the coordinator.
func (c *Client) Explain(ctx context.Context, req Request, analyze bool) (*Explanation, error) {
	w := wantPlan
	if analyze {
		w = wantAnalysis
	}
	r, err := c.ask(ctx, w, req)
	if err == nil && !req.Bearer.IsOwner() {
		r.Plan.Pass, r.Plan.Provenance = r.pass, r.provenance
	}
	return r.Plan, err
}

// Tables is as [Service.Tables]. It takes an engine to unite the shards' types.
// A node is alive in the snapshot if it is for the coordinator, which is what reads its shards.
func (c *Client) Tables(ctx context.Context, bearer exchange.Bearer) (discovery.Snapshot, catalog.Catalog, error) {
	r, err := c.ask(ctx, wantTables, Request{Bearer: bearer})
	snap := c.await(ctx, func(discovery.Node) bool { return false })
	snap.Nodes = slices.Clone(snap.Nodes)
	for i, n := range snap.Nodes {
		snap.Nodes[i].Alive = !slices.Contains(r.Down, n.Member.Name)
	}
	return snap, r.Tables, err
}

// received is a final reply, with its rows if it has any.
type received struct {
	reply
	piece      *engine.Piece
	pass       exchange.Pass
	provenance exchange.Provenance
}

// ask tries each coordinator in turn, until one settles the question.
func (c *Client) ask(ctx context.Context, w want, req Request) (received, error) {
	if err := CheckSize(req.SQL, req.Params); err != nil {
		return received{}, err
	}
	if _, err := switchedOff(req.Without); err != nil {
		return received{}, err
	}
	req.Without = slices.Compact(slices.Sorted(slices.Values(req.Without))) // which bounds it
	round := rota{self: c.mesh.Self().Name, entry: c.entry}
	var added []string
	for {
		name, snap, err := c.choose(ctx, &round, w, req)
		if err != nil {
			return received{}, err
		}
		q := question{Want: w, Request: req, Follow: req.Tracker != nil, Salt: rand.Text()}
		r, err := c.askAt(ctx, name, snap.Link(snap.Self, name).RTT, q, united(tablesNamed(req.SQL, snap), added))
		// The coordinator may know of a table that this member does not, or find one in other quotes.
		lacking := slices.DeleteFunc(r.Unsigned, func(table string) bool { return !mayName(req.SQL, table) || slices.Contains(added, table) })
		switch {
		case errors.Is(err, errNoRoom):
			return received{}, err
		case err != nil:
			round.passOver(name, fmt.Sprintf("stopped answering (%s)", fault.From(err).Cause))
		case r.Failure == nil:
			return r, nil
		case len(lacking) > 0:
			added = append(added, lacking...)
		case r.Busy:
			round.passOver(name, "is busy")
		case r.Unfit && len(r.Able) > 0:
			round.handOn(name, r.Able)
		case len(r.Obstacles) > 0:
			return received{}, &Refusal{r.Failure, r.Obstacles}
		case !req.Bearer.IsOwner():
			return received{}, LabelledError{r.Failure, r.pass, r.provenance}
		default:
			return received{}, r.Failure
		}
	}
}

// choose returns the next coordinator to ask.
func (c *Client) choose(ctx context.Context, round *rota, w want, req Request) (string, discovery.Snapshot, error) {
	requester := req.Bearer.Limit(c.mesh.Self())
	// A user knows of the tables once any node has answered.
	snap := c.await(ctx, func(n discovery.Node) bool { return round.entry == "" || n.Member.Name == round.entry })
	round.confide(w, req.SQL, requester, snap)
	snap = c.await(ctx, round.wants)
	name, found := round.next(snap)
	if !found && round.settle() {
		snap = c.await(ctx, round.wants)
		name, found = round.next(snap)
	}
	if ctx.Err() != nil {
		return "", snap, context.Cause(ctx)
	} else if !found {
		return "", snap, round.failure(snap)
	}
	return name, snap, nil
}

// errNoRoom is a failure to keep an answer, which no other coordinator would cure.
var errNoRoom = errors.New("cannot keep the answer")

// askAt puts a question to one coordinator. An error means that no whole reply came.
func (c *Client) askAt(ctx context.Context, name string, rtt time.Duration, q question, tables []string) (received, error) {
	tracker := q.Request.Tracker
	tracker.enter("")
	var passes [maxAttempts]exchange.Pass
	order := exchange.Ticket{Coordinator: name, Bearer: q.Request.Bearer, Text: q.digest(), Tables: tables}
	for i := range passes {
		passes[i] = exchange.NewPass(c.mesh, order)
		q.Tickets = append(q.Tickets, passes[i].Ticket())
	}
	stream, err := c.mesh.Open(ctx, name, askProtocol)
	if err != nil {
		return received{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_ = stream.SetWriteDeadline(time.Now().Add(exchange.Stall)) // a dead stream fails the write itself
	if err := wire.Write(stream, q); err != nil {
		return received{}, mesh.Plain(err)
	}
	// A dead node resets no QUIC stream, so only its silence tells.
	for {
		parcel, err := exchange.ReceiveWithin[reply](stream, silence+4*rtt)
		switch r := parcel.Message; {
		case err != nil:
			return received{}, mesh.Plain(err)
		case !r.Final:
			tracker.take(r.Progress)
		case !r.settles(q):
			return received{}, errors.New("its reply is malformed")
		case r.Failure != nil || q.Want != wantRows:
			return received{reply: r, pass: passes[0], provenance: parcel.Provenance}, nil
		default:
			tracker.enter(Receiving)
			piece, err := c.readRows(stream, parcel, tracker)
			return received{r, piece, passes[r.Rows.Attempt], parcel.Provenance}, err
		}
	}
}

// settles reports whether a final reply is a well-formed one to a question.
func (r reply) settles(q question) bool {
	switch w := q.Want; {
	case r.Failure != nil:
		return r.Failure.Kind >= fault.Failed && r.Failure.Kind <= fault.Unreachable
	case w == wantRows && (r.Rows == nil || r.Rows.Encoding.IsText() == q.Request.Parquet || r.Rows.Attempt < 0 || r.Rows.Attempt >= maxAttempts):
		return false
	case w == wantRows && r.Plan == nil:
		return !q.Request.WithPlan
	case w == wantParams || w == wantColumns:
		return r.Description != nil && len(r.Description.Params) == len(q.Request.Params)
	case w == wantTables:
		return !slices.ContainsFunc(r.Tables, func(t *catalog.Table) bool { return t == nil || slices.Contains(t.Parts, nil) })
	case r.Plan == nil || len(r.Plan.Fragments) == 0:
		return false
	}
	for id, f := range r.Plan.Fragments {
		if f.Fragment == nil {
			return false
		}
		for _, in := range f.Pieces {
			if in.Fragment < 0 || in.Fragment >= id {
				return false
			}
		}
	}
	return true
}

// readRows takes a body whose length was declared, so a cut is never its end.
func (c *Client) readRows(stream *mesh.Stream, parcel exchange.Parcel[reply], tracker *Tracker) (*engine.Piece, error) {
	if parcel.Size < 0 || parcel.Size > spool.MaxSize {
		return nil, errors.New("its reply is malformed")
	}
	data, err := c.spool.New()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoRoom, err)
	}
	if err := exchange.ReadBody(telling{data, tracker.received}, stream, parcel.Size); err != nil {
		data.Close()
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return nil, fmt.Errorf("%w: %w", errNoRoom, err)
		}
		return nil, mesh.Plain(err)
	}
	head := parcel.Message.Rows
	return &engine.Piece{Columns: head.Columns, Encoding: head.Encoding, Rows: parcel.Rows, Data: data}, nil
}
