package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
)

func (s *Service) servePiece(stream *mesh.Stream) {
	_ = stream.SetReadDeadline(time.Now().Add(exchange.Stall))
	parcel, err := exchange.Receive[shipment](stream)
	if err != nil {
		return
	}
	r, sl, receipt := s.claim(parcel.Message, stream.Peer().Name)
	if r == nil {
		return
	}
	defer r.receiving.Done()
	keep := context.AfterFunc(r.ctx, func() { _ = stream.Reset() })
	if err := r.receive(stream, parcel, sl); err != nil {
		r.fail(err, exchange.Provenance{})
		return
	}
	// The query may end as soon as the slot is filled, and a reset would overtake the receipt.
	keep()
	_, _ = stream.Write([]byte{receipt}) // if this is lost, the producer reports the link
	close(sl.filled)
}

// claim returns the slot that awaits a shipment from a site, if there is one.
func (s *Service) claim(sh shipment, from string) (*run, *slot, byte) {
	timeout := time.After(orderTime)
	for receipt := receiptPrompt; ; receipt = receiptLate {
		s.mu.Lock()
		r, started := s.runs[sh.Query], s.started
		if s.ended.Contains(sh.Query) {
			s.mu.Unlock()
			return nil, nil, 0
		}
		if r != nil {
			defer s.mu.Unlock()
			sl := r.slots[sh.Fragment]
			if sl == nil || sl.claimed || sl.from != from {
				return nil, nil, 0
			}
			sl.claimed = true
			r.receiving.Add(1)
			return r, sl, receipt
		}
		s.mu.Unlock()
		select {
		case <-started:
		case <-timeout:
			return nil, nil, 0
		case <-s.life.Done():
			return nil, nil, 0
		}
	}
}

// receive reads a piece into a slot, from its first parcel on.
func (r *run) receive(stream *mesh.Stream, parcel exchange.Parcel[shipment], sl *slot) (err error) {
	var data *spool.File
	if head := parcel.Message.Head; head != nil {
		parcel, data, err = r.resume(stream, *head)
	}
	if err == nil && data == nil {
		if data, err = r.engine.Spool.New(); err != nil {
			return err
		}
	}
	if data != nil {
		sl.piece = &engine.Piece{Data: data}
	}
	for err == nil {
		if parcel.Size < 0 || parcel.Size > spool.MaxSize-data.Size() {
			return fmt.Errorf("node %s declared a piece of more than %d GiB", sl.from, spool.MaxSize>>30)
		}
		sl.provenance = sl.provenance.Join(parcel.Provenance)
		if err = exchange.ReadBody(telling{data, func(n int) { r.heard(sl.from); r.tracker.received(n) }}, stream, parcel.Size); err != nil || parcel.Message.End != nil {
			break
		}
		// The producer may compute for any time, and the coordinator watches that it lives.
		_ = stream.SetReadDeadline(time.Time{})
		parcel, err = exchange.Receive[shipment](stream)
	}
	if _, ours := errors.AsType[*fault.Error](err); ours {
		return err
	} else if err != nil {
		return &brokenLink{route{sl.from, stream.Via(), r.name()}, err}
	}
	end := parcel.Message.End
	if len(end.Columns) == 0 || len(end.Trail.Measured)+len(end.Trail.Versions)+len(end.Trail.Notices)+len(end.Trail.Ages) > 16*maxFragments || r.engine.Sound(r.ctx, end.Columns) != nil {
		return fmt.Errorf("node %s sent a malformed piece", sl.from)
	}
	sl.piece.Columns, sl.piece.Encoding, sl.piece.Rows, sl.trail = end.Columns, end.Encoding, parcel.Rows, end.Trail
	return nil
}

// telling is a writer that tells of each write.
type telling struct {
	io.Writer
	tell func(bytes int)
}

func (t telling) Write(b []byte) (int, error) {
	t.tell(len(b))
	return t.Writer.Write(b)
}
