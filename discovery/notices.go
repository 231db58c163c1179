package discovery

import (
	"context"
	"log/slog"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/edged/edged/internal/cluster/mesh"
)

const (
	noticeTopic   = "edged/changed/1"
	maxNotice     = 64 << 10 // of a gossipsub message, control lists included
	noticeGap     = 30 * time.Millisecond
	linkNoticeGap = 100 * time.Millisecond
)

// notices carries one message: "poll me". Gossipsub signs it with its author.
type notices struct {
	mesh  *mesh.Mesh
	topic *pubsub.Topic
	inbox *pubsub.Subscription
	met   event.Emitter
	// calls shares the gossipsub, on a topic of its own.
	calls calls
}

// startNotices starts gossipsub, which stops when ctx ends.
func startNotices(ctx context.Context, m *mesh.Mesh, log *slog.Logger) (*notices, error) {
	// Without flooding, what is published before the overlay has formed is lost.
	ps, err := pubsub.NewGossipSub(ctx, m.Host, pubsub.WithFloodPublish(true), pubsub.WithMaxMessageSize(maxNotice),
		pubsub.WithLogger(slog.New(debugOnly{log.Handler()})))
	if err != nil {
		return nil, err
	}
	n := &notices{mesh: m}
	if n.topic, err = ps.Join(noticeTopic); err != nil {
		return nil, err
	}
	if n.inbox, err = n.topic.Subscribe(pubsub.WithBufferSize(128)); err != nil {
		return nil, err
	}
	if err := n.calls.join(ps); err != nil {
		return nil, err
	}
	n.met, err = m.Host.EventBus().Emitter(new(event.EvtPeerProtocolsUpdated))
	return n, err
}

// meet tells gossipsub of a member, as the identify service would. It ignores one
// that it has already.
func (n *notices) meet(name string) {
	if id, ok := n.mesh.Conns.IDOf(name); ok {
		_ = n.met.Emit(event.EvtPeerProtocolsUpdated{Peer: id, Added: []protocol.ID{pubsub.GossipSubID_v11}})
	}
}

func (n *notices) listen(ctx context.Context, poke func(name string)) {
	defer n.met.Close()
	for {
		msg, err := n.inbox.Next(ctx)
		if err != nil {
			return
		}
		if name, ok := n.mesh.Conns.NameOf(msg.GetFrom()); ok {
			poke(name)
		}
	}
}

// announceChanges tells the cluster when our advert or our links have changed.
// Every notice draws a poll from every member, so a larger cluster waits longer
// between them. For news of links the wait grows with n², because those polls are
// measurements too, and their jitter would feed a storm of notices.
func (d *Discovery) announceChanges() {
	var seq, linksVersion uint64
	var linksDue time.Time
	for wait := time.Duration(0); pause(d.ctx, wait, d.announce); {
		urgent := d.urgent.Swap(false)
		nowSeq := d.adverts.get(d.self).Seq
		_, nowLinks := d.links.row(d.self)
		if nowSeq == seq && nowLinks == linksVersion {
			wait = time.Hour
			continue
		}
		// A pause may end early, so without a margin this would chase ever shorter waits.
		if wait = time.Until(linksDue); nowSeq == seq && wait > time.Millisecond && !urgent {
			continue
		}
		seq, linksVersion = nowSeq, nowLinks
		if err := d.notices.topic.Publish(d.ctx, nil); err != nil {
			d.log.Debug("cannot publish a notice", "error", err)
		}
		d.serf.announce(seq)
		_, others := d.census()
		n := time.Duration(others + 1)
		linksDue, wait = time.Now().Add(n*n*linkNoticeGap), 0
		pause(d.ctx, n*noticeGap, nil)
	}
}

// hurryNews has our links announced without the usual wait. Only probes call it,
// and polls cause none, so it feeds no storm.
func (d *Discovery) hurryNews() {
	d.urgent.Store(true)
	d.announce.raise()
}

// debugOnly keeps a library's chatter out of the user's log.
type debugOnly struct{ slog.Handler }

func (h debugOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level > slog.LevelDebug && h.Handler.Enabled(ctx, slog.LevelDebug)
}

func (h debugOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return debugOnly{h.Handler.WithAttrs(attrs)}
}

func (h debugOnly) WithGroup(name string) slog.Handler { return debugOnly{h.Handler.WithGroup(name)} }
