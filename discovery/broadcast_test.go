package discovery

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
)

// broadcastUntil repeats a broadcast, since one made before gossipsub has met a peer is lost.
func (n *node) broadcastUntil(message []byte, heard func() bool) {
	n.t.Helper()
	meshtest.Eventually(n.t, "the broadcast is heard", func() bool {
		if err := n.Broadcast(n.t.Context(), message); err != nil {
			n.t.Fatal(err)
		}
		return heard()
	})
}

func TestBroadcastsReachOthersUpToTheLimit(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	largest := bytes.Repeat([]byte{7}, maxBroadcast)
	var heard atomic.Bool
	a.OnBroadcast(func(from string, _ []byte) { t.Errorf("a heard a broadcast from %s", from) })
	b.OnBroadcast(func(from string, message []byte) { heard.Store(from == "a" && bytes.Equal(message, largest)) })
	a.broadcastUntil(largest, heard.Load)
	if a.Broadcast(t.Context(), make([]byte, maxBroadcast+1)) == nil {
		t.Error("a broadcast past the limit was taken")
	}
}

func TestAStuckHandlerStallsNoNotice(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	var stuck atomic.Bool
	b.OnBroadcast(func(string, []byte) {
		stuck.Store(true)
		<-t.Context().Done()
	})
	a.broadcastUntil(nil, stuck.Load)
	for range 10 * broadcastQueue {
		a.broadcastUntil(nil, stuck.Load)
	}
	notices, err := b.topics.notices.Subscribe()
	if err != nil {
		t.Fatal(err)
	}
	var noticed atomic.Bool
	go func() {
		for {
			msg, err := notices.Next(t.Context())
			if err != nil {
				return
			}
			if name, _ := b.mesh.Conns.NameOf(msg.GetFrom()); name == "a" {
				noticed.Store(true)
			}
		}
	}()
	meshtest.Eventually(t, "a notice arrives", func() bool { return a.topics.notices.Publish(t.Context(), nil) == nil && noticed.Load() })
}
