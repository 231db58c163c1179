package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
)

var (
	// errNoRoom is a failure to keep an answer, which no other coordinator would cure.
	errNoRoom    = errors.New("cannot keep the answer")
	errMalformed = errors.New("its reply is malformed")
)

// response is a final reply, with its rows if it has any.
type response struct {
	protocol.Reply
	piece      *engine.Piece
	pass       exchange.Pass
	provenance exchange.Provenance
}

// call puts a question to one coordinator, with tickets for the tables. An error means that no whole reply came.
func (c *Client) call(ctx context.Context, name string, rtt time.Duration, q protocol.Question, tables []string) (response, error) {
	tracker := q.Request.Tracker
	tracker.Enter("")
	var passes [protocol.MaxAttempts]exchange.Pass
	ticket := exchange.Ticket{Coordinator: name, Bearer: q.Request.Bearer, Text: q.Digest(), Tables: tables}
	for i := range passes {
		passes[i] = exchange.NewPass(c.mesh, ticket)
		q.Tickets = append(q.Tickets, passes[i].Ticket())
	}
	stream, err := c.mesh.Open(ctx, name, protocol.Coordinate)
	if err != nil {
		return response{}, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	_ = stream.SetWriteDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the write itself
	if err := wire.Write(stream, q); err != nil {
		return response{}, mesh.Plain(err)
	}
	parcel, err := awaitReply(stream, protocol.Heartbeat.TimeoutOver(rtt), tracker)
	if err != nil {
		return response{}, err
	}
	r := response{Reply: parcel.Message, pass: passes[0], provenance: parcel.Provenance}
	if !r.Answers(q) {
		return response{}, errMalformed
	}
	if r.Failure != nil || q.Want != protocol.WantRows {
		return r, nil
	}
	tracker.Enter(query.Receiving)
	r.pass = passes[r.Rows.Attempt]
	r.piece, err = c.readRows(stream, parcel, tracker)
	return r, err
}

// awaitReply reads heartbeats until the final reply.
func awaitReply(stream *mesh.Stream, timeout time.Duration, tracker *query.Tracker) (exchange.Parcel[protocol.Reply], error) {
	for {
		parcel, err := exchange.ReceiveWithin[protocol.Reply](stream, timeout)
		switch {
		case err != nil:
			return parcel, mesh.Plain(err)
		case parcel.Message.Final:
			return parcel, nil
		case parcel.Message.Progress != nil:
			tracker.Set(*parcel.Message.Progress)
		}
	}
}

// readRows takes a body whose length was declared, so a broken stream is never taken for its end.
func (c *Client) readRows(stream *mesh.Stream, parcel exchange.Parcel[protocol.Reply], tracker *query.Tracker) (*engine.Piece, error) {
	if parcel.Size < 0 || parcel.Size > spool.MaxSize {
		return nil, errMalformed
	}
	data, err := c.spool.New()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoRoom, err)
	}
	if err := protocol.ReadBody(data, stream, parcel.Size, tracker.AddBytes); err != nil {
		data.Close()
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return nil, fmt.Errorf("%w: %w", errNoRoom, err)
		}
		return nil, mesh.Plain(err)
	}
	header := parcel.Message.Rows
	return &engine.Piece{Columns: header.Columns, Encoding: header.Encoding, Rows: parcel.Rows, Data: data}, nil
}
