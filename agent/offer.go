package agent

import (
	"context"
	"runtime"
	"sync"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/query/inventory"
)

// own returns what the node has now.
func (n *Node) own() inventory.Own {
	own := inventory.Own{
		Offer:      discovery.Offer{CPUs: runtime.GOMAXPROCS(0), Memory: n.current().config.MemoryLimit},
		Configured: n.configured.Load(),
	}
	if n.engine != nil {
		own.Offer.SQL, own.Offer.Speed = true, n.engine.Speed
		for _, shard := range n.shards.Shards() {
			own.Shards = append(own.Shards, n.cells.Describe(shard))
		}
	}
	return own
}

func (n *Node) reoffer() {
	if err := n.inventory.Publish(); err != nil {
		n.log.Error("cannot tell the cluster of a changed table", "cause", err)
	}
}

// recheck brings the offer up to date for a peer that is waiting for it.
func (n *Node) recheck(ctx context.Context) {
	if n.engine != nil {
		n.tables.Recheck(ctx)
	}
	n.reoffer()
}

// followOffers keeps the offer in step with the cluster until the node closes.
func (n *Node) followOffers() {
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() { n.inventory.Follow(ctx, n.log) })
	n.onClose(func() error { cancel(); following.Wait(); return nil })
}

func (s service) Forget(_ context.Context, req api.ForgetRequest) (struct{}, error) {
	if err := s.node.inventory.Forget(req.Table, req.Node); err != nil {
		return struct{}{}, err
	}
	s.node.log.Info("forgot a shard", "table", req.Table, "node", req.Node)
	return struct{}{}, nil
}
