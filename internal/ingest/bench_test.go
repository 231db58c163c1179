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

// BenchmarkBroker sends the same messages at QoS 1 to a stream and, in turn, to paho's
// client, which only counts them. Each is timed from the first sent to the last taken.
func BenchmarkBroker(b *testing.B) {
	const count = 200_000
	messages, first := make([]string, count), time.Now().Add(-time.Hour)
	for i := range messages {
		at := first.Add(time.Duration(i) * time.Millisecond).UTC().Format(time.RFC3339Nano)
		messages[i] = fmt.Sprintf(`{"ts":%q,"station":"station-%d","pm25":%.1f}`, at, i%100, float64(i*7919%3000)/10)
	}
	broker := mqtttest.Start(b, mqtttest.Options{})
	n := start(b, "[streams.s]\ntime = 'ts'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }\ntopic = 'kept'\n"+broker.Settings())
	counted := subscribeBare(b, broker, "bare", count)
	var bare, kept time.Duration
	for b.Loop() {
		began := time.Now()
		broker.Publish("bare", messages...)
		<-counted
		bare += time.Since(began)

		p, _ := n.await(Wait{})
		began = time.Now()
		broker.Publish("kept", messages...)
		n.await(Wait{Log: p.Log, Next: p.Next + count, Mark: event.Never})
		kept += time.Since(began)
		same(b, n.durable(), p.Next+count)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N)*count/bare.Seconds(), "bare-events/s")
	b.ReportMetric(float64(b.N)*count/kept.Seconds(), "stream-events/s")
	b.ReportMetric(100*bare.Seconds()/kept.Seconds(), "%-of-bare")
}

// subscribeBare signals after each so many messages.
func subscribeBare(b *testing.B, broker *mqtttest.Server, topic string, every int) <-chan struct{} {
	conn, err := net.Dial("tcp", strings.TrimPrefix(broker.URL, "tcp://"))
	must(b, err)
	counted, taken := make(chan struct{}, 1), 0
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn), OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(paho.PublishReceived) (bool, error) {
			if taken++; taken%every == 0 {
				counted <- struct{}{}
			}
			return true, nil
		},
	}})
	// The window that a stream asks for.
	_, err = client.Connect(b.Context(), &paho.Connect{CleanStart: true, Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(32768))}})
	must(b, err)
	b.Cleanup(func() { _ = client.Disconnect(&paho.Disconnect{}) }) // the broker ends next
	_, err = client.Subscribe(b.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
	must(b, err)
	return counted
}
