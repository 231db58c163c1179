package agent

import (
	"context"
	"database/sql"
	"errors"
	"iter"

	"github.com/edged/edged/internal/api"
)

// Answer is the answer to a query. It is not safe for concurrent use.
type Answer struct {
	Columns []Column
	// Warnings belong beside the rows. One says, for instance, that a release rule left out small cells.
	Warnings []string

	next   func() (pulled, bool)
	stop   func()
	closed bool
}

// pulled is a row, or the error that ends the rows.
type pulled struct {
	row []*string
	err error
}

// Column is a column of an answer.
type Column struct {
	Name string
	// Type is DuckDB's, such as "DECIMAL(10,2)".
	Type string
}

// errLeft ends a query whose answer was closed.
var errLeft = errors.New("the answer was closed")

// Query runs one SELECT across the cluster, as this node and under its labels. The
// params are the values of $1, $2 and so on, each of the type that its place suggests.
// The context bounds the reading of the rows too. The caller must close the answer.
func (n *Node) Query(ctx context.Context, query string, params ...string) (*Answer, error) {
	client, err := n.client()
	if err != nil {
		return nil, err
	}
	a, req := &Answer{}, api.QueryRequest{SQL: query}
	for _, value := range params {
		req.Params = append(req.Params, api.Param{Value: &value})
	}
	a.next, a.stop = iter.Pull(func(yield func(pulled) bool) {
		if err := client.Query(ctx, req, puller{a, yield}); err != nil && !errors.Is(err, errLeft) {
			yield(pulled{err: err})
		}
	})
	if head, _ := a.next(); head.err != nil {
		a.Close()
		return nil, head.err
	}
	return a, nil
}

// Rows yields the rows that have not been read yet, with each value as DuckDB prints it.
// They stream, so an answer need not fit in memory. After an error, the rows were not all.
func (a *Answer) Rows() iter.Seq2[[]sql.NullString, error] {
	return func(yield func([]sql.NullString, error) bool) {
		for !a.closed {
			if p, ok := a.next(); !ok || !yield(nullable(p.row), p.err) {
				return
			}
		}
		yield(nil, errLeft)
	}
}

// Close frees the answer, whose rows then yield an error. Closing it twice does no harm.
func (a *Answer) Close() { a.closed = true; a.stop() }

func nullable(values []*string) (row []sql.NullString) {
	for _, v := range values {
		var value sql.NullString
		if v != nil {
			value = sql.NullString{String: *v, Valid: true}
		}
		row = append(row, value)
	}
	return row
}

// puller is the [api.Rows] that pauses after the head and after each row.
type puller struct {
	answer *Answer
	yield  func(pulled) bool
}

func (p puller) Head(head api.Head) error {
	for _, c := range head.Columns {
		p.answer.Columns = append(p.answer.Columns, Column{c.Name, c.Type})
	}
	p.answer.Warnings = head.Warnings
	return p.Row(nil)
}

func (p puller) Row(row []*string) error {
	if !p.yield(pulled{row: row}) {
		return errLeft
	}
	return nil
}
