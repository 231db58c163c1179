package query

import (
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
)

// A query that is planned again would send again all that had already crossed a
// slow link. So a consumer keeps what a failed attempt brought it, and the next
// producer, be it another copy of the shard, leaves out as much of the start of
// its own piece as is the same to the byte. No answer rests on the copies being
// alike, or on the order of their rows: where the bytes differ, they are sent.

const (
	// A remnant is known by the digest of its first headBytes, and compared in up to mostBlocks.
	headBytes  = 64 << 10
	mostBlocks = 256
	// remnantLife is how long a site waits for the next attempt, of which it is not told.
	remnantLife = 10 * time.Second
	// handOverWait is how long an attempt waits for the one before it to wind up.
	handOverWait = time.Second
)

type digest = [sha256.Size]byte

// digestOf returns the zero digest, which matches nothing, for bytes that cannot be read.
func digestOf(data *spool.File, offset, size int64) digest {
	h := sha256.New()
	if _, err := io.CopyN(h, io.NewSectionReader(data, offset, size), size); err != nil {
		return digest{}
	}
	return digest(h.Sum(nil))
}

// holding answers a shipment's Head with the digests of a remnant's blocks, if there is one.
type holding struct {
	Block   int64    `msgpack:",omitempty"`
	Digests []digest `msgpack:",omitempty"`
}

// remnant is as much of a piece as had arrived when its attempt failed.
type remnant struct {
	data       *spool.File
	provenance exchange.Provenance
}

// attemptID keeps one requester's or coordinator's remnants from another's query.
type attemptID struct{ id, requester, coordinator string }

func (r *run) attemptID(id string) attemptID {
	return attemptID{id, r.Ticket.Requester, r.Ticket.Coordinator}
}

// remnants holds those that no run has taken over.
type remnants struct {
	mu   sync.Mutex
	left map[attemptID][]remnant
}

func (rs *remnants) leave(id attemptID, list []remnant) {
	if len(list) == 0 {
		return
	}
	discard(rs.take(id))
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.left == nil {
		rs.left = map[attemptID][]remnant{}
	}
	rs.left[id] = list
	time.AfterFunc(remnantLife, func() { discard(rs.take(id)) })
}

func (rs *remnants) take(id attemptID) []remnant {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	defer delete(rs.left, id)
	return rs.left[id]
}

func (rs *remnants) close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, list := range rs.left {
		discard(list)
	}
	rs.left = nil
}

func discard(list []remnant) {
	for _, rem := range list {
		rem.data.Close()
	}
}

// inherit takes over what the attempt before this one left at the site.
func (r *run) inherit() {
	r.inheriting.Do(func() {
		if r.Earlier == "" {
			return
		}
		r.mu.Lock()
		earlier := r.runs[r.Earlier]
		r.mu.Unlock()
		if earlier != nil {
			select {
			case <-earlier.closed:
			case <-r.ctx.Done():
			case <-time.After(handOverWait):
			}
		}
		r.inherited = r.remnants.take(r.attemptID(r.Earlier))
	})
}

// remnantFor takes the remnant that starts as a producer's piece does. Even that it
// exists is data, so the producer must satisfy its label.
func (r *run) remnantFor(stream *mesh.Stream, head digest) (found remnant) {
	r.inherit()
	r.choosing.Lock()
	defer r.choosing.Unlock()
	if i := slices.IndexFunc(r.inherited, func(rem remnant) bool {
		return r.door.Admits(r.pass, stream.Peer(), rem.provenance) && digestOf(rem.data, 0, headBytes) == head
	}); i >= 0 {
		found = r.inherited[i]
		r.inherited = slices.Delete(r.inherited, i, i+1)
	}
	return found
}

// resume is the consumer's side. It returns the producer's next parcel, and the
// start of the piece if that parcel goes on from one.
func (r *run) resume(stream *mesh.Stream, head digest) (next exchange.Parcel[shipment], start *spool.File, err error) {
	rem := r.remnantFor(stream, head)
	reply := exchange.Parcel[holding]{Provenance: rem.provenance, What: "digests"}
	if h := &reply.Message; rem.data != nil {
		h.Block = max(headBytes, rem.data.Size()/mostBlocks+1)
		for offset := int64(0); offset+h.Block <= rem.data.Size(); offset += h.Block {
			h.Digests = append(h.Digests, digestOf(rem.data, offset, h.Block))
		}
	}
	if err = exchange.Send(r.door, r.pass, stream, reply, nil); err == nil {
		_ = stream.SetReadDeadline(time.Time{}) // the producer must first make what it compares
		next, err = exchange.Receive[shipment](stream)
	}
	if skip := next.Message.Skip; err == nil && skip != 0 {
		if skip < 0 || skip > reply.Message.Block*int64(len(reply.Message.Digests)) {
			err = errors.New("it left out bytes that had not arrived")
		} else if err = rem.data.Truncate(skip); err == nil {
			return next, rem.data, nil
		}
	}
	if rem.data != nil {
		rem.data.Close()
	}
	return next, nil, err
}

// arrived is the producer's side. It returns how much of its piece the consumer has.
func (r *run) arrived(s *mesh.Stream, out *outflow) (same int64, err error) {
	data := out.slot.piece.Data
	if r.Earlier == "" || data.Size() < leastParcel {
		return 0, nil
	}
	ask := shipment{Query: r.Ticket.ID, Fragment: out.fragment, Head: new(digestOf(data, 0, headBytes))}
	if err := exchange.Send(r.door, r.pass, s, exchange.Parcel[shipment]{Provenance: out.provenance, What: "digests", Message: ask}, nil); err != nil {
		return 0, err
	}
	reply, err := exchange.ReceiveWithin[holding](s, receiptWait)
	held := reply.Message
	if err != nil || held.Block < headBytes || held.Block > spool.MaxSize {
		return 0, err
	}
	for _, theirs := range held.Digests {
		size, _, _, err := out.await(r.ctx, same+held.Block)
		if err != nil || size < same+held.Block || theirs == (digest{}) || digestOf(data, same, held.Block) != theirs {
			return same, err
		}
		same += held.Block
	}
	return same, nil
}
