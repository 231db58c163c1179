package site

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/privacy"
)

const (
	// ackTimeout bounds the time for what the network has buffered to drain.
	ackTimeout = time.Minute
	// A piece that is still being made leaves in parcels of at least minParcel,
	// and of a quarter of what has gone, so that the audit log gets few entries.
	minParcel = 256 << 10
	// A link is fast, or slow, if it carries more, or fewer, than so many bytes in
	// the time that the site takes over a row.
	fastLink = 2
	slowLink = 1.0 / 256
)

// brokenLink is a transfer that the network ended.
type brokenLink struct {
	route protocol.Route
	err   error
}

func (b *brokenLink) Error() string {
	return fmt.Sprintf("a transfer from node %s to node %s failed: %s", b.route.From, b.route.To, fault.From(mesh.Plain(b.err)).Cause)
}

// transferError blames the link for a transfer's error, unless that is a fault of this node, such as its door's refusal.
func transferError(route protocol.Route, err error) error {
	if _, own := errors.AsType[*fault.Error](err); own {
		return err
	}
	return &brokenLink{route, err}
}

// sender delivers one run's outputs to the sites that read them.
type sender struct {
	node    string
	mesh    *mesh.Mesh
	cluster Cluster
	door    *exchange.Door
	pass    exchange.Pass
	order   *protocol.Order
	// speed is this site's, in rows a second.
	speed float64
}

func (s *sender) route(to string, bytes int64, label privacy.Label) (via string, link discovery.Link) {
	snap := s.cluster.Snapshot()
	if s.order.Direct {
		return "", snap.Link(s.node, to)
	}
	return protocol.OpenRoute(s.mesh, snap, to, bytes, label)
}

// encoding compresses an output as hard as the slowest link that it takes deserves.
func (s *sender) encoding(f protocol.Fragment, label privacy.Label, readsReplica bool) engine.Encoding {
	text := f.Text && !s.order.Parquet
	rate := math.Inf(1)
	for _, to := range f.To {
		_, link := s.route(to, protocol.TypicalPiece, label)
		rate = min(rate, link.Rate)
	}
	// An answer goes on from the coordinator to a requester at another node.
	if t := s.order.Ticket; text && t.Requester != t.Coordinator {
		rate = min(rate, s.cluster.Snapshot().Link(t.Coordinator, t.Requester).Rate)
	}
	switch bytesPerRow := rate / s.speed; {
	case text && bytesPerRow > fastLink:
		return engine.Text
	case text:
		return engine.TextZstd
	case readsReplica:
		// Whatever their links, all copies must give the same bytes, for one to resume another's transfer.
		return engine.Parquet
	case bytesPerRow > fastLink:
		return engine.ParquetFast
	case bytesPerRow < slowLink:
		return engine.ParquetSmall
	}
	return engine.Parquet
}

// send delivers a fragment's output to one site.
func (s *sender) send(ctx context.Context, to string, out *growingPiece) error {
	size, _, _, err := out.await(ctx, minParcel)
	if err != nil {
		return err
	}
	via, _ := s.route(to, size, out.provenance.Label)
	route := protocol.Route{From: s.node, Via: via, To: to}
	stream, err := s.mesh.OpenVia(ctx, to, via, protocol.Piece)
	if err != nil {
		return &brokenLink{route, err}
	}
	// After a failure the stream stays open until the run ends, so that the cause reaches the coordinator first.
	cancelReset := context.AfterFunc(ctx, func() { _ = stream.Reset() })
	if err := s.transfer(ctx, stream, out); err != nil {
		return transferError(route, err)
	}
	cancelReset()
	_ = stream.Close() // the consumer has it all, and may have closed first
	return nil
}

// transfer writes a piece as it grows, and waits for the acknowledgement.
func (s *sender) transfer(ctx context.Context, stream *mesh.Stream, out *growingPiece) error {
	skipped, err := s.resumeOffset(ctx, stream, out)
	if err != nil {
		return err
	}
	start, sent, paused := time.Now(), skipped, false
	for {
		size, whole, waited, err := out.await(ctx, sent+max(minParcel, sent/4))
		if err != nil {
			return err
		}
		paused = paused || waited
		piece := out.slot.Piece
		parcel := s.parcel(out, "rows")
		parcel.Size = size - sent
		if sent == skipped {
			parcel.Message.Skip = skipped
		}
		if whole {
			parcel.Rows = piece.Rows
			parcel.Message.End = &protocol.Manifest{Columns: piece.Columns, Encoding: piece.Encoding, Metadata: out.slot.Metadata}
		}
		if err := exchange.Send(s.door, s.pass, stream, parcel, io.NewSectionReader(piece.Data, sent, parcel.Size)); err != nil {
			return err
		}
		sent = size
		if whole {
			break
		}
	}
	_ = stream.SetReadDeadline(time.Now().Add(ackTimeout)) // a dead stream fails the read itself
	var ack [1]byte
	if _, err := io.ReadFull(stream, ack[:]); err != nil {
		return err
	}
	// A transfer that waited at either end tells nothing of the link.
	if ack[0] == protocol.AckPrompt && !paused {
		s.cluster.Observe(stream.Peer().Name, stream.Via(), sent-skipped, time.Since(start))
	}
	return nil
}

func (s *sender) parcel(out *growingPiece, what string) exchange.Parcel[protocol.PieceHeader] {
	return exchange.Parcel[protocol.PieceHeader]{Provenance: out.provenance, What: what, Message: protocol.PieceHeader{Query: s.order.Ticket.ID, Fragment: out.fragment}}
}

// growingPiece is a slot's piece while it is written, which senders follow.
type growingPiece struct {
	fragment   int
	slot       *slot
	provenance exchange.Provenance

	mu sync.Mutex
	// grown is closed and replaced at each write.
	grown chan struct{}
}

func newGrowingPiece(fragment int, sl *slot, provenance exchange.Provenance) *growingPiece {
	return &growingPiece{fragment: fragment, slot: sl, provenance: provenance, grown: make(chan struct{})}
}

func (g *growingPiece) Write(p []byte) (int, error) {
	n, err := g.slot.Piece.Data.Write(p)
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.grown)
	g.grown = make(chan struct{})
	return n, err
}

// await returns the piece's size once that is at least want, or the piece is whole.
func (g *growingPiece) await(ctx context.Context, want int64) (size int64, whole, waited bool, err error) {
	data := g.slot.Piece.Data
	for {
		g.mu.Lock()
		grown := g.grown
		g.mu.Unlock()
		if g.slot.whole() {
			return data.Size(), true, waited, nil
		}
		if size := data.Size(); size >= want {
			return size, false, waited, nil
		}
		select {
		case <-grown:
		case <-g.slot.filled:
		case <-ctx.Done():
			return 0, false, waited, context.Cause(ctx)
		}
		waited = true
	}
}
