package cellstore

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query/inventory"
	"github.com/edged/edged/internal/source/shards"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

const (
	// On releaseProtocol a replica sends a stored release as one parcel, to a copy whose advert
	// shows an older edition. The other closes the stream once it has stored it.
	releaseProtocol = "/edged/release/2"
	// syncInterval is how soon a replica that returns is brought up to date.
	syncInterval = 5 * time.Second
	// announceTimeout is the longest that a query waits for the replicas to take a new edition.
	announceTimeout = 2 * time.Second
)

// releaseHeader heads a stored release on its way to a replica.
type releaseHeader struct{ Table, Series string }

// replicator keeps the replicas of this node's shards at one edition. Two replicas that each
// released their own rows could be subtracted from each other. So one of them renews a
// series, and the others give the last edition that they were sent.
type replicator struct {
	mesh      *mesh.Mesh
	door      *exchange.Door
	inventory *inventory.Inventory
	shards    *shards.Local
	spool     *spool.Pool
	series    *seriesSet
	log       *slog.Logger
	life      *life.Span

	mu sync.Mutex
	// sending holds a channel for each transfer under way, which is closed at its end.
	sending map[transferKey]chan struct{}
}

type transferKey struct {
	series seriesKey
	to     string
}

func startReplicator(cfg Config, all *seriesSet) *replicator {
	r := &replicator{
		mesh: cfg.Mesh, door: cfg.Door, inventory: cfg.Inventory, shards: cfg.Shards, spool: cfg.Engine.Spool,
		series: all, log: cfg.Log, life: life.New(), sending: map[transferKey]chan struct{}{},
	}
	r.mesh.Handle(releaseProtocol, r.serve)
	r.life.Go(r.keepInSync)
	return r
}

func (r *replicator) close() {
	r.mesh.Unhandle(releaseProtocol)
	r.life.End(errors.New("the node is stopping"))
}

// part returns a shard of this node with its replicas.
func (r *replicator) part(shard catalog.Shard) *catalog.Part {
	snap, known := r.inventory.Known()
	return known.Part(catalog.Copy{Node: snap.Self, Shard: r.series.describe(shard)})
}

// labelOf returns that of a stored release, whose digests derive from every column.
func labelOf(part *catalog.Part, node string) privacy.Label { return part.Policy(node).Ceiling() }

// announce tells the cluster of a new edition, and gives the replicas a moment to take it.
func (r *replicator) announce(ctx context.Context, shard catalog.Shard) {
	r.publish()
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	for _, sent := range r.sync(shard) {
		select {
		case <-sent:
		case <-ctx.Done():
		}
	}
}

func (r *replicator) publish() {
	if err := r.inventory.Publish(); err != nil {
		r.log.Error("cannot tell the cluster of a stored release", "cause", err)
	}
}

func (r *replicator) keepInSync() {
	for {
		select {
		case <-r.life.Done():
			return
		case <-time.After(syncInterval):
		}
		for _, shard := range r.shards.Shards() {
			if shard.Replica != "" && len(shard.Releases) > 0 {
				r.sync(shard)
			}
		}
	}
}

// sync starts to send a shard's releases to each replica that is behind and may have them.
// It returns a channel for each transfer, which is closed at its end.
func (r *replicator) sync(shard catalog.Shard) (transfers []chan struct{}) {
	snap, _ := r.inventory.Known()
	part := r.part(shard)
	provenance := exchange.Provenance{Label: labelOf(part, snap.Self), Tables: []string{shard.Table}}
	for _, held := range r.series.describe(shard).Stored {
		for _, cp := range part.Copies {
			n, _ := snap.Node(cp.Node)
			hasRule := cp.Missing == catalog.Declared && slices.ContainsFunc(cp.Releases, func(rule catalog.Release) bool { return rule.SeriesID() == held.Series })
			behind := n.Alive && hasRule && held.After(cp.Edition(held.Series))
			if behind && provenance.Label.Admits(n.Member) && labelOf(part, cp.Node).Admits(r.mesh.Self()) {
				transfers = append(transfers, r.startTransfer(r.series.get(shard.Table, held.Series), cp.Node, provenance))
			}
		}
	}
	return transfers
}

// startTransfer begins one, unless it is under way.
func (r *replicator) startTransfer(se *series, to string, provenance exchange.Provenance) chan struct{} {
	key := transferKey{se.seriesKey, to}
	r.mu.Lock()
	defer r.mu.Unlock()
	if sent := r.sending[key]; sent != nil {
		return sent
	}
	sent := make(chan struct{})
	r.sending[key] = sent
	started := r.life.Go(func() {
		err := se.read(func(content *io.SectionReader) error { return r.send(se, content, to, provenance) })
		if err != nil && r.life.Err() == nil {
			r.log.Warn("cannot give a replica a stored release", "table", se.table, "node", to, "cause", fault.From(err).Cause)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sending, key)
		close(sent)
	})
	if !started {
		close(sent)
	}
	return sent
}

func (r *replicator) send(se *series, content *io.SectionReader, to string, provenance exchange.Provenance) error {
	stream, err := r.mesh.Open(r.life, to, releaseProtocol)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(r.life, func() { _ = stream.Reset() })()
	parcel := exchange.Parcel[releaseHeader]{Provenance: provenance, What: "stored release", Message: releaseHeader{se.table, se.id}, Size: content.Size()}
	if err := exchange.Send(r.door, r.door.Issue(), stream, parcel, content); err != nil {
		return err
	}
	_ = stream.SetReadDeadline(time.Now().Add(exchange.StallTimeout)) // a dead stream fails the read itself
	if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (r *replicator) serve(stream *mesh.Stream) {
	ctx, done, err := r.life.Begin(context.Background())
	if err != nil {
		return
	}
	defer done()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err := r.receive(ctx, stream); err != nil {
		_ = stream.Reset() // the sender tries again
		r.log.Warn("cannot take a replica's stored release", "node", stream.Peer().Name, "cause", fault.From(err).Cause)
	}
}

func (r *replicator) receive(ctx context.Context, stream *mesh.Stream) error {
	parcel, err := exchange.ReceiveWithin[releaseHeader](stream, exchange.StallTimeout)
	if err != nil {
		return err
	}
	shard, _ := r.shards.Shard(parcel.Message.Table)
	if !r.accepts(stream.Peer(), shard, parcel.Message.Series) {
		return errors.New("it is of no rule that this node shares with that one")
	}
	content, err := r.spool.New()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := exchange.ReadBody(content, stream, parcel.Size); err != nil {
		return err
	}
	next := new(stored)
	defer next.close()
	if err := next.read(content.Reader(), r.spool); err != nil {
		return err
	}
	se := r.series.get(shard.Table, parcel.Message.Series)
	unlock, err := se.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !next.head.After(se.edition()) {
		return nil
	}
	se.dropCache()
	defer r.publish()
	return se.save(next)
}

// accepts reports whether a node may replace a shard's stored release. Whoever can do
// that can have it made afresh, so it must be a replica that may read the rows.
func (r *replicator) accepts(from privacy.Member, shard catalog.Shard, id string) bool {
	part := r.part(shard)
	isReplica := slices.ContainsFunc(part.Copies, func(cp catalog.Copy) bool { return cp.Node == from.Name })
	return isReplica && labelOf(part, r.mesh.Self().Name).Admits(from) && len(shard.Series(id).Rules) > 0
}
