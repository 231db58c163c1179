//go:build cgo

package streams

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

// subscriber joins a lasting session. Its await returns once all the events are counted.
type subscriber func() (await, leave func())

// BenchmarkBroker sends 500,000 messages times the size at QoS 1 to paho's client, which only counts them, and to
// a daemon, until a grouped window has counted them. Live, the sender competes for the processor; a backlog
// comes as fast as it is taken.
func BenchmarkBroker(b *testing.B) {
	binary, events, now := build(b), scaled(500_000), time.Now()
	text, err := io.ReadAll(history(events, now.Add(-time.Hour), 20*time.Microsecond))
	must(b, err)
	messages := strings.Fields(string(text) + closers(now.Add(-time.Minute)))
	for _, mode := range []string{"live", "backlog"} {
		b.Run(mode, func(b *testing.B) {
			// By default the broker holds a sender to 20 messages at a time.
			broker := mqtttest.Start(b, mqtttest.Options{Config: "max_inflight_messages 1000"})
			rate := func(topic string, join subscriber) float64 {
				await, leave := join()
				began := time.Now()
				if mode == "backlog" {
					leave()
					broker.Publish(topic, messages...)
					began = time.Now()
					await, leave = join()
				} else {
					broker.Publish(topic, messages...)
				}
				defer leave()
				await()
				return float64(events) / time.Since(began).Seconds()
			}
			bare := rate("bare", bareClient(b, broker, "bare", events))

			n := startNode(b, binary, airStream)
			results := n.tally("1 SECOND")
			defer n.profile()()
			before := n.cpu()
			windowed := rate(airTopic, func() (await, leave func()) {
				n.reload(brokered(broker))
				return func() { results.await(b, events) }, func() { n.reload(airStream) }
			})
			metrics{"bare-events/s": bare, "events/s": windowed, "events/cpu-s": float64(events) / (n.cpu() - before).Seconds()}.report(b)
		})
	}
}

func bareClient(b *testing.B, broker *mqtttest.Server, topic string, events int) subscriber {
	return func() (await, leave func()) {
		// The window is the one that a stream asks for.
		session := &paho.ConnectProperties{ReceiveMaximum: new(uint16(32768)), SessionExpiryInterval: new(uint32(3600))}
		counted := make(chan struct{})
		client, welcome := dial(b, broker, &paho.Connect{ClientID: topic, Properties: session}, func(*paho.Publish) {
			events--
			if events == 0 {
				close(counted)
			}
		})
		if !welcome.SessionPresent {
			subscribe(b, client, topic)
		}
		return func() { <-counted }, func() { must(b, client.Disconnect(&paho.Disconnect{})) }
	}
}
