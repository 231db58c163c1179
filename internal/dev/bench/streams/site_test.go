//go:build cgo

package streams

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

const (
	airTopic = "air"
	// airRate is the readings in a second that rules are tried with.
	airRate = 500
)

// brokered is the config of a node that takes the readings from a broker.
func brokered(broker *mqtttest.Server) string {
	return fmt.Sprintf("%stopic = %q\n%s", airStream, airTopic, broker.Settings())
}

// dial connects a client that is not edged's own. It calls each with the messages that it is sent.
func dial(t testing.TB, broker *mqtttest.Server, hello *paho.Connect, each func(*paho.Publish)) (*paho.Client, *paho.Connack) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(broker.URL, "tcp://"))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	client := paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn),
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(m paho.PublishReceived) (bool, error) {
			each(m.Packet)
			return true, nil
		}},
	})
	welcome, err := client.Connect(t.Context(), hello)
	must(t, err)
	return client, welcome
}

func subscribe(t testing.TB, client *paho.Client, filter string) {
	_, err := client.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 1}}})
	must(t, err)
}

// site is a Mosquitto with Debian's settings for the network, the stations that publish to it, and a reader of alerts.
type site struct {
	t        testing.TB
	broker   *mqtttest.Server
	stations *paho.Client
	// sent has the time of each high reading, by its level.
	sent map[float64]time.Time

	mu sync.Mutex
	// arrived has when each alert first did.
	arrived map[alert]time.Time
	repeats int
}

func newSite(t testing.TB) *site {
	s := &site{t: t, broker: mqtttest.Start(t, mqtttest.Options{}), sent: map[float64]time.Time{}, arrived: map[alert]time.Time{}}
	s.stations, _ = dial(t, s.broker, &paho.Connect{ClientID: "stations", CleanStart: true}, nil)
	reader, _ := dial(t, s.broker, &paho.Connect{
		ClientID: "reader", CleanStart: true, Properties: &paho.ConnectProperties{ReceiveMaximum: new(uint16(32768))},
	}, s.receive)
	subscribe(t, reader, alertTopics+"#")
	return s
}

// send publishes a series at QoS 1.
func (s *site) send(series func(int) reading, rate int, lasting time.Duration) {
	pace(rate, lasting, func(i int) {
		r, now := series(i), time.Now()
		if r.isHigh() {
			s.sent[r.pm25] = now
		}
		_, err := s.stations.Publish(s.t.Context(), &paho.Publish{Topic: airTopic, QoS: 1, Payload: r.appendJSON(nil, now)})
		must(s.t, err)
	})
}

func (s *site) receive(m *paho.Publish) {
	now := time.Now()
	var body struct{ Level float64 }
	number, err := strconv.Atoi(strings.TrimPrefix(m.Topic, alertTopics))
	if err := errors.Join(err, json.Unmarshal(m.Payload, &body)); err != nil {
		s.t.Errorf("%s has %s: %v", m.Topic, m.Payload, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a := alert{number, body.Level}
	if _, seen := s.arrived[a]; seen {
		s.repeats++
	} else {
		s.arrived[a] = now
	}
}

// await sends calm readings, which close windows, until the alerts that have come are those wanted.
func (s *site) await(rules []rule, want []alert) error {
	return poll(time.Millisecond, 30*time.Second, func() error {
		s.send(calm, airRate, time.Second)
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, a := range want {
			if _, came := s.arrived[a]; !came {
				return fmt.Errorf("%d alerts of %d came, and none for %v from %s", len(s.arrived), len(want), a.level, rules[a.rule].cql())
			}
		}
		if len(s.arrived) > len(want) {
			return fmt.Errorf("%d alerts came, want %d", len(s.arrived), len(want))
		}
		return nil
	})
}

// delays returns those of filters from their readings, and those of windows from their ends.
func (s *site) delays(rules []rule) (filters, windows []time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for a, arrived := range s.arrived {
		sent, window := s.sent[a.level], rules[a.rule].window
		if window == 0 {
			filters = append(filters, arrived.Sub(sent))
			continue
		}
		left := window - time.Duration(sent.UnixNano())%window
		windows = append(windows, arrived.Sub(sent)-left)
	}
	return filters, windows
}

// counts returns how many alerts have come, and how many have come again.
func (s *site) counts() (alerts, repeats int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.arrived), s.repeats
}
