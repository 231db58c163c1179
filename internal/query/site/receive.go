package site

import (
	"context"
	"fmt"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/protocol"
)

// maxMetadata is the most entries in a piece's metadata.
const maxMetadata = 16 * protocol.MaxFragments

// pieceParcel is one parcel of a piece.
type pieceParcel = exchange.Parcel[protocol.PieceHeader]

// servePiece takes a piece into the slot that awaits it.
func (s *Site) servePiece(stream *mesh.Stream) {
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	first, err := exchange.Receive[protocol.PieceHeader](stream)
	if err != nil {
		return
	}
	r, waited := s.runs.claim(s.life, first.Message, stream.Peer().Name)
	if r == nil {
		return
	}
	defer r.receiving.Done()
	sl := r.slots[first.Message.Fragment]
	cancelReset := context.AfterFunc(r.ctx, func() { _ = stream.Reset() })
	if err := r.receive(stream, first, sl); err != nil {
		r.fail(err, exchange.Provenance{})
		return
	}
	// The query may end as soon as the slot is filled, and a reset would overtake the acknowledgement.
	cancelReset()
	ack := protocol.AckPrompt
	if waited {
		ack = protocol.AckLate
	}
	_, _ = stream.Write([]byte{ack}) // if this is lost, the producer reports the link
	close(sl.filled)
	if s.trace.Arrived != nil {
		s.trace.Arrived(sl.from)
	}
}

// receive reads a piece into a slot, from its first parcel on.
func (r *Run) receive(stream *mesh.Stream, parcel pieceParcel, sl *slot) (err error) {
	broken := func(err error) error {
		return transferError(protocol.Route{From: sl.from, Via: stream.Via(), To: r.node}, err)
	}
	var data *spool.File
	if head := parcel.Message.Head; head != nil {
		parcel, data, err = r.resumer.offer(r.ctx, stream, *head)
		if err != nil {
			return broken(err)
		}
	}
	if data == nil {
		data, err = r.engine.Spool.New()
		if err != nil {
			return err
		}
	}
	sl.Piece = &engine.Piece{Data: data}
	arrived := func(bytes int) {
		if r.coordinator.Received != nil {
			r.coordinator.Received(sl.from, bytes)
		}
	}
	for {
		if parcel.Size < 0 || parcel.Size > spool.MaxSize-data.Size() {
			return fmt.Errorf("node %s declared a piece of more than %d GiB", sl.from, spool.MaxSize>>30)
		}
		sl.Provenance = sl.Provenance.Join(parcel.Provenance)
		if err := protocol.ReadBody(data, stream, parcel.Size, arrived); err != nil {
			return broken(err)
		}
		if parcel.Message.End != nil {
			return r.applyManifest(parcel, sl)
		}
		// The producer may compute for any time, and the coordinator watches that it lives.
		_ = stream.SetReadDeadline(time.Time{})
		parcel, err = exchange.Receive[protocol.PieceHeader](stream)
		if err != nil {
			return broken(err)
		}
	}
}

// applyManifest checks what a piece's last parcel says of it, since its columns go into SQL.
func (r *Run) applyManifest(last pieceParcel, sl *slot) error {
	manifest := last.Message.End
	if len(manifest.Columns) == 0 || manifest.Metadata.Len() > maxMetadata || r.engine.ValidateTypes(r.ctx, manifest.Columns) != nil {
		return fmt.Errorf("node %s sent a malformed piece", sl.from)
	}
	sl.Piece.Columns, sl.Piece.Encoding, sl.Piece.Rows = manifest.Columns, manifest.Encoding, last.Rows
	sl.Metadata = manifest.Metadata
	return nil
}
