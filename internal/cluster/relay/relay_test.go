package relay

// Whole tunnels need a mesh at each end, and are tested in that package.

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

// timeToRoom returns how long a writer waits.
func timeToRoom(t *testing.T, w *sendWindow) time.Duration {
	start := time.Now()
	w.awaitRoom(t.Context())
	return time.Since(start)
}

func TestAFullWindowWaitsForAnAcknowledgementButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSendWindow()
		w.sent(minWindow)
		time.AfterFunc(time.Millisecond, func() { w.acknowledge(chunkSize) })
		if took := timeToRoom(t, w); took != time.Millisecond {
			t.Errorf("with an acknowledgement it waited %v", took)
		}
		w.sent(chunkSize)
		if took := timeToRoom(t, w); took != ackTimeout {
			t.Errorf("with none it waited %v", took)
		}
	})
}

func TestTheWindowFollowsWhatArrivesInAPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newSendWindow()
		for _, step := range []struct {
			arrives int
			filled  bool
			want    int
		}{
			{1 << 20, false, 1 << 20},
			{chunkSize, false, 1 << 20}, // A sender with little to say shows nothing of the path.
			{256 << 10, true, 256 << 10},
			{chunkSize, true, minWindow},
		} {
			w.acknowledge(step.arrives)
			w.filled = step.filled
			<-time.After(windowPeriod)
			w.acknowledge(0)
			if w.size != step.want {
				t.Errorf("after %+v the window is %d", step, w.size)
			}
		}
	})
}

// slowHost fails each dial after a delay, and records the relays that were tried.
type slowHost struct {
	delay time.Duration
	mu    sync.Mutex
	tried []string
}

func (*slowHost) Resolve(Path) (peer.ID, error) { return "far", nil }

func (h *slowHost) Dial(p Path, _ peer.ID) error {
	h.mu.Lock()
	h.tried = append(h.tried, p.Via)
	h.mu.Unlock()
	<-time.After(h.delay)
	return errors.New("no")
}

func (h *slowHost) relaysTried() []string {
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.tried)
}

func TestASearchStaggersItsRelaysAndGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var relays []string
		for i := range 2 * maxTried {
			relays = append(relays, fmt.Sprint("r", i))
		}
		host := &slowHost{delay: 5 * searchStagger}
		search := NewDialer(host, NewTable(func() {})).Search("far", func(string, string) []string { return relays })
		search.Advance()
		search.Advance()
		if got := host.relaysTried(); !slices.Equal(got, relays[:1]) {
			t.Errorf("at first it tried %v", got)
		}
		for search.Advance() {
			<-time.After(searchStagger)
		}
		if got := host.relaysTried(); !slices.Equal(got, relays[:maxTried]) {
			t.Errorf("in all it tried %v", got)
		}
	})
}
