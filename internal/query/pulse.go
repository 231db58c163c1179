package query

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
)

// A dead node resets no QUIC stream, so only its silence tells. To wait long makes
// every failure slow, and to give up early throws work away at each dropout of the
// Wi-Fi. So a site is given up early only where another copy can take over, and
// the later the more work would be lost.

const (
	// A brisk site's silence may last briskSilence and 1/sunkShare of the time that it has worked.
	// Time in which it only sends adds at most sendingSilence, as a transfer can often be resumed.
	sunkShare      = 8
	sendingSilence = 400 * time.Millisecond
	// doubtTime is about how long discovery takes to notice a silent death.
	doubtTime = 10 * time.Second
)

// pulse holds when a site was last heard from, and when it said that its outputs
// were made and that it was done, as times since the attempt began. Each is zero until it has.
type pulse struct{ heard, made, done atomic.Int64 }

// briskPatience is how long a site that has a spare may be silent.
func briskPatience(heard, made time.Duration) time.Duration {
	sunk := heard / sunkShare
	if made != 0 {
		sunk = min(sunk, made/sunkShare+sendingSilence)
	}
	return min(briskSilence+sunk, silence)
}

func (x *execution) hear(site string) {
	if p := x.pulses[site]; p != nil {
		p.heard.Store(int64(time.Since(x.began)))
	}
}

func (x *execution) finish(site string) { x.pulses[site].done.Store(int64(time.Since(x.began))) }

// watch ends the attempt once a site has been silent too long.
func (x *execution) watch(ctx context.Context, site, via string, o order) {
	link, p := x.plan.snap.Link(x.name(), site), x.pulses[site]
	// It says nothing until it has all of its order, which shares the link with pieces.
	p.heard.Store(int64(time.Since(x.began) + min(time.Duration(4*float64(len(o.Fragments))/link.Rate*1e9), orderTime)))
	for {
		heard, patience := time.Duration(p.heard.Load()), silence
		if o.Brisk {
			patience = briskPatience(heard, time.Duration(p.made.Load()))
		}
		patience += 4 * link.RTT
		left := heard + patience - time.Since(x.began)
		if left <= 0 && o.Brisk && via == "" {
			x.stop(&setback{doubted: site, err: fault.New(fault.Unreachable, "node %s stopped answering", site)})
			return
		} else if left <= 0 {
			x.lose(site, via, fmt.Errorf("silent for %v", patience.Round(time.Second)))
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(left, patience)):
		}
	}
}

// checkDebts ends the attempt if a site awaits a piece from one that has long been
// done. Neither is silent, so nothing else would.
func (x *execution) checkDebts(site string, awaited []string) {
	for _, from := range awaited {
		if p := x.pulses[from]; p != nil && p.done.Load() != 0 && time.Since(x.began)-time.Duration(p.done.Load()) > exchange.Stall {
			x.lose(from, "", errors.New("it finished without sending its rows to node "+site))
		}
	}
}

// canSpare reports whether a site holds shards that the plan reads, and each of those has another copy.
func (p *plan) canSpare(site string) (holds bool) {
	for _, place := range p.placed {
		if slices.Contains(place.Nodes, site) {
			if holds = true; len(place.Nodes) == 1 {
				return false
			}
		}
	}
	return holds
}

func (p *plan) doubts(node string) bool { return slices.Contains(p.doubted, node) }

// doubts holds the sites that were lately given up early, so that the next queries
// do not wait for them too. They still serve where no other copy does.
type doubts struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func (d *doubts) add(site string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.since == nil {
		d.since = map[string]time.Time{}
	}
	d.since[site] = time.Now()
}

func (d *doubts) list() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.since, func(_ string, since time.Time) bool { return time.Since(since) > doubtTime })
	return slices.Collect(maps.Keys(d.since))
}
