package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/spool"
	"github.com/edged/edged/internal/wire"
)

// Client hands queries on, for a member with no SQL engine. The nearest node that
// may see a query's data coordinates it, and this member stays its requester.
// It is safe for concurrent use.
type Client struct {
	mesh     *mesh.Mesh
	snapshot func() discovery.Snapshot
	spool    *spool.Pool
}

// NewClient returns a client that keeps large answers on the file system of the
// folder scratch, or of the system's temporary folder if that is empty.
func NewClient(m *mesh.Mesh, snapshot func() discovery.Snapshot, scratch string) *Client {
	return &Client{mesh: m, snapshot: snapshot, spool: spool.NewPool(scratch)}
}

// Query is as [Service.Query]. It returns only once it holds all the rows.
func (c *Client) Query(ctx context.Context, req Request) (*Result, error) {
	r, err := c.ask(ctx, wantRows, req)
	if err != nil {
		return nil, err
	}
	return &Result{Columns: r.Rows.Columns, Warnings: r.Rows.Warnings, rows: r.piece}, nil
}

// Explain is as [Service.Explain]. The plan ends at the coordinator.
func (c *Client) Explain(ctx context.Context, req Request, analyze bool) (*Explanation, error) {
	w := wantPlan
	if analyze {
		w = wantAnalysis
	}
	r, err := c.ask(ctx, w, req)
	return r.Plan, err
}

// Tables is as [Service.Tables]. It takes an engine to unite the shards' types.
func (c *Client) Tables(ctx context.Context) (discovery.Snapshot, catalog.Catalog, error) {
	r, err := c.ask(ctx, wantTables, Request{})
	return c.snapshot(), r.Tables, err
}

// received is a final reply, with its rows if it has any.
type received struct {
	reply
	piece *engine.Piece
}

// ask tries each coordinator in turn, until one settles the question.
func (c *Client) ask(ctx context.Context, w want, req Request) (received, error) {
	if len(req.SQL) > MaxSQL {
		return received{}, ErrTooLong
	}
	if _, err := switchedOff(req.Without); err != nil {
		return received{}, err
	}
	req.Without = slices.Compact(slices.Sorted(slices.Values(req.Without))) // which bounds it
	snap := c.snapshot()
	var passedOver []string
	for left := coordinators(snap); len(left) > 0; {
		n := left[0]
		name := n.Member.Name
		if left = left[1:]; !n.Alive {
			passedOver = append(passedOver, name+" is down")
			continue
		}
		r, err := c.askAt(ctx, name, snap.Link(snap.Self, name).RTT, question{Want: w, Request: req})
		switch {
		case err != nil && ctx.Err() != nil:
			return received{}, context.Cause(ctx)
		case errors.Is(err, errNoRoom):
			return received{}, err
		case err != nil:
			passedOver = append(passedOver, fmt.Sprintf("%s stopped answering (%s)", name, fault.From(err).Cause))
		case r.Failure == nil:
			return r, nil
		case r.Busy:
			passedOver = append(passedOver, name+" is busy")
		case r.Unfit && len(r.Able) > 0:
			// The rest would fall short too, and need not see the query's text.
			passedOver = append(passedOver, name+" may not see all that the query reads")
			left = slices.DeleteFunc(left, func(n discovery.Node) bool { return !slices.Contains(r.Able, n.Member.Name) })
		default:
			return received{}, r.Failure
		}
	}
	if len(passedOver) == 0 {
		return received{}, fault.New(fault.Unreachable, "%s has no SQL engine, and knows of no node that has one", snap.Self).
			Fix("Add an arm64 or amd64 node to the cluster, with a build of edged that has cgo.")
	}
	return received{}, fault.New(fault.Unreachable, "%s has no SQL engine, and no node can run the query for it: %s", snap.Self, strings.Join(passedOver, "; ")).
		Fix("Check those nodes with `edged peers`, bring one back, and try again.")
}

// coordinators lists the other nodes that run SQL, the nearest first.
func coordinators(snap discovery.Snapshot) []discovery.Node {
	nodes := slices.DeleteFunc(slices.Clone(snap.Nodes), func(n discovery.Node) bool { return !n.Offer.SQL || n.Member.Name == snap.Self })
	slices.SortStableFunc(nodes, func(a, b discovery.Node) int {
		return cmp.Compare(snap.Link(snap.Self, a.Member.Name).RTT, snap.Link(snap.Self, b.Member.Name).RTT)
	})
	return nodes
}

// errNoRoom is a failure to keep an answer, which no other coordinator would cure.
var errNoRoom = errors.New("cannot keep the answer")

// askAt puts a question to one coordinator. An error means that no whole reply came.
func (c *Client) askAt(ctx context.Context, name string, rtt time.Duration, q question) (received, error) {
	for range maxAttempts {
		q.Tickets = append(q.Tickets, exchange.NewTicket(c.mesh, name))
	}
	stream, err := c.mesh.Open(ctx, name, askProtocol)
	if err != nil {
		return received{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_ = stream.SetWriteDeadline(time.Now().Add(exchange.Stall)) // a dead stream fails the write itself
	if err := wire.Write(stream, q); err != nil {
		return received{}, broke(err)
	}
	// A dead node resets no QUIC stream, so only its silence tells.
	for {
		parcel, err := exchange.ReceiveWithin[reply](stream, silence+4*rtt)
		switch r := parcel.Message; {
		case err != nil:
			return received{}, broke(err)
		case !r.Final:
		case !r.settles(q.Want):
			return received{}, errors.New("its reply is malformed")
		case r.Failure != nil || q.Want != wantRows:
			return received{reply: r}, nil
		default:
			return c.readRows(stream, parcel)
		}
	}
}

func broke(err error) error {
	if _, worded := errors.AsType[*fault.Error](err); worded {
		return err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("it fell silent")
	}
	return errors.New("the connection broke")
}

// settles reports whether a final reply is a well-formed one to a question.
func (r reply) settles(w want) bool {
	switch {
	case r.Failure != nil:
		return r.Failure.Kind >= fault.Failed && r.Failure.Kind <= fault.Unreachable
	case w == wantRows:
		return r.Rows != nil && r.Rows.Encoding.IsText()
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
func (c *Client) readRows(stream *mesh.Stream, parcel exchange.Parcel[reply]) (received, error) {
	if parcel.Size < 0 || parcel.Size > spool.MaxSize {
		return received{}, errors.New("its reply is malformed")
	}
	data, err := c.spool.New()
	if err != nil {
		return received{}, fmt.Errorf("%w: %w", errNoRoom, err)
	}
	if err := exchange.ReadBody(data, stream, parcel.Size); err != nil {
		data.Close()
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return received{}, fmt.Errorf("%w: %w", errNoRoom, err)
		}
		return received{}, broke(err)
	}
	head := parcel.Message.Rows
	return received{parcel.Message, &engine.Piece{Columns: head.Columns, Encoding: head.Encoding, Rows: parcel.Rows, Data: data}}, nil
}
