package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/privacy"
)

const (
	// receiptWait bounds the time for what the network has buffered to drain.
	receiptWait = time.Minute
	// A piece that is still being made leaves in parcels of at least leastParcel,
	// and of a quarter of what has gone, so that the audit log gets few entries.
	leastParcel = 256 << 10
	// typicalPiece is the size for which a way is judged before the true one is known.
	typicalPiece = 32 << 10
	// A link is fast, or slow, if it carries more, or fewer, than so many bytes in
	// the time that the site takes over a row.
	fastLink = 2
	slowLink = 1.0 / 256
)

// brokenLink is a transfer that the network ended.
type brokenLink struct {
	route
	err error
}

func (b *brokenLink) Error() string {
	return fmt.Sprintf("a transfer from node %s to node %s failed: %s", b.From, b.To, fault.From(mesh.Plain(b.err)).Cause)
}

// relays returns the test of whether a node may carry data with a label. It could
// read none of it, but would see how much there is.
func relays(snap discovery.Snapshot, label privacy.Label) func(string) bool {
	return func(name string) bool {
		n, _ := snap.Node(name)
		return label.Admits(n.Member)
	}
}

// detour returns the quickest way to a node that is open now. A better one is opened for next time.
func (s *Service) detour(snap discovery.Snapshot, to string, bytes int64, label privacy.Label) (via string, link discovery.Link) {
	if via, link = snap.Route(s.name(), to, float64(bytes), relays(snap, label)); via != "" && !s.mesh.Warm(to, via) {
		return "", snap.Link(s.name(), to)
	}
	return via, link
}

func (r *run) way(to string, bytes int64, label privacy.Label) (via string, link discovery.Link) {
	snap := r.cluster.Snapshot()
	if r.Direct {
		return "", snap.Link(r.name(), to)
	}
	return r.detour(snap, to, bytes, label)
}

// encoding compresses an output as hard as the slowest link that it takes deserves.
func (r *run) encoding(f fragment, provenance exchange.Provenance) engine.Encoding {
	f.Text = f.Text && !r.Parquet
	rate := math.Inf(1)
	for _, to := range f.To {
		_, link := r.way(to, typicalPiece, provenance.Label)
		rate = min(rate, link.Rate)
	}
	// An answer goes on to a requester that handed its query on.
	if t := r.Ticket; f.Text && t.Requester != t.Coordinator {
		rate = min(rate, r.cluster.Snapshot().Link(t.Coordinator, t.Requester).Rate)
	}
	switch bytesPerRow := rate / r.engine.Speed; {
	case f.Text && bytesPerRow > fastLink:
		return engine.Text
	case f.Text:
		return engine.TextZstd
	case slices.ContainsFunc(f.Scans, r.isReplica):
		// Whatever their links, all copies must give the same bytes, for one to resume another's transfer.
		return engine.Parquet
	case bytesPerRow > fastLink:
		return engine.ParquetFast
	case bytesPerRow < slowLink:
		return engine.ParquetSmall
	}
	return engine.Parquet
}

// outflow is a slot's piece while it is written, which senders follow.
type outflow struct {
	fragment   int
	slot       *slot
	provenance exchange.Provenance

	mu sync.Mutex
	// grown is closed and replaced at each write.
	grown chan struct{}
}

func newOutflow(fragment int, sl *slot, provenance exchange.Provenance) *outflow {
	return &outflow{fragment: fragment, slot: sl, provenance: provenance, grown: make(chan struct{})}
}

func (o *outflow) Write(p []byte) (int, error) {
	n, err := o.slot.piece.Data.Write(p)
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.grown)
	o.grown = make(chan struct{})
	return n, err
}

// await returns the piece's size once that is at least want, or the piece is whole.
func (o *outflow) await(ctx context.Context, want int64) (size int64, whole, waited bool, err error) {
	for data := o.slot.piece.Data; ; waited = true {
		o.mu.Lock()
		grown := o.grown
		o.mu.Unlock()
		if o.slot.whole() {
			return data.Size(), true, waited, nil
		}
		if size = data.Size(); size >= want {
			return size, false, waited, nil
		}
		select {
		case <-grown:
		case <-o.slot.filled:
		case <-ctx.Done():
			return 0, false, waited, context.Cause(ctx)
		}
	}
}

// send delivers a fragment's output to a site that reads it.
func (r *run) send(to string, out *outflow) error {
	size, _, _, err := out.await(r.ctx, leastParcel)
	if err != nil {
		return err
	}
	way := route{From: r.name(), To: to}
	way.Via, _ = r.way(to, size, out.provenance.Label)
	s, err := r.mesh.OpenVia(r.ctx, to, way.Via, pieceProtocol)
	if err != nil {
		return &brokenLink{way, err}
	}
	keep := context.AfterFunc(r.ctx, func() { _ = s.Reset() })
	if err = r.stream(s, out); err == nil {
		keep()
		_ = s.Close() // the consumer has it all, and may have closed first
		return nil
	}
	if _, fromDoor := errors.AsType[*fault.Error](err); fromDoor {
		return err
	}
	return &brokenLink{way, err}
}

func (r *run) stream(s *mesh.Stream, out *outflow) error {
	skipped, err := r.arrived(s, out)
	if err != nil {
		return err
	}
	start, paused := time.Now(), false
	sent := skipped
	for whole := false; !whole; {
		var size int64
		var waited bool
		if size, whole, waited, err = out.await(r.ctx, sent+max(leastParcel, sent/4)); err != nil {
			return err
		}
		paused = paused || waited
		piece := out.slot.piece
		parcel := exchange.Parcel[shipment]{Provenance: out.provenance, What: "rows", Size: size - sent, Message: shipment{Query: r.Ticket.ID, Fragment: out.fragment}}
		if sent == skipped {
			parcel.Message.Skip = skipped
		}
		if whole {
			parcel.Rows, parcel.Message.End = piece.Rows, &manifest{piece.Columns, piece.Encoding, out.slot.trail}
		}
		if err := exchange.Send(r.door, r.pass, s, parcel, io.NewSectionReader(piece.Data, sent, parcel.Size)); err != nil {
			return err
		}
		sent = size
	}
	_ = s.SetReadDeadline(time.Now().Add(receiptWait)) // a dead stream fails the read itself
	var receipt [1]byte
	if _, err := io.ReadFull(s, receipt[:]); err != nil {
		return err
	}
	// A transfer that waited at either end tells nothing of the link.
	if receipt[0] == receiptPrompt && !paused {
		r.cluster.Observe(s.Peer().Name, s.Via(), sent-skipped, time.Since(start))
	}
	return nil
}
