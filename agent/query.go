package agent

import (
	"context"
	"database/sql"
	"errors"
	"iter"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/life"
)

// A query runs ahead of its reader by up to bufferedBatches of about batchBytes. So a
// small answer holds nothing of the node's, and a reader that pauses never holds up Close.
const (
	batchBytes      = 64 << 10
	bufferedBatches = 4
	// valueOverhead is counted for each value, so that a batch of NULLs fills too.
	valueOverhead = 4
)

// Answer is the answer to a query. It is not safe for concurrent use.
type Answer struct {
	Columns []Column
	// Warnings belong beside the rows. One says, for instance, that a release rule left out small cells.
	Warnings []string

	ctx    context.Context
	cancel context.CancelCauseFunc
	buffer *rowBuffer
	// unread is the rest of the latest batch.
	unread [][]sql.NullString
	// ended says that the end of the rows, or their error, has been yielded.
	ended, closed bool
}

// Column is a column of an answer.
type Column struct {
	Name string
	// Type is DuckDB's, such as "DECIMAL(10,2)".
	Type string
}

var errAnswerClosed = errors.New("the answer was closed")

// Query runs one SELECT across the cluster, as this node and under its labels. The
// params are the values of $1, $2 and so on, each of the type that its place suggests.
// The context bounds the reading of the rows too. The caller must close the answer.
func (n *Node) Query(ctx context.Context, query string, params ...string) (*Answer, error) {
	req := api.QueryRequest{SQL: validUTF8(query)}
	for _, value := range params {
		req.Params = append(req.Params, api.Param{Value: new(validUTF8(value))})
	}
	ctx, cancel := context.WithCancelCause(ctx)
	buffer := &rowBuffer{head: make(chan api.Head, 1), batches: make(chan [][]sql.NullString, bufferedBatches)}
	// Taken before the call's checks, so that no loss of rights can fall between them.
	clearance := n.service.Clearance()
	go func() {
		buffer.end(n.call(ctx, func(ctx context.Context) error {
			ctx, cancel := life.Within(ctx, clearance)
			defer cancel()
			buffer.ctx = ctx
			return n.service.Query(ctx, req, buffer)
		}))
	}()
	head, ok := <-buffer.head
	if !ok {
		cancel(nil)
		return nil, buffer.err
	}
	a := &Answer{Warnings: head.Warnings, ctx: ctx, cancel: cancel, buffer: buffer}
	for _, c := range head.Columns {
		a.Columns = append(a.Columns, Column{c.Name, c.Type})
	}
	return a, nil
}

// validUTF8 replaces each byte that is no part of a character with U+FFFD, as JSON does on the socket.
func validUTF8(text string) string { return string([]rune(text)) }

// Rows yields the rows that have not been read yet, with each value as DuckDB prints it.
// They stream, so an answer need not fit in memory. After an error, the rows were not all.
func (a *Answer) Rows() iter.Seq2[[]sql.NullString, error] {
	return func(yield func([]sql.NullString, error) bool) {
		for !a.closed {
			if a.ended {
				return
			}
			row, err := a.next()
			a.ended = row == nil
			if row == nil && err == nil || !yield(row, err) {
				return
			}
		}
		yield(nil, errAnswerClosed)
	}
}

// next returns nil after the last row.
func (a *Answer) next() ([]sql.NullString, error) {
	if len(a.unread) == 0 {
		batch, ok := a.buffer.next()
		if !ok {
			return nil, a.buffer.err
		}
		a.unread = batch
	}
	if a.ctx.Err() != nil {
		return nil, context.Cause(a.ctx)
	}
	row := a.unread[0]
	a.unread = a.unread[1:]
	return row, nil
}

// Close frees the answer, whose rows then yield an error. Closing it twice does no harm.
func (a *Answer) Close() {
	a.closed = true
	a.cancel(errAnswerClosed)
}

// rowBuffer is the [api.Rows] that carries an answer from its query's goroutine to its reader.
type rowBuffer struct {
	head    chan api.Head
	batches chan [][]sql.NullString

	// The query's goroutine owns the rest until it closes the channels.
	ctx     context.Context
	filling [][]sql.NullString
	size    int
	err     error
}

func (b *rowBuffer) Head(head api.Head) error {
	b.head <- head
	return nil
}

func (b *rowBuffer) Row(values []*string) error {
	row := make([]sql.NullString, len(values))
	for i, v := range values {
		if v != nil {
			row[i] = sql.NullString{String: *v, Valid: true}
		}
		b.size += len(row[i].String) + valueOverhead
	}
	b.filling = append(b.filling, row)
	if b.size < batchBytes {
		return nil
	}
	select {
	case b.batches <- b.filling:
		b.filling, b.size = nil, 0
		return nil
	case <-b.ctx.Done():
		return context.Cause(b.ctx)
	}
}

func (b *rowBuffer) end(err error) {
	b.err = err
	close(b.head)
	close(b.batches)
}

// next waits for a batch, and reports whether there was another.
func (b *rowBuffer) next() ([][]sql.NullString, bool) {
	if batch, ok := <-b.batches; ok {
		return batch, true
	}
	last := b.filling
	b.filling = nil
	return last, len(last) > 0
}
