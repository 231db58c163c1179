package coordinator

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/heartbeat"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// maxRemote is the most queries that a node coordinates for other members at once, running or waiting.
const maxRemote = 64

// backend does for another member's query what it does for the node's own.
type backend interface {
	result(ctx context.Context, q *queryState) (*query.Result, error)
	explain(ctx context.Context, q *queryState, analyze bool) (*query.Explanation, exchange.Provenance, error)
	explainAs(ctx context.Context, q *queryState, analyze bool) (*query.Explanation, error)
	describe(ctx context.Context, q *queryState, columns bool) (query.Description, error)
	tables(ctx context.Context, q *queryState) (discovery.Snapshot, catalog.Catalog, error)
}

// server answers the questions of [protocol.Coordinate].
type server struct {
	node    string
	door    *exchange.Door
	life    *life.Span
	backend backend
	// revisedLabel returns what the owners have added to the labels of a plan's reads.
	revisedLabel func(*plan) privacy.Label
	// active counts the questions in hand.
	active atomic.Int32
}

// response is a final reply, and the rows that are its body if it has one.
type response struct {
	exchange.Parcel[protocol.Reply]
	rows *engine.Piece
}

func (s *server) serve(stream *mesh.Stream) {
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	var question protocol.Question
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	if err := wire.ReadMax(stream, &question, protocol.MaxQuestion); err != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	q, err := s.admit(question, stream.Peer())
	if err != nil {
		s.sendPublic(stream, protocol.Reply{Final: true, Failure: fault.From(err)})
		return
	}
	active := s.active.Add(1)
	defer s.active.Add(-1)
	if active > maxRemote {
		s.sendPublic(stream, protocol.Reply{Final: true, Busy: true, Failure: fault.New(fault.Failed, "it is already running %d queries for others", maxRemote)})
		return
	}

	ctx, hangUp := heartbeat.UntilHangUp(ctx, stream)
	defer hangUp()
	stopBeats := s.sendBeats(ctx, stream, q.Tracker)
	r, err := s.answer(ctx, question.Want, q)
	stopBeats()
	if err != nil {
		r = failure(err, q.quotable)
	}
	if r.rows != nil {
		defer r.rows.Data.Close()
	}
	// A node that is stopping sends no failure, so that the requester tries another.
	if ctx.Err() == nil && s.life.Err() == nil {
		s.sendFinal(stream, q, r)
	}
}

// admit checks that a question's sender has signed tickets for its text, and for this node to direct.
func (s *server) admit(question protocol.Question, from privacy.Member) (*queryState, error) {
	digest := question.Digest()
	if len(question.Tickets) != protocol.MaxAttempts || slices.ContainsFunc(question.Tickets, func(t exchange.Ticket) bool { return t.Text != digest }) {
		return nil, fault.New(fault.Failed, "node %s was sent a malformed question", s.node)
	}
	remote := &remoteRequester{name: from.Name}
	for _, t := range question.Tickets {
		pass, err := s.door.Accept(t, from)
		if err != nil {
			return nil, err
		}
		remote.passes = append(remote.passes, pass)
	}
	q := newQuery(question.Request)
	q.remote, q.Bearer = remote, remote.pass().Ticket().Bearer
	if question.Follow {
		q.Tracker = new(query.Tracker)
	}
	return q, nil
}

// sendBeats shows that this node lives, with the query's progress if that is tracked. The stream is free again once stop has returned.
func (s *server) sendBeats(ctx context.Context, stream *mesh.Stream, tracker *query.Tracker) (stop func()) {
	if tracker != nil {
		return tracker.Every(func(p query.Progress) { s.sendPublic(stream, protocol.Reply{Progress: &p}) })
	}
	return protocol.Heartbeat.Send(ctx, func() { s.sendPublic(stream, protocol.Reply{}) })
}

// sendPublic sends a reply that derives from no data. If that fails, the stream's reader finds out.
func (s *server) sendPublic(stream *mesh.Stream, reply protocol.Reply) {
	_ = exchange.Send(s.door, exchange.Pass{}, stream, exchange.Parcel[protocol.Reply]{Message: reply}, nil)
}

// sendFinal sends a response through the door, or else the door's reason not to.
func (s *server) sendFinal(stream *mesh.Stream, q *queryState, r response) {
	r.Message.Final = true
	var body io.Reader
	if r.rows != nil {
		body, r.Rows, r.Size = r.rows.Data.Reader(), r.rows.Rows, r.rows.Data.Size()
	}
	pass := q.remote.pass()
	if q.plan != nil {
		pass = pass.Under(func() privacy.Label { return s.revisedLabel(q.plan) })
	}
	err := exchange.Send(s.door, pass, stream, r.Parcel, body)
	if errors.Is(err, wire.ErrTooLarge) {
		err = fault.New(fault.Failed, "the %s would take more than %d MiB to send", r.What, wire.MaxFrame>>20).Fix("Ask at a node that runs SQL.")
	}
	// The door's words quote no data. If it reset the stream, the requester will ask again.
	if refused, ok := errors.AsType[*fault.Error](err); ok && !errors.Is(err, exchange.ErrInterrupted) {
		s.sendPublic(stream, protocol.Reply{Final: true, Failure: refused})
	}
}

// answer does what a question asks. The response means nothing if there is an error.
func (s *server) answer(ctx context.Context, want protocol.Want, q *queryState) (r response, err error) {
	switch {
	case q.As != "":
		r.What = "plan"
		r.Message.Plan, err = s.backend.explainAs(ctx, q, want != protocol.WantPlan)
	case want == protocol.WantRows:
		return s.answerRows(ctx, q)
	case want == protocol.WantPlan || want == protocol.WantAnalysis:
		r.What = "plan"
		r.Message.Plan, r.Provenance, err = s.backend.explain(ctx, q, want == protocol.WantAnalysis)
	case want == protocol.WantParams || want == protocol.WantColumns:
		var d query.Description
		d, err = s.backend.describe(ctx, q, want == protocol.WantColumns)
		r.What, r.Message.Description = "description", &d
	case want == protocol.WantTables:
		var snap discovery.Snapshot
		snap, r.Message.Tables, err = s.backend.tables(ctx, q)
		r.What, r.Message.Down = "list of tables", downNodes(snap)
	default:
		err = fault.New(fault.Failed, "node %s does not understand the question", s.node).Fix("Run the same version of edged on both nodes.")
	}
	return r, err
}

func (s *server) answerRows(ctx context.Context, q *queryState) (r response, err error) {
	result, err := s.backend.result(ctx, q)
	if err != nil {
		return r, err
	}
	r.What, r.Provenance, r.rows = "answer", result.Provenance, result.Piece
	r.Message.Plan = result.Plan
	r.Message.Rows = &protocol.AnswerHeader{Columns: result.Columns, Warnings: result.Warnings, Encoding: result.Piece.Encoding, Attempt: q.remote.used - 1}
	return r, nil
}

func downNodes(snap discovery.Snapshot) (names []string) {
	for _, n := range snap.Nodes {
		if !n.Alive {
			names = append(names, n.Member.Name)
		}
	}
	return names
}

// failure returns the response for an error, with what a client needs to choose its next step.
func failure(err error, quotable exchange.Provenance) (r response) {
	r.What, r.Provenance = "error", quotable
	r.Message = protocol.Reply{Failure: fault.From(err), Busy: errors.Is(err, query.ErrBusy)}
	if refusal, ok := errors.AsType[*query.Refusal](err); ok {
		r.Message.Obstacles = refusal.Obstacles
	}
	if ineligible, ok := errors.AsType[*access.Ineligible](err); ok {
		r.Message.Eligible = ineligible.Eligible
	}
	if unsigned, ok := errors.AsType[*unsignedTables](err); ok {
		r.Message.Unsigned = unsigned.tables
	}
	return r
}
