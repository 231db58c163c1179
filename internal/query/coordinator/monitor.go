package coordinator

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
)

// To wait long for a silent site makes every failure slow, and to give up early throws
// work away at each dropout of the Wi-Fi. So a site is given up early only where another
// copy can take over, and the later the more work would be lost.

const (
	// Such a site may be silent for the fast heartbeat's timeout, and 1/workShare of the time that it has worked.
	// Time in which it only sends adds at most maxSendingCredit, as a transfer can often be resumed.
	workShare        = 8
	maxSendingCredit = 400 * time.Millisecond
)

// failoverTimeout is how long a site that has a spare may be silent, by when it was last heard
// from, and when it had made its outputs. The latter is zero if it has not.
func failoverTimeout(heard, made time.Duration) time.Duration {
	credit := heard / workShare
	if made != 0 {
		credit = min(credit, made/workShare+maxSendingCredit)
	}
	return min(protocol.FastHeartbeat.Timeout+credit, protocol.Heartbeat.Timeout)
}

// monitor follows the heartbeats of one run's sites, and aborts the run when one is lost.
type monitor struct {
	began time.Time
	sites map[string]*siteTimes
	abort func(error)
}

// siteTimes holds when a site was last heard from, and when it said that its outputs
// were made and that it was done, as times since the run began. Each is zero until it has.
type siteTimes struct{ heard, made, done atomic.Int64 }

func newMonitor(sites iter.Seq[string], abort func(error)) *monitor {
	m := &monitor{began: time.Now(), sites: map[string]*siteTimes{}, abort: abort}
	for name := range sites {
		m.sites[name] = new(siteTimes)
	}
	return m
}

func (m *monitor) elapsed() time.Duration { return time.Since(m.began) }

// heard notes that a site lives. Its pieces show that as its reports do.
func (m *monitor) heard(site string) {
	if times := m.sites[site]; times != nil {
		times.heard.Store(int64(m.elapsed()))
	}
}

func (m *monitor) reported(site string, report protocol.Report) {
	m.heard(site)
	if report.Done {
		m.sites[site].done.Store(int64(m.elapsed()))
		return
	}
	if report.Made {
		m.sites[site].made.CompareAndSwap(0, int64(m.elapsed()))
	}
	m.checkOverdue(site, report.Awaits)
}

// watch returns when ctx ends, or else aborts the run once a site has been silent too long.
func (m *monitor) watch(ctx context.Context, site, via string, link discovery.Link, order protocol.Order) {
	times := m.sites[site]
	// A site says nothing until it has all of its order, which shares the link with pieces.
	delivery := min(time.Duration(4*float64(len(order.Fragments))/link.Rate*1e9), protocol.OrderTimeout)
	times.heard.Store(int64(m.elapsed() + delivery))
	for {
		heard, policy := time.Duration(times.heard.Load()), order.Heartbeat()
		if order.FastFailover {
			policy.Timeout = failoverTimeout(heard, time.Duration(times.made.Load()))
		}
		timeout := policy.TimeoutOver(link.RTT)
		left := heard + timeout - m.elapsed()
		switch {
		case left <= 0 && order.FastFailover && via == "":
			m.abort(&retryable{err: fault.New(fault.Unreachable, "node %s stopped answering", site), remedy: suspectSite, site: site})
			return
		case left <= 0:
			m.abort(lostSite(site, via, fmt.Errorf("silent for %v", timeout.Round(time.Second))))
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(left, timeout)):
		}
	}
}

// checkOverdue aborts the run if a site awaits a piece from one that has long been
// done. Neither is silent, so nothing else would.
func (m *monitor) checkOverdue(site string, awaited []string) {
	for _, from := range awaited {
		times := m.sites[from]
		if times == nil {
			continue
		}
		if done := time.Duration(times.done.Load()); done != 0 && m.elapsed()-done > exchange.StallTimeout {
			m.abort(lostSite(from, "", errors.New("it finished without sending its rows to node "+site)))
		}
	}
}

// addSites says how far the sites have got.
func (m *monitor) addSites(progress *query.Progress, coordinator string) {
	progress.Sites = len(m.sites)
	for name, times := range m.sites {
		if times.done.Load() != 0 {
			progress.Done++
		} else if name != coordinator {
			progress.Awaited = append(progress.Awaited, name)
		}
	}
	slices.Sort(progress.Awaited)
}
