package mqtt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/edged/edged/internal/source/mqtt"
)

// fakeBroker notes the ID of each message, and answers as it is told to.
type fakeBroker struct {
	mu  sync.Mutex
	ids []string
}

// startFake returns a publisher whose broker has a window of 4. answer reports whether to keep the connection.
func startFake(t *testing.T, answer func(c net.Conn, m *packets.Publish) bool) (*mqtt.Publisher, *fakeBroker) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	b, p := new(fakeBroker), mqtt.NewPublisher(mqtt.Broker{URL: "tcp://" + l.Addr().String()})
	var serving sync.WaitGroup
	t.Cleanup(func() { p.Close(); l.Close(); serving.Wait() })
	serving.Go(func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			b.serve(c, answer)
			_ = c.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	})
	return p, b
}

func (b *fakeBroker) serve(c net.Conn, answer func(net.Conn, *packets.Publish) bool) {
	for {
		packet, err := packets.ReadPacket(c)
		if err != nil {
			return
		}
		switch m := packet.Content.(type) {
		case *packets.Connect:
			_, _ = (&packets.Connack{Properties: &packets.Properties{ReceiveMaximum: new(uint16(4))}}).WriteTo(c)
		case *packets.Publish:
			b.mu.Lock()
			b.ids = append(b.ids, m.Properties.User[0].Key+"="+m.Properties.User[0].Value)
			b.mu.Unlock()
			if !answer(c, m) {
				return
			}
		}
	}
}

func (b *fakeBroker) want(t *testing.T, ids string) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := strings.ReplaceAll(strings.Join(b.ids, " "), "id=", ""); got != ids {
		t.Errorf("the broker got %s, want %s", got, ids)
	}
}

func acknowledge(c net.Conn, m *packets.Publish, code byte) bool {
	_, err := (&packets.Puback{PacketID: m.PacketID, ReasonCode: code, Properties: &packets.Properties{}}).WriteTo(c)
	return err == nil
}

// messages returns one for each word, which is its ID and its payload.
func messages(words string) (all []mqtt.Outgoing) {
	for word := range strings.FieldsSeq(words) {
		all = append(all, mqtt.Outgoing{ID: []byte(word), Payload: []byte(word)})
	}
	return all
}

func TestOnlyWhatWasNotAcknowledgedIsSentAgain(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		// bad answers the message x, for the nth time.
		bad      func(c net.Conn, m *packets.Publish, n int) bool
		ids, why string
	}{
		"a lost connection": {func(c net.Conn, m *packets.Publish, n int) bool { return n > 2 && acknowledge(c, m, 0) }, "a x x x b c d e f", ""},
		"a refusal": {func(c net.Conn, m *packets.Publish, _ int) bool {
			return acknowledge(c, m, packets.PubackNotAuthorized)
		}, "a x b c d e f", "not authorized"},
		"a hang-up": {func(net.Conn, *packets.Publish, int) bool { return false }, "a x x x x x b c d e f", "it hangs up"},
		"a disconnection": {func(c net.Conn, _ *packets.Publish, _ int) bool {
			_, _ = (&packets.Disconnect{ReasonCode: packets.DisconnectPacketTooLarge, Properties: &packets.Properties{}}).WriteTo(c)
			return false
		}, "a x x b c d e f", "too large"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tries := 0
			p, broker := startFake(t, func(c net.Conn, m *packets.Publish) bool {
				if string(m.Payload) != "x" {
					return acknowledge(c, m, 0)
				}
				tries++
				return tc.bad(c, m, tries)
			})
			q := p.Queue("t")
			must(t, q.Put(t.Context(), messages("a x b c d e f")))
			must(t, q.Sync(t.Context()))
			broker.want(t, tc.ids)
			if got := q.Status(); got.Passed != int64(min(len(tc.why), 1)) || !strings.Contains(got.Why, tc.why) || got.Stalled != "" {
				t.Errorf("got %+v", got)
			}
		})
	}
}

// startHeld returns a publisher whose broker answers nothing until it is released. It tells when the first message has come.
func startHeld(t *testing.T) (_ *mqtt.Publisher, _ *fakeBroker, came <-chan struct{}, release func()) {
	first, held := make(chan struct{}), make(chan struct{})
	tell, release := sync.OnceFunc(func() { close(first) }), sync.OnceFunc(func() { close(held) })
	p, broker := startFake(t, func(c net.Conn, m *packets.Publish) bool {
		tell()
		<-held
		return acknowledge(c, m, 0)
	})
	t.Cleanup(release)
	return p, broker, first, release
}

func TestAFullQueueHoldsUpOnlyItsSender(t *testing.T) {
	t.Parallel()
	p, broker, came, release := startHeld(t)
	busy, other := p.Queue("t"), p.Queue("t")
	must(t, busy.Put(t.Context(), slices.Repeat(messages("busy"), 5000)))
	<-came
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := busy.Put(ended, messages("more")); !errors.Is(err, context.Canceled) {
		t.Errorf("a full queue gives %v", err)
	}
	must(t, other.Put(ended, messages("alert")))
	release()
	must(t, busy.Put(t.Context(), messages("more")))
	must(t, busy.Sync(t.Context()))
	broker.want(t, fmt.Sprint(strings.Repeat("busy ", 5), "alert ", strings.Repeat("busy ", 4995), "more"))
}

func TestPermissionIsAskedWhenAMessageIsSent(t *testing.T) {
	t.Parallel()
	p, broker, came, release := startHeld(t)
	var withdrawn atomic.Bool
	refusal, all := errors.New("no longer"), messages("a b c d e f")
	for i := range all {
		all[i].Permit = func() error { return map[bool]error{true: refusal}[withdrawn.Load()] }
	}
	q, other := p.Queue("t"), p.Queue("t")
	must(t, q.Put(t.Context(), all))
	<-came
	withdrawn.Store(true)
	release()
	if err := q.Sync(t.Context()); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	must(t, other.Put(t.Context(), messages("z")))
	must(t, other.Sync(t.Context()))
	broker.want(t, "a b c d z")
}
