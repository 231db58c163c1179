package discovery

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/event"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/edged/edged/internal/cluster/mesh"
)

const (
	// A notice is empty, and means "poll me".
	noticeTopic = "edged/changed/1"
	noticeQueue = 128
	// A broadcast is opaque here. Jobs call for bids with it.
	broadcastTopic = "edged/calls/1"
	// broadcastQueue is how many wait for the handler. Gossipsub drops the rest.
	broadcastQueue = 64
	// maxBroadcast leaves room for the envelope in maxPubsubMessage, which also bounds control lists.
	maxBroadcast     = 16 << 10
	maxPubsubMessage = 64 << 10
)

// topics is gossipsub, which signs each message with its author. It stays on the direct
// connections, and passes messages on by itself. Each topic has its own queue, so a slow handler
// of broadcasts holds up no notice.
type topics struct {
	mesh                        *mesh.Mesh
	notices, broadcasts         *pubsub.Topic
	noticeInbox, broadcastInbox *pubsub.Subscription
	peerAdded                   event.Emitter
	onBroadcast                 atomic.Pointer[func(from string, message []byte)]
}

// joinTopics starts gossipsub, which stops when ctx ends.
func joinTopics(ctx context.Context, m *mesh.Mesh, log *slog.Logger) (*topics, error) {
	// Without flooding, what is published before the overlay has formed is lost.
	ps, err := pubsub.NewGossipSub(ctx, m.Host, pubsub.WithFloodPublish(true), pubsub.WithMaxMessageSize(maxPubsubMessage),
		pubsub.WithLogger(slog.New(debugOnly{log.Handler()})))
	if err != nil {
		return nil, err
	}
	t := &topics{mesh: m}
	t.notices, t.noticeInbox, err = subscribe(ps, noticeTopic, noticeQueue)
	if err != nil {
		return nil, err
	}
	t.broadcasts, t.broadcastInbox, err = subscribe(ps, broadcastTopic, broadcastQueue)
	if err != nil {
		return nil, err
	}
	t.peerAdded, err = m.Host.EventBus().Emitter(new(event.EvtPeerProtocolsUpdated))
	return t, err
}

func subscribe(ps *pubsub.PubSub, name string, queue int) (*pubsub.Topic, *pubsub.Subscription, error) {
	topic, err := ps.Join(name)
	if err != nil {
		return nil, nil, err
	}
	inbox, err := topic.Subscribe(pubsub.WithBufferSize(queue))
	return topic, inbox, err
}

// addPeer tells gossipsub of a member, as the identify service would. It ignores one
// that it has already.
func (t *topics) addPeer(name string) {
	if id, ok := t.mesh.Conns.IDOf(name); ok {
		_ = t.peerAdded.Emit(event.EvtPeerProtocolsUpdated{Peer: id, Added: []protocol.ID{pubsub.GossipSubID_v11}})
	}
}

func (t *topics) receiveNotices(ctx context.Context, handle func(from string)) {
	defer t.peerAdded.Close()
	for {
		msg, err := t.noticeInbox.Next(ctx)
		if err != nil {
			return
		}
		if from, ok := t.mesh.Conns.NameOf(msg.GetFrom()); ok {
			handle(from)
		}
	}
}

func (t *topics) broadcast(ctx context.Context, message []byte) error {
	if len(message) > maxBroadcast {
		return fmt.Errorf("a call for bids takes %d bytes, and the limit is %d", len(message), maxBroadcast)
	}
	// A copy, since gossipsub sends it after Publish has returned.
	return t.broadcasts.Publish(ctx, slices.Clone(message))
}

func (t *topics) receiveBroadcasts(ctx context.Context) {
	for {
		msg, err := t.broadcastInbox.Next(ctx)
		if err != nil || ctx.Err() != nil {
			return
		}
		from, isMember := t.mesh.Conns.NameOf(msg.GetFrom())
		if !isMember || from == t.mesh.Self().Name || len(msg.Data) > maxBroadcast {
			continue
		}
		if handle := t.onBroadcast.Load(); handle != nil && *handle != nil {
			(*handle)(from, slices.Clone(msg.Data)) // gossipsub may still pass its own on
		}
	}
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
