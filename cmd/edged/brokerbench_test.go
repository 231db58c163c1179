//go:build cgo

package main

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

// BenchmarkWindowBroker sends the same messages at QoS 1 to paho's client, which only counts them, and to
// a daemon, until a grouped window has counted them. Live, the sender competes for the processor; a backlog
// comes as fast as it is taken.
func BenchmarkWindowBroker(b *testing.B) {
	const events = 500_000
	first := time.Now().Add(-time.Hour)
	input, _ := sensors(func(i int) (time.Time, bool) { return first.Add(time.Duration(i) * 20 * time.Microsecond), i < events })
	text, err := io.ReadAll(input)
	must(b, err)
	// A replay's watermark believes no single event.
	messages := append(strings.Fields(string(text)), slices.Repeat([]string{closer(-59 * time.Minute)}, 32)...)
	for _, mode := range []string{"live", "backlog"} {
		b.Run(mode, func(b *testing.B) {
			// By default the broker holds a sender to 20 messages at a time.
			broker := mqtttest.Start(b, mqtttest.Options{Config: "max_inflight_messages 1000"})
			measure := func(topic string, subscribe subscriber) time.Duration {
				await, leave := subscribe(b, broker, topic, events)
				began := time.Now()
				if mode == "backlog" {
					leave()
					broker.Publish(topic, messages...)
					began = time.Now()
					await, leave = subscribe(b, broker, topic, events)
				} else {
					broker.Publish(topic, messages...)
				}
				defer leave()
				await()
				return time.Since(began)
			}
			var bare, windowed time.Duration
			for i := 0; b.Loop(); i++ {
				bare += measure(fmt.Sprint("bare", i), bareClient)
				windowed += measure(fmt.Sprint("kept", i), windowing(b))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*events)/bare.Seconds(), "bare-events/s")
			b.ReportMetric(float64(b.N*events)/windowed.Seconds(), "window-events/s")
			b.ReportMetric(100*bare.Seconds()/windowed.Seconds(), "%-of-bare")
		})
	}
}

// subscriber joins a lasting session. Its await returns once so many messages are counted.
type subscriber func(b *testing.B, broker *mqtttest.Server, topic string, count int) (await, leave func())

func windowing(b *testing.B) subscriber {
	n := startCluster(b, spec{name: "roof", config: liveStream})[0]
	results := follow(b, n, "1 SECOND")
	return func(b *testing.B, broker *mqtttest.Server, topic string, count int) (await, leave func()) {
		n.reload(fmt.Sprintf("%stopic = %q\n%s", liveStream, topic, broker.Settings()))
		eventually(b, "it is subscribed", func() bool { return n.status().StreamProblems == nil })
		return func() { results.await(b, count) }, func() { n.reload(liveStream) }
	}
}

func bareClient(b *testing.B, broker *mqtttest.Server, topic string, count int) (await, leave func()) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(broker.URL, "tcp://"))
	must(b, err)
	counted := make(chan struct{})
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn), OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(paho.PublishReceived) (bool, error) {
			count--
			if count == 0 {
				close(counted)
			}
			return true, nil
		},
	}})
	// The window is the one that a stream asks for.
	welcome, err := client.Connect(b.Context(), &paho.Connect{ClientID: topic, Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(32768)), SessionExpiryInterval: new(uint32(3600))}})
	must(b, err)
	if !welcome.SessionPresent {
		_, err = client.Subscribe(b.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
		must(b, err)
	}
	return func() { <-counted }, func() { must(b, client.Disconnect(&paho.Disconnect{})) }
}
