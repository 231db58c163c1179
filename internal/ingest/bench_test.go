package ingest

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/edged/edged/internal/event"
	"github.com/edged/edged/internal/mqtt/mqtttest"
)

// BenchmarkBroker sends the same messages at QoS 1 to paho's client, which only counts them, and
// then to a stream. Live, the sender may set the pace; a backlog comes as fast as it is taken.
func BenchmarkBroker(b *testing.B) {
	messages, first := make([]string, 100_000), time.Now().Add(-time.Hour)
	for i := range messages {
		at := first.Add(time.Duration(i) * time.Millisecond).UTC().Format(time.RFC3339Nano)
		messages[i] = fmt.Sprintf(`{"ts":%q,"station":"station-%d","pm25":%.1f}`, at, i%100, float64(i*7919%3000)/10)
	}
	for _, mode := range []string{"live", "backlog"} {
		b.Run(mode, func(b *testing.B) {
			// By default the broker holds a sender to 20 messages at a time.
			broker := mqtttest.Start(b, mqtttest.Options{Config: "max_inflight_messages 1000"})
			measure := func(topic string, subscribe connection) time.Duration {
				await, leave := subscribe(b, broker, topic, len(messages))
				began := time.Now()
				if mode == "backlog" {
					leave()
					broker.Publish(topic, messages...)
					began = time.Now()
					await, leave = subscribe(b, broker, topic, len(messages))
				} else {
					broker.Publish(topic, messages...)
				}
				defer leave()
				await()
				return time.Since(began)
			}
			var bare, stored time.Duration
			for i := 0; b.Loop(); i++ {
				bare += measure(fmt.Sprint("bare", i), bareClient)
				stored += measure(fmt.Sprint("kept", i), storing(start(b, "")))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*len(messages))/bare.Seconds(), "bare-events/s")
			b.ReportMetric(float64(b.N*len(messages))/stored.Seconds(), "stream-events/s")
			b.ReportMetric(100*bare.Seconds()/stored.Seconds(), "%-of-bare")
		})
	}
}

// connection subscribes in a lasting session. Its await returns once so many messages are taken.
type connection func(b *testing.B, broker *mqtttest.Server, topic string, count int) (await, leave func())

func storing(n *node) connection {
	return func(b *testing.B, broker *mqtttest.Server, topic string, count int) (await, leave func()) {
		n.restart(fmt.Sprintf("[streams.s]\ntime = 'ts'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }\ntopic = %q\n%s", topic, broker.Settings()))
		return func() {
			n.await(Wait{Log: n.Get("s").log.ID(), Next: int64(count), Mark: event.Never})
			same(b, n.durable(), int64(count))
		}, n.Close
	}
}

func bareClient(b *testing.B, broker *mqtttest.Server, topic string, count int) (await, leave func()) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(broker.URL, "tcp://"))
	must(b, err)
	counted := make(chan struct{})
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn), OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(paho.PublishReceived) (bool, error) {
			if count--; count == 0 {
				close(counted)
			}
			return true, nil
		},
	}})
	// The window is the one that a stream asks for.
	welcome, err := client.Connect(b.Context(), &paho.Connect{ClientID: topic, Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(32768)), SessionExpiryInterval: new(uint32(3600))}})
	if must(b, err); !welcome.SessionPresent {
		_, err = client.Subscribe(b.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
		must(b, err)
	}
	return func() { <-counted }, func() { must(b, client.Disconnect(&paho.Disconnect{})) }
}
