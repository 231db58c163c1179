package query

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/privacy"
)

const (
	// On askProtocol a requester sends one question. The coordinator sends an empty
	// reply every beat, and then one that settles it. To end the stream cancels the query.
	askProtocol = "/edged/coordinate/2"
	// maxGuests is the most questions that a node coordinates for others at once.
	maxGuests = 64
	// maxQuestion is the most bytes in one: its text, its parameters, its tickets and the rules' names.
	maxQuestion = MaxSQL + sqlparam.MaxBytes + 64*MaxParams + 256<<10
)

// want is what a question asks for.
type want uint8

const (
	wantRows want = iota + 1
	wantPlan
	wantAnalysis
	wantTables
	wantParams
	wantColumns
)

type question struct {
	Want    want
	Request Request
	// Tickets has one for each of maxAttempts.
	Tickets []exchange.Ticket
	// Salt keeps the sites, which see the tickets, from guessing the text from its digest.
	Salt string
	// Follow asks for the query's progress in each beat, and for quicker beats.
	Follow bool `msgpack:",omitempty"`
}

// digest is that of the question's text and values, which its tickets sign.
func (q question) digest() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", q.Salt, q.Request.SQL, sqlparam.Key(q.Request.Params))))
}

// reply is the coordinator's news. Unless it is final, it says only that the coordinator lives, and how far it has got.
type reply struct {
	Final    bool      `msgpack:",omitempty"`
	Progress *Progress `msgpack:",omitempty"`

	// Rows describes the parcel's body, which is the whole answer.
	Rows        *answerHead     `msgpack:",omitempty"`
	Plan        *Explanation    `msgpack:",omitempty"`
	Tables      catalog.Catalog `msgpack:",omitempty"`
	Description *Description    `msgpack:",omitempty"`
	// Down comes with Tables, and names the nodes that the coordinator cannot reach.
	Down []string `msgpack:",omitempty"`

	Failure *fault.Error `msgpack:",omitempty"`
	// Obstacles come with a refusal of the requester.
	Obstacles []Obstacle `msgpack:",omitempty"`
	// Busy says that any other node may do better, and Unfit that only those in Able may.
	Busy  bool     `msgpack:",omitempty"`
	Unfit bool     `msgpack:",omitempty"`
	Able  []string `msgpack:",omitempty"`
	// Unsigned names the tables that the query reads and the tickets do not have.
	Unsigned []string `msgpack:",omitempty"`
}

type answerHead struct {
	Columns  []catalog.Column
	Warnings []string
	Encoding engine.Encoding
	// Attempt is the index of the ticket under which it was made.
	Attempt int
}

// serveAsk coordinates a query for another member.
func (s *Service) serveAsk(stream *mesh.Stream) {
	ctx, done, err := s.begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	var q question
	_ = stream.SetReadDeadline(time.Now().Add(exchange.Stall)) // a dead stream fails the read itself
	if err := wire.ReadMax(stream, &q, maxQuestion); err != nil {
		return
	}
	_ = stream.SetReadDeadline(time.Time{})
	g, err := s.admit(q, stream)
	if err != nil {
		s.tell(stream, reply{Final: true, Failure: fault.From(err)})
		return
	}
	defer s.guests.Add(-1)
	if s.guests.Add(1) > maxGuests {
		s.tell(stream, reply{Final: true, Busy: true, Failure: fault.New(fault.Failed, "it is already running %d queries for others", maxGuests)})
		return
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var listening sync.WaitGroup
	defer listening.Wait()
	defer stream.Close()
	listening.Go(func() {
		_, _ = io.Copy(io.Discard, io.LimitReader(stream, 1)) // however the read ends, the requester wants no more
		cancel()
	})
	if q.Follow {
		q.Request.Tracker = new(Tracker)
	}
	stopBeats := s.beatOn(ctx, stream, q.Request.Tracker)
	parcel, rows, p := s.answer(ctx, q, g)
	stopBeats()
	var body io.Reader
	if rows != nil {
		defer rows.Data.Close()
		body, parcel.Rows, parcel.Size = rows.Data.Reader(), rows.Rows, rows.Data.Size()
	}
	if ctx.Err() != nil || s.life.Err() != nil { // The failure is this node's own, and the requester will try another.
		return
	}
	parcel.Message.Final = true
	pass := g.pass()
	if p != nil {
		pass = pass.Under(func() privacy.Label { return s.revised(p) })
	}
	err = exchange.Send(s.door, pass, stream, parcel, body)
	if errors.Is(err, wire.ErrTooLarge) {
		err = fault.New(fault.Failed, "the %s would take more than %d MiB to send", parcel.What, wire.MaxFrame>>20).Fix("Ask at a node that runs SQL.")
	}
	// The door's words quote no data. If it cut the stream, the requester will ask again.
	if refused, ok := errors.AsType[*fault.Error](err); ok && !errors.Is(err, exchange.ErrCut) {
		s.tell(stream, reply{Final: true, Failure: refused})
	}
}

func (s *Service) admit(q question, stream *mesh.Stream) (*guest, error) {
	digest := q.digest()
	if len(q.Tickets) != maxAttempts || slices.ContainsFunc(q.Tickets, func(t exchange.Ticket) bool { return t.Text != digest }) {
		return nil, fault.New(fault.Failed, "node %s was sent a malformed question", s.name())
	}
	g := &guest{name: stream.Peer().Name}
	for _, t := range q.Tickets {
		pass, err := s.door.Accept(t, stream.Peer())
		if err != nil {
			return nil, err
		}
		g.passes = append(g.passes, pass)
	}
	return g, nil
}

// tell sends a reply that derives from no data. If that fails, the stream's reader finds out.
func (s *Service) tell(stream *mesh.Stream, r reply) {
	_ = exchange.Send(s.door, exchange.Pass{}, stream, exchange.Parcel[reply]{Message: r}, nil)
}

// beatOn shows that this node lives. The stream is free again once stop has returned.
func (s *Service) beatOn(ctx context.Context, stream *mesh.Stream, tracker *Tracker) (stop func()) {
	if tracker != nil {
		return tracker.Every(func(p Progress) { s.tell(stream, reply{Progress: &p}) })
	}
	return every(ctx, beat, func() { s.tell(stream, reply{}) })
}

// every calls f at an interval, until stop returns.
func every(ctx context.Context, interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
				f()
			}
		}
	})
	return func() {
		cancel()
		beating.Wait()
	}
}

// answer returns the final reply, the rows that are its body if it has one, and the last plan.
func (s *Service) answer(ctx context.Context, q question, g *guest) (exchange.Parcel[reply], *engine.Piece, *plan) {
	q.Request.Bearer = g.pass().Ticket().Bearer
	st := &statement{Request: q.Request, guest: g}
	var p *plan
	var out *outcome
	var err error
	switch {
	case q.Request.As != "":
		var ex *Explanation
		if ex, err = s.explainAs(ctx, st, q.Want != wantPlan); err == nil {
			return exchange.Parcel[reply]{What: "plan", Message: reply{Plan: ex}}, nil, nil
		}
	case q.Want == wantRows:
		var r *Result
		if r, p, err = s.result(ctx, st); err == nil {
			head := &answerHead{r.Columns, r.Warnings, r.rows.Encoding, g.used - 1}
			return exchange.Parcel[reply]{Provenance: r.Provenance, What: "answer", Message: reply{Rows: head, Plan: r.Plan}}, r.rows, p
		}
	case q.Want == wantPlan || q.Want == wantAnalysis:
		if p, out, err = s.attempt(ctx, st, q.Want == wantAnalysis); err == nil {
			defer out.close()
			return exchange.Parcel[reply]{Provenance: p.provenanceWith(out), What: "plan", Message: reply{Plan: s.explanation(p, out)}}, nil, p
		}
	case q.Want == wantParams || q.Want == wantColumns:
		var d Description
		if d, err = s.describe(ctx, st, q.Want == wantColumns); err == nil {
			return exchange.Parcel[reply]{What: "description", Message: reply{Description: &d}}, nil, nil
		}
	case q.Want == wantTables:
		var snap discovery.Snapshot
		var listed reply
		if snap, listed.Tables, err = s.tables(ctx, st); err == nil {
			for _, n := range snap.Nodes {
				if !n.Alive {
					listed.Down = append(listed.Down, n.Member.Name)
				}
			}
			return exchange.Parcel[reply]{What: "list of tables", Message: listed}, nil, nil
		}
	default:
		err = fault.New(fault.Failed, "node %s does not understand the question", s.name()).Fix("Run the same version of edged on both nodes.")
	}
	failed := reply{Failure: fault.From(err), Busy: errors.Is(err, errBusy)}
	if r, ok := errors.AsType[*Refusal](err); ok {
		failed.Obstacles = r.Obstacles
	}
	if u, ok := errors.AsType[*unfit](err); ok {
		failed.Unfit, failed.Able = true, u.able
	}
	if u, ok := errors.AsType[*unsigned](err); ok {
		failed.Unsigned = u.tables
	}
	return exchange.Parcel[reply]{Provenance: st.quotable, What: "error", Message: failed}, nil, p
}
