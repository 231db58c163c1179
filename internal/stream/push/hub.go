// Package push brings the events of streams to the queries that want them.
package push

import (
	"context"
	"log/slog"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
)

// Config is the parts of a node that a hub uses.
type Config struct {
	Mesh     *mesh.Mesh
	Snapshot func() discovery.Snapshot
	Door     *exchange.Door
	Streams  *ingest.Streams
	Engine   *engine.Engine
	Log      *slog.Logger
}

type Hub struct{}
type Subscription struct{}

func Start(Config) *Hub                                       { return &Hub{} }
func (*Hub) Close()                                           {}
func (*Hub) Subscribe(r Request, notify func()) *Subscription { return &Subscription{} }
func (*Subscription) Take() (Update, bool)                    { return Update{}, false }
func (*Subscription) Idle() (Update, bool)                    { return Update{}, false }
func (*Subscription) Want(mark int64)                         {}
func (*Subscription) Close()                                  {}
func (*Hub) Probe(ctx context.Context, r Request) ([]Progress, exchange.Provenance, error) {
	return nil, exchange.Provenance{}, nil
}
func (*Hub) Replay(ctx context.Context, r Request, from []Cursor, since, until int64, each func(Update) error) error {
	return nil
}
func (*Hub) Shared(r Request) Sharing { return Sharing{Term: -1} }
