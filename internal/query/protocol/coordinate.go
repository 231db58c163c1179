package protocol

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlparam"
)

const (
	// Coordinate is the protocol on which a client sends one [Question]. The coordinator sends
	// a [Reply] at each heartbeat, and then a final one. To end the stream cancels the query.
	Coordinate = "/edged/coordinate/3"
	// MaxAttempts bounds the plans made for one query.
	MaxAttempts = 8
	// MaxQuestion is the most bytes in a question: its text, its parameters, its tickets and the rules' names.
	MaxQuestion = query.MaxSQL + sqlparam.MaxBytes + 64*query.MaxParams + 256<<10
)

// Want is what a question asks for.
type Want uint8

// What a question may ask for.
const (
	WantRows Want = iota + 1
	WantPlan
	WantAnalysis
	WantTables
	WantParams
	WantColumns
)

// Question is a query that a member asks a node to coordinate. The member stays its requester.
type Question struct {
	Want    Want
	Request query.Request
	// Tickets has one for each of MaxAttempts, since sites tell runs apart by their tickets.
	Tickets []exchange.Ticket
	// Salt keeps the sites, which see the tickets, from guessing the text from its digest.
	Salt string
	// Follow asks for the query's progress in each heartbeat, and for more frequent ones.
	Follow bool `msgpack:",omitempty"`
}

// Digest returns that of the question's text and values, which its tickets sign.
func (q Question) Digest() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", q.Salt, q.Request.SQL, sqlparam.Key(q.Request.Params))))
}

// Reply is a coordinator's message to a client. Unless it is final, it is a heartbeat.
type Reply struct {
	Final    bool            `msgpack:",omitempty"`
	Progress *query.Progress `msgpack:",omitempty"`

	// Rows describes the parcel's body, which is the whole answer.
	Rows        *AnswerHeader      `msgpack:",omitempty"`
	Plan        *query.Explanation `msgpack:",omitempty"`
	Tables      catalog.Catalog    `msgpack:",omitempty"`
	Description *query.Description `msgpack:",omitempty"`
	// Down comes with Tables, and names the nodes that the coordinator cannot reach.
	Down []string `msgpack:",omitempty"`

	Failure *fault.Error `msgpack:",omitempty"`
	// Obstacles come with a refusal of the requester.
	Obstacles []query.Obstacle `msgpack:",omitempty"`
	// Busy says that any other node may do better.
	Busy bool `msgpack:",omitempty"`
	// Eligible names the nodes that satisfy the query's labels, if the coordinator does not.
	Eligible []string `msgpack:",omitempty"`
	// Unsigned names the tables that the query reads and the tickets do not have.
	Unsigned []string `msgpack:",omitempty"`
}

// AnswerHeader describes the rows that follow a reply.
type AnswerHeader struct {
	Columns  []catalog.Column
	Warnings []string
	Encoding engine.Encoding
	// Attempt is the index of the ticket under which they were made.
	Attempt int
}

// Answers reports whether a final reply is a well-formed one to a question.
func (r Reply) Answers(q Question) bool {
	if r.Failure != nil {
		return r.Failure.Kind >= fault.Failed && r.Failure.Kind <= fault.Unreachable
	}
	switch q.Want {
	case WantRows:
		if h := r.Rows; h == nil || h.Encoding.IsText() == q.Request.Parquet || h.Attempt < 0 || h.Attempt >= MaxAttempts {
			return false
		}
		if r.Plan == nil {
			return !q.Request.WithPlan
		}
	case WantParams, WantColumns:
		return r.Description != nil && len(r.Description.Params) == len(q.Request.Params)
	case WantTables:
		return !slices.ContainsFunc(r.Tables, func(t *catalog.Table) bool { return t == nil || slices.Contains(t.Parts, nil) })
	}
	return wellFormed(r.Plan)
}

// wellFormed reports whether a plan has fragments, each of which reads only earlier ones.
func wellFormed(plan *query.Explanation) bool {
	if plan == nil || len(plan.Fragments) == 0 {
		return false
	}
	for id, f := range plan.Fragments {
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
