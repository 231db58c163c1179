package site

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/privacy"
)

// A query that is planned again would send again all that had already crossed a
// slow link. So a consumer keeps what a failed attempt brought it, and the next
// producer, be it another copy of the shard, leaves out as much of the start of
// its own piece as is the same to the byte. No answer rests on the copies being
// alike, or on the order of their rows: where the bytes differ, they are sent.
// A scan usually gives the same bytes again; a join or a grouping on several threads may not.

const (
	// A partial piece is known by the digest of its first headBytes, and compared in up to maxBlocks.
	headBytes = 64 << 10
	maxBlocks = 256
	// takeOverTimeout is how long an attempt waits for the one before it to close.
	takeOverTimeout = time.Second
)

// digestOf returns the zero digest, which matches nothing, for bytes that cannot be read.
func digestOf(data *spool.File, offset, size int64) protocol.Digest {
	h := sha256.New()
	if _, err := io.CopyN(h, io.NewSectionReader(data, offset, size), size); err != nil {
		return protocol.Digest{}
	}
	return protocol.Digest(h.Sum(nil))
}

// resumeOffset is the producer's side. It returns how much of its piece the consumer has.
func (s *sender) resumeOffset(ctx context.Context, stream *mesh.Stream, out *growingPiece) (same int64, err error) {
	data := out.slot.Piece.Data
	if s.order.Earlier == "" || data.Size() < minParcel {
		return 0, nil
	}
	ask := s.parcel(out, "digests")
	ask.Message.Head = new(digestOf(data, 0, headBytes))
	if err := exchange.Send(s.door, s.pass, stream, ask, nil); err != nil {
		return 0, err
	}
	reply, err := exchange.ReceiveWithin[protocol.Blocks](stream, ackTimeout)
	blocks := reply.Message
	if err != nil || blocks.Size < headBytes || blocks.Size > spool.MaxSize {
		return 0, err
	}
	for _, theirs := range blocks.Digests {
		size, _, _, err := out.await(ctx, same+blocks.Size)
		if err != nil || size < same+blocks.Size || theirs == (protocol.Digest{}) || digestOf(data, same, blocks.Size) != theirs {
			return same, err
		}
		same += blocks.Size
	}
	return same, nil
}

// resumer is the consumer's side, for one run.
type resumer struct {
	door  *exchange.Door
	pass  exchange.Pass
	order *protocol.Order
	runs  *registry
	store *partialStore

	once sync.Once
	// pieces is set under once, and then guarded by mu.
	mu     sync.Mutex
	pieces []partialPiece
}

func (r *resumer) key(id string) attemptKey {
	return attemptKey{id, r.order.Ticket.Requester, r.order.Ticket.Coordinator}
}

// takeOver takes what the attempt before this one left at the site. Only its first call does anything.
func (r *resumer) takeOver(ctx context.Context) {
	r.once.Do(func() {
		if r.order.Earlier == "" {
			return
		}
		if earlier := r.runs.get(r.order.Earlier); earlier != nil {
			select {
			case <-earlier.closed:
			case <-ctx.Done():
			case <-time.After(takeOverTimeout):
			}
		}
		r.pieces = r.store.take(r.key(r.order.Earlier))
	})
}

// match takes the partial piece that starts as a producer's does, if there is one. Even
// that it exists is data, so the producer must satisfy its label.
func (r *resumer) match(producer privacy.Member, head protocol.Digest) partialPiece {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, p := range r.pieces {
		if r.door.Admits(r.pass, producer, p.provenance) && digestOf(p.data, 0, headBytes) == head {
			r.pieces = slices.Delete(r.pieces, i, i+1)
			return p
		}
	}
	return partialPiece{}
}

// offer tells a producer what has arrived of its piece. It returns the producer's next
// parcel, and the start of the piece if that parcel goes on from one.
func (r *resumer) offer(ctx context.Context, stream *mesh.Stream, head protocol.Digest) (next pieceParcel, start *spool.File, err error) {
	r.takeOver(ctx)
	partial := r.match(stream.Peer(), head)
	defer func() {
		if start == nil && partial.data != nil {
			partial.data.Close()
		}
	}()
	blocks := partial.blocks()
	if err := exchange.Send(r.door, r.pass, stream, exchange.Parcel[protocol.Blocks]{Provenance: partial.provenance, What: "digests", Message: blocks}, nil); err != nil {
		return next, nil, err
	}
	_ = stream.SetReadDeadline(time.Time{}) // the producer must first make what it compares
	next, err = exchange.Receive[protocol.PieceHeader](stream)
	skip := next.Message.Skip
	if err != nil || skip == 0 {
		return next, nil, err
	}
	if skip < 0 || skip > blocks.Size*int64(len(blocks.Digests)) {
		return next, nil, errors.New("it left out bytes that had not arrived")
	}
	if err := partial.data.Truncate(skip); err != nil {
		return next, nil, err
	}
	return next, partial.data, nil
}

// close leaves what the run received, and what it took over and did not use, to the next attempt, or else frees it.
func (r *resumer) close(received []partialPiece, keep bool) {
	pieces := slices.Concat(r.pieces, received)
	if keep {
		r.store.put(r.key(r.order.Ticket.ID), pieces)
	} else {
		discard(pieces)
	}
}
