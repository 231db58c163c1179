package discovery

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
)

// Every notice draws a poll from every member, so a cluster of n waits n times noticeGap
// between them. For news of links the wait is n² times linkNoticeGap, because those polls are
// measurements too, and their jitter would feed a storm of notices.
const (
	noticeGap     = 30 * time.Millisecond
	linkNoticeGap = 100 * time.Millisecond
)

// announcer tells the cluster when our advert or our links have changed.
type announcer struct {
	mesh    *mesh.Mesh
	adverts *advertStore
	links   *linkTable
	gossip  *gossip
	topics  *topics
	log     *slog.Logger

	changed signal      // from adverts and links
	urgent  atomic.Bool // our links have news that must not wait
}

func (a *announcer) run(ctx context.Context) {
	var seq, linksVersion uint64 // as last announced
	var linksDue time.Time
	var wait time.Duration
	for sleep(ctx, wait, a.changed) {
		urgent := a.urgent.Swap(false)
		nowSeq := a.adverts.own().Seq
		_, nowLinks := a.links.row(a.links.self)
		if nowSeq == seq && nowLinks == linksVersion {
			wait = time.Hour
			continue
		}
		wait = time.Until(linksDue)
		// A sleep may end early, so without a margin this would chase ever shorter waits.
		if nowSeq == seq && wait > time.Millisecond && !urgent {
			continue
		}
		seq, linksVersion = nowSeq, nowLinks
		if err := a.topics.notices.Publish(ctx, nil); err != nil {
			a.log.Debug("cannot publish a notice", "error", err)
		}
		a.gossip.announce(seq)
		n := time.Duration(len(a.mesh.Peers()) + 1)
		linksDue, wait = time.Now().Add(n*n*linkNoticeGap), 0
		sleep(ctx, n*noticeGap, nil)
	}
}

// announceNow has our links announced without the usual wait. It is for probes and changes
// of route, which polls do not cause, so it feeds no storm.
func (a *announcer) announceNow() {
	a.urgent.Store(true)
	a.changed.notify()
}

// recordRoutes brings our row up to date with the mesh, and announces a change of relay at once.
func (a *announcer) recordRoutes() {
	if rerouted := a.links.setRoutes(a.mesh.Peers); rerouted {
		a.announceNow()
	}
}
