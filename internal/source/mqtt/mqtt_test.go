package mqtt_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

// timeout is a wait that only a fault can explain.
const timeout = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || fault.From(err).Remedy == "" {
		t.Errorf("got %v, want %q and a remedy", err, cause)
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(timeout):
		t.Fatal("gave up waiting")
	}
	return value
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// held is a message whose fate the test decides.
type held struct {
	mqtt.Message
	done chan struct{}
	err  error
	once sync.Once
}

func (h *held) Done() <-chan struct{} { return h.done }
func (h *held) Err() error            { return h.err }
func (h *held) settle(err error)      { h.once.Do(func() { h.err = err; close(h.done) }) }

// session is one connection of a subscription.
type session struct {
	t                   *testing.T
	stop                func()
	subscribed, hurried chan struct{}
	taken               chan *held
	ended               chan error
}

func (s *session) Subscribed() { close(s.subscribed) }
func (s *session) Clash()      {}

func (s *session) Hurry() {
	select {
	case s.hurried <- struct{}{}:
	default:
	}
}

func (s *session) Take(_ context.Context, m mqtt.Message) (mqtt.Receipt, error) {
	h := &held{Message: m, done: make(chan struct{})}
	context.AfterFunc(s.t.Context(), func() { h.settle(nil) })
	s.taken <- h
	return h, nil
}

func connect(t *testing.T, sub *mqtt.Subscription) *session {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	s := &session{t, stop, make(chan struct{}), make(chan struct{}, 1), make(chan *held, 100), make(chan error, 1)}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { s.ended <- sub.Receive(ctx, s) })
	receive(t, s.subscribed)
	return s
}

// expect returns the next messages, which must have these payloads.
func (s *session) expect(payloads ...string) (all []*held) {
	s.t.Helper()
	for _, want := range payloads {
		h := receive(s.t, s.taken)
		all = append(all, h)
		if string(h.Payload) != want {
			s.t.Fatalf("got %.50q on %s, want %q", h.Payload, h.Topic, want)
		}
	}
	return all
}

func (s *session) store(payloads ...string) {
	s.t.Helper()
	for _, h := range s.expect(payloads...) {
		h.settle(nil)
	}
}

func (s *session) leave() {
	s.stop()
	_ = receive(s.t, s.ended)
}

func subscription(broker *mqtttest.Server, filter string) *mqtt.Subscription {
	return &mqtt.Subscription{Broker: broker.Broker, ClientID: "test", Filter: filter}
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{TLS: true, Password: "open sesame"})
	sub := subscription(broker, "a")
	sub.Broker.PasswordFile = file(t, "\ufeffopen sesame\r\n")
	s := connect(t, sub)
	broker.Publish("a", "secret")
	s.store("secret")

	for cause, change := range map[string]func(*mqtt.Broker){
		"refuses the connection: not authorized": func(b *mqtt.Broker) { b.PasswordFile = file(t, "guess") },
		"cannot read the broker's password":      func(b *mqtt.Broker) { b.PasswordFile += ".absent" },
		"is not a small plain file":              func(b *mqtt.Broker) { b.PasswordFile = t.TempDir() },
		"cannot trust the broker":                func(b *mqtt.Broker) { b.CA = "" },
		"holds no certificate":                   func(b *mqtt.Broker) { b.CA = b.PasswordFile },
		"did not answer in MQTT 5":               func(b *mqtt.Broker) { b.URL, b.CA = strings.Replace(b.URL, "tls", "tcp", 1), "" },
	} {
		b := broker.Broker
		change(&b)
		_, err := mqtt.Dial(t.Context(), b, "")
		wantError(t, err, cause)
	}
}

func TestWildcardsAndAMessageTooLargeToHold(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	sub := subscription(broker, "site/+/air/#")
	s := connect(t, sub)
	for _, topic := range []string{"site/a/air", "site/a/water", "site/a/b/air", "site/b/air/roof/1"} {
		broker.Publish(topic, topic)
	}
	s.store("site/a/air", "site/b/air/roof/1")
	broker.Publish("site/c/air", strings.Repeat("x", 2<<20))
	large := s.expect("")[0]
	large.settle(nil)
	if !large.Skipped || large.Topic != "site/c/air" {
		t.Errorf("got %+v", large.Message)
	}
	s.leave()
	broker.Publish("site/c/air", "all before this was acknowledged")
	connect(t, sub).store("all before this was acknowledged")
}

func TestOnlyWhatIsDurableIsAcknowledged(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	s, full := connect(t, subscription(broker, "a")), errors.New("the disk is full")
	broker.Publish("a", "1", "2", "3")
	for i, h := range s.expect("1", "2", "3") {
		if i == 0 {
			h.settle(nil)
		} else {
			h.settle(full)
		}
	}
	if err := receive(t, s.ended); !errors.Is(err, full) {
		t.Errorf("it ended with %v", err)
	}
	broker.Publish("a", "4")
	connect(t, subscription(broker, "a")).store("2", "3", "4")
}

func TestWhatWasStoredWhileTheBrokerWasAwayIsNotTakenTwice(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	sub := subscription(broker, "a")
	s := connect(t, sub)
	broker.Publish("a", "same", "same")
	waiting := s.expect("same", "same")
	// Once for the broker's silence, and once for the connection's end.
	receive(t, s.hurried)
	broker.Stop()
	receive(t, s.hurried)
	for _, h := range waiting {
		h.settle(nil)
	}
	wantError(t, receive(t, s.ended), "lost the broker")
	wantError(t, sub.Receive(t.Context(), nil), "cannot reach the broker")
	broker.Restart()
	broker.Publish("a", "same", "last")
	connect(t, sub).store("same", "last")
}

func TestThePublisherKeepsOrderAndReportsRefusals(t *testing.T) {
	t.Parallel()
	acl := file(t, "topic readwrite open\n")
	broker := mqtttest.Start(t, mqtttest.Options{Config: "max_packet_size 1000\nacl_file " + acl})
	s := connect(t, subscription(broker, "open"))
	var many []string
	for i := range 90 {
		many = append(many, fmt.Sprint(i))
	}
	broker.Publish("open", many...)
	s.store(many...)
	for _, tc := range []struct {
		topic string
		size  int
		cause string
	}{{"shut", 1, `refuses a message to "shut": not authorized`}, {"open", 1000, "at most 1000 bytes"}, {"a/+", 1, "not a topic"}} {
		p, err := mqtt.Dial(t.Context(), broker.Broker, "")
		must(t, err)
		wantError(t, p.Publish(t.Context(), tc.topic, [][]byte{make([]byte, tc.size)}), tc.cause)
		p.Close()
	}
}

// scripted returns a broker that says the same to each client, and then hangs up.
func scripted(t *testing.T, script string) mqtt.Broker {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() { l.Close(); serving.Wait() })
	serving.Go(func() {
		for {
			c, err := l.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(c, script)
			_ = c.(*net.TCPConn).CloseWrite()
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	})
	return mqtt.Broker{URL: "tcp://" + l.Addr().String()}
}

func TestWhatIsNoMQTT5BrokerIsNamed(t *testing.T) {
	const welcome = "\x20\x03\x00\x00\x00"
	for script, cause := range map[string]string{
		"":                                   "did not answer in MQTT 5: it closed the connection",
		"HTTP/1.1 400 Bad Request\r\n\r\n":   "did not answer in MQTT 5",
		"\x20\x02\x00\x01":                   "does not speak MQTT 5",
		"\x20\x03\x00\x84\x00":               "does not speak MQTT 5",
		"\x20\x03\x00\x86\x00":               "the user name or the password is wrong",
		welcome + "\x90\x04\x00\x01\x00\x87": `refuses the topic "a": not authorized`,
		welcome + "\x30\xff\xff\xff\xff\x01": "malformed packet",
		welcome + "\xe0\x02\x8e\x00":         "another client has the same ID",
	} {
		sub := mqtt.Subscription{Broker: scripted(t, script), Filter: "a"}
		wantError(t, sub.Receive(t.Context(), &session{hurried: make(chan struct{})}), cause)
	}
}
