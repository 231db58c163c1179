package discovery

import (
	"context"
	"fmt"
	"sync/atomic"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
)

const (
	callTopic = "edged/calls/1"
	// maxCall is the most bytes in a call. It leaves gossipsub room for its envelope.
	maxCall = 16 << 10
	// waitingCalls is how many calls wait for the handler. Gossipsub drops the rest.
	waitingCalls = 64
)

// calls carries calls for bids, which are opaque here.
type calls struct {
	topic  *pubsub.Topic
	inbox  *pubsub.Subscription
	handle atomic.Pointer[func(from string, message []byte)]
}

func (c *calls) join(ps *pubsub.PubSub) (err error) {
	if c.topic, err = ps.Join(callTopic); err == nil {
		c.inbox, err = c.topic.Subscribe(pubsub.WithBufferSize(waitingCalls))
	}
	return err
}

// Broadcast publishes a message of at most [maxCall] bytes to all other members. It is a
// hint: a member that has only just connected, or is flooded, may miss it.
func (d *Discovery) Broadcast(ctx context.Context, message []byte) error {
	if len(message) > maxCall {
		return fmt.Errorf("a call for bids takes %d bytes, and the limit is %d", len(message), maxCall)
	}
	// A copy, since gossipsub sends it after Publish has returned.
	return d.notices.calls.topic.Publish(ctx, append([]byte(nil), message...))
}

// OnBroadcast sets the handler of other members' calls; from is the member that signed
// one. The handler gets one call at a time, and owns the message. While it runs,
// 64 calls wait and further ones are dropped. Close waits for it to return.
func (d *Discovery) OnBroadcast(handle func(from string, message []byte)) {
	d.notices.calls.handle.Store(&handle)
}

func (d *Discovery) hearCalls() {
	c := &d.notices.calls
	for {
		msg, err := c.inbox.Next(d.ctx)
		if err != nil || d.ctx.Err() != nil {
			return
		}
		from, member := d.mesh.Conns.NameOf(msg.GetFrom())
		if handle := c.handle.Load(); handle != nil && *handle != nil && member && from != d.self && len(msg.Data) <= maxCall {
			(*handle)(from, append([]byte(nil), msg.Data...)) // gossipsub may still pass its own on
		}
	}
}
