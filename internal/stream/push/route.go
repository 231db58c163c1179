package push

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

const (
	// nearer is how many times faster two sources reach each other than the home, if they are behind one link.
	nearer = 4
	// maxMergePause bounds the wait after merging has failed, which doubles each time.
	maxMergePause = time.Hour
)

// connect gives a leg to each shard that needs one. A shard whose rows are untaken waits, since a new
// tap has new credit. The caller holds the lock.
func (s *Subscription) connect() {
	needsLeg := func(sh *shard) bool { return !s.isOver && sh.leg == nil && !sh.isDone && sh.held == 0 }
	for _, group := range s.mergeable(needsLeg) {
		if all(group, needsLeg) {
			s.openLeg(group)
		}
	}
	for _, sh := range s.shards {
		if needsLeg(sh) {
			s.openLeg([]*shard{sh})
		}
	}
}

// openLeg asks the first of some shards' nodes for a tap.
func (s *Subscription) openLeg(shards []*shard) {
	r, h, first := &s.request, s.hub, shards[0]
	o := &opening{
		Bare: s.probe || slices.Contains(r.Blind, first.Node), Since: r.Since, Timed: r.Timed, Eager: r.Eager, Probe: s.probe,
		Want: s.want, Retry: first.isRetry, created: r.Created, plan: r.Feed,
	}
	if o.Bare {
		o.plan = bareFeed(r.Feed, r.Withheld[first.Node])
		if r.Feed.Window.Kind == plan.Rows && r.Since < plan.Never {
			o.Since = plan.Dawn // since the source cannot know which events are the last
		}
	}
	if first.replay != nil {
		o.Replay = new(*first.replay)
	}
	var err error
	o.Feed, err = wire.Marshal(o.plan)
	if err != nil || len(o.Feed) > maxFeed {
		s.fail(errLargeFeed(), exchange.Provenance{})
		return
	}
	g := &leg{sub: s, shards: shards, form: form{o.plan, o.digest()}}
	for _, sh := range shards {
		sh.leg, o.Cursors = g, append(o.Cursors, sh.Cursor)
	}
	if g.isMerged() {
		o.Ticket = new(exchange.NewPass(h.Mesh, exchange.Ticket{Coordinator: first.Node, Bearer: r.Bearer, Tables: []string{r.Feed.Stream}}).Ticket())
	}
	key := linkKey{node: first.Node, bearer: r.Bearer}
	if s.pass != nil {
		key.requester, key.stream = s.pass.Ticket().Requester, r.Feed.Stream
	}
	problem := h.attach(g, key, s.pass)
	o.ID = g.id
	if !g.link.open(o) {
		s.fail(overLimit(first.Node, h.name, memberLimit), exchange.Provenance{})
	} else if problem != "" {
		g.interrupt(problem, false)
	}
}

// mergeable returns the groups that those of its shards for which a test holds can be merged in.
func (s *Subscription) mergeable(test func(*shard) bool) (groups [][]*shard) {
	if len(s.shards) < 2 || s.isOnce() || s.pass != nil || time.Now().Before(s.mergeAfter) {
		return nil
	}
	shards := map[string]*shard{}
	var nodes []string
	for _, sh := range s.shards {
		if test(sh) && sh.Problem == "" {
			shards[sh.Node], nodes = sh, append(nodes, sh.Node)
		}
	}
	for _, names := range s.hub.merges(&s.request, nodes) {
		var group []*shard
		for _, node := range names {
			group = append(group, shards[node])
		}
		groups = append(groups, group)
	}
	return groups
}

// merges returns each group of some nodes that is behind one link, if one of them may merge a request's panes. That one comes first.
func (h *Hub) merges(r *Request, nodes []string) (merges [][]string) {
	if !scan.Gathers(r.Feed) {
		return nil
	}
	snap := h.topology()
	toHome := func(node string) float64 { return snap.Link(node, h.name).Rate }
	var groups [][]string
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		if n, _ := snap.Node(node); !n.Alive || node == h.name || slices.Contains(r.Blind, node) {
			continue
		}
		i := slices.IndexFunc(groups, func(group []string) bool {
			return len(group) < maxMerged && snap.Link(node, group[0]).Rate >= nearer*max(toHome(node), toHome(group[0]))
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], node)
	}
	for _, group := range groups {
		i := slices.IndexFunc(group, func(node string) bool {
			n, _ := snap.Node(node)
			return r.Label.Admits(n.Member)
		})
		if len(group) > 1 && i >= 0 {
			group[0], group[i] = group[i], group[0]
			merges = append(merges, group)
		}
	}
	return merges
}

// stopMerging has it read its sources directly for a while. The caller holds the lock.
func (s *Subscription) stopMerging() {
	s.mergePause = min(max(2*s.mergePause, s.hub.timing.regroup), maxMergePause)
	s.mergeAfter = time.Now().Add(s.mergePause)
}

// regroup merges the sources that have come to be worth it. It undoes no merge, since estimates of links waver.
func (h *Hub) regroup() {
	for _, s := range h.following() {
		s.change(func() {
			for _, group := range s.mergeable(func(sh *shard) bool { return sh.leg != nil && sh.held == 0 }) {
				if all(group, func(sh *shard) bool { return sh.leg == nil || sh.leg.isMerged() }) {
					continue
				}
				for _, sh := range group {
					if sh.leg != nil {
						sh.leg.close()
					}
				}
			}
			s.connect()
		})
	}
}
