package discovery

import (
	"context"
	"time"
)

const (
	readyTimeout = 3 * time.Second
	readyStep    = 20 * time.Millisecond
)

// Settle returns once this node agrees on all adverts with every member that it
// can reach, or has tried to for three seconds. Those members then hold the offer
// that was last set before the call. It fails only if ctx ends. Until it has
// returned once, users are told that the node is starting.
//
// It waits for agreement, not just for a sync with each peer. Of two nodes that
// start at once and meet a third, the later then hears of the earlier, and goes
// on to agree with it too.
func (d *Discovery) Settle(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for bounded.Err() == nil && !d.settled() {
		pause(bounded, readyStep, nil)
	}
	if ctx.Err() == nil {
		d.ready.Store(true)
	}
	return ctx.Err()
}

// settled reports whether every member agrees with us or is out of reach, and
// prods those that do not agree.
func (d *Discovery) settled() bool {
	if d.mesh.Ousted() != nil {
		return true
	}
	settled, seeds := d.seedsTried()
	ours, peers := d.holdings().digest(), d.mesh.Peers()
	connected := 0
	for _, known := range peers {
		p := d.tendedPeer(known.Certificate.Name())
		switch {
		case p == nil:
			settled = false
		case known.Connection == 0:
			settled = settled && p.missed.Load()
		default:
			connected++
			if agreed := p.agreed.Load(); agreed == nil || *agreed != ours {
				settled = false
				p.wake.raise()
			}
		}
	}
	// A node that has reached nobody gives the others time to reach it.
	return settled && (connected > 0 || len(peers)+seeds == 0)
}
