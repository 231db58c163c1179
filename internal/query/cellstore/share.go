package cellstore

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// Two replicas that each released their own rows could be subtracted from each other.
// So one of them renews a series, and the others give the last edition that they were sent.
const (
	// On shareProtocol a replica sends a stored release as one parcel. The other closes the stream once it is stored.
	shareProtocol = "/edged/release/1"
	// shareEvery is how soon a replica that returns is brought up to date.
	shareEvery = 5 * time.Second
	// shareWait is the longest that a query waits for the replicas to take a new edition.
	shareWait = 2 * time.Second
)

type share struct{ Table, Series string }

// announce tells the cluster of a new edition, and gives the replicas a moment to take it.
func (s *Store) announce(ctx context.Context, shard catalog.Shard) {
	s.publish()
	ctx, cancel := context.WithTimeout(ctx, shareWait)
	defer cancel()
	for _, sent := range s.share(shard) {
		select {
		case <-sent:
		case <-ctx.Done():
		}
	}
}

func (s *Store) publish() {
	if err := s.cfg.Inventory.Publish(); err != nil {
		s.cfg.Log.Error("cannot tell the cluster of a stored release", "cause", err)
	}
}

func (s *Store) keepShared(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(shareEvery):
		}
		for _, shard := range s.cfg.Shards.Shards() {
			if shard.Replica != "" && len(shard.Releases) > 0 {
				s.share(shard)
			}
		}
	}
}

// labelOf returns that of a stored release, whose digests derive from every column.
func labelOf(part *catalog.Part, node string) privacy.Label { return part.Policy(node).Ceiling() }

// share starts to send a shard's releases to each replica that is behind and may have them.
// It returns a channel for each transfer, which is closed at its end.
func (s *Store) share(shard catalog.Shard) (transfers []chan struct{}) {
	snap, _ := s.cfg.Inventory.Known()
	part := s.part(shard)
	provenance := exchange.Provenance{Label: labelOf(part, snap.Self), Tables: []string{shard.Table}}
	for _, held := range s.Describe(shard).Stored {
		for _, cp := range part.Copies {
			n, _ := snap.Node(cp.Node)
			wants := cp.Missing == catalog.Declared && slices.ContainsFunc(cp.Releases, func(r catalog.Release) bool { return r.SeriesID() == held.Series })
			if n.Alive && wants && held.After(cp.Edition(held.Series)) && provenance.Label.Admits(n.Member) && labelOf(part, cp.Node).Admits(s.cfg.Mesh.Self()) {
				transfers = append(transfers, s.start(s.find(shard.Table, held.Series), cp.Node, provenance))
			}
		}
	}
	return transfers
}

// start begins a transfer, unless one is under way.
func (s *Store) start(se *series, to string, provenance exchange.Provenance) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sent := se.sending[to]; sent != nil {
		return sent
	}
	sent := make(chan struct{})
	if !s.spawn(func(ctx context.Context) {
		if err := s.send(ctx, se, to, provenance); err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn("cannot give a replica a stored release", "table", se.table, "node", to, "cause", fault.From(err).Cause)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(se.sending, to)
		close(sent)
	}) {
		close(sent)
	}
	se.sending[to] = sent
	return sent
}

func (s *Store) send(ctx context.Context, se *series, to string, provenance exchange.Provenance) error {
	_, err := s.cfg.Folder.Releases().Read(se.table, se.id, func(content *io.SectionReader) error {
		stream, err := s.cfg.Mesh.Open(ctx, to, shareProtocol)
		if err != nil {
			return err
		}
		defer stream.Close()
		defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
		parcel := exchange.Parcel[share]{Provenance: provenance, What: "stored release", Message: share{se.table, se.id}, Size: content.Size()}
		if err := exchange.Send(s.cfg.Door, s.cfg.Door.Issue(), stream, parcel, content); err != nil {
			return err
		}
		_ = stream.SetReadDeadline(time.Now().Add(exchange.Stall)) // a dead stream fails the read itself
		if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
	return err
}

func (s *Store) serveShare(stream *mesh.Stream) {
	ctx, done, err := s.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err := s.receive(ctx, stream); err != nil {
		_ = stream.Reset() // the sender tries again
		s.cfg.Log.Warn("cannot take a replica's stored release", "node", stream.Peer().Name, "cause", fault.From(err).Cause)
	}
}

func (s *Store) receive(ctx context.Context, stream *mesh.Stream) error {
	parcel, err := exchange.ReceiveWithin[share](stream, exchange.Stall)
	if err != nil {
		return err
	}
	shard, _ := s.cfg.Shards.Shard(parcel.Message.Table)
	part, from := s.part(shard), stream.Peer()
	// Whoever can replace a release can have it made afresh, so it must be one that may read the rows.
	if !slices.ContainsFunc(part.Copies, func(cp catalog.Copy) bool { return cp.Node == from.Name }) ||
		!labelOf(part, s.cfg.Mesh.Self().Name).Admits(from) || len(shard.Series(parcel.Message.Series).Rules) == 0 {
		return errors.New("it is of no rule that this node shares with that one")
	}
	content, err := s.cfg.Engine.Spool.New()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := exchange.ReadBody(content, stream, parcel.Size); err != nil {
		return err
	}
	next := new(stored)
	defer next.close()
	if err := next.read(content.Reader(), s.cfg.Engine.Spool); err != nil {
		return err
	}
	se := s.find(shard.Table, parcel.Message.Series)
	give, err := se.take(ctx)
	if err != nil {
		return err
	}
	defer give()
	if !next.head.After(s.edition(se)) {
		return nil
	}
	se.forget()
	defer s.publish()
	return s.save(se, next)
}
