package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/spool"
)

// ackWait bounds the time for what the network has buffered to drain.
const ackWait = time.Minute

// brokenLink is a transfer that the network ended.
type brokenLink struct {
	from, to string
	err      error
}

func (b *brokenLink) Error() string {
	return fmt.Sprintf("a transfer from node %s to node %s failed: %v", b.from, b.to, b.err)
}

// send delivers a fragment's output to a site that reads it.
func (r *run) send(to string, id int, piece *engine.Piece, mark exchange.Mark) error {
	s, err := r.mesh.Open(r.ctx, to, pieceProtocol)
	if err != nil {
		return &brokenLink{r.name(), to, err}
	}
	defer s.Close()
	defer context.AfterFunc(r.ctx, func() { _ = s.Reset() })()
	start := time.Now()
	err = exchange.Send(r.door, r.pass, s, exchange.Parcel[shipment]{
		Mark: mark, What: "rows", Rows: piece.Rows, Size: piece.Data.Size(),
		Message: shipment{Query: r.Ticket.ID, Fragment: id, Columns: piece.Columns},
	}, piece.Data.Reader())
	if _, fromDoor := errors.AsType[*fault.Error](err); fromDoor {
		return err
	}
	if err == nil {
		_ = s.SetReadDeadline(time.Now().Add(ackWait)) // a dead stream fails the read itself
		_, err = io.ReadFull(s, make([]byte, 1))
	}
	if err != nil {
		return &brokenLink{r.name(), to, err}
	}
	r.cluster.Observe(to, s.Via(), piece.Data.Size(), time.Since(start))
	return nil
}

func (s *Service) servePiece(stream *mesh.Stream) {
	_ = stream.SetReadDeadline(time.Now().Add(exchange.Stall))
	parcel, err := exchange.Receive[shipment](stream)
	if err != nil {
		return
	}
	r, sl := s.claim(parcel.Message, stream.Peer().Name)
	if r == nil {
		return
	}
	defer r.receiving.Done()
	defer context.AfterFunc(r.ctx, func() { _ = stream.Reset() })()
	piece, err := r.receive(stream, parcel)
	if err != nil {
		r.fail(err, exchange.Mark{})
		// The producer takes a closed stream for a broken link, so let the true cause arrive first.
		<-r.ctx.Done()
		return
	}
	_, _ = stream.Write([]byte{1}) // if this is lost, the producer reports the link
	sl.fill(piece, parcel.Mark)
}

// claim returns the slot that awaits a shipment from a site, if there is one.
func (s *Service) claim(sh shipment, from string) (*run, *slot) {
	timeout := time.After(orderWait)
	for {
		s.mu.Lock()
		r, started := s.runs[sh.Query], s.started
		if r != nil {
			defer s.mu.Unlock()
			sl := r.slots[sh.Fragment]
			if sl == nil || sl.claimed || sl.from != from {
				return nil, nil
			}
			sl.claimed = true
			r.receiving.Add(1)
			return r, sl
		}
		s.mu.Unlock()
		select {
		case <-started:
		case <-timeout:
			return nil, nil
		case <-s.life.Done():
			return nil, nil
		}
	}
}

func (r *run) receive(stream *mesh.Stream, parcel exchange.Parcel[shipment]) (*engine.Piece, error) {
	from, columns := stream.Peer().Name, parcel.Message.Columns
	if parcel.Size <= 0 || parcel.Size > spool.MaxSize || len(columns) == 0 || r.engine.Sound(r.ctx, columns) != nil {
		return nil, fmt.Errorf("node %s sent a malformed piece", from)
	}
	data, err := r.engine.Spool.New()
	if err != nil {
		return nil, err
	}
	if err := exchange.ReadBody(progress{data, func() { r.heard(from) }}, stream, parcel.Size); err != nil {
		data.Close()
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return nil, err
		}
		return nil, &brokenLink{from, r.name(), err}
	}
	return &engine.Piece{Columns: columns, Rows: parcel.Rows, Data: data}, nil
}

// progress is a writer that tells of each write.
type progress struct {
	io.Writer
	tell func()
}

func (p progress) Write(b []byte) (int, error) {
	p.tell()
	return p.Writer.Write(b)
}
