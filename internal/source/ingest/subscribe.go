package ingest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/source/streamspec"
)

const (
	// The pause before a new connection doubles from leastPause to mostPause.
	leastPause = 100 * time.Millisecond
	mostPause  = 5 * time.Second
	// firstTry is how long a start or a reload waits for its new subscriptions.
	firstTry = 2 * time.Second
)

// subscriber keeps a stream subscribed. Only Streams.Configure touches its fields.
type subscriber struct {
	broker mqtt.Broker
	topic  string
	// tried is closed once the first connection has subscribed or failed.
	tried chan struct{}
	// stop returns once all that was received is stored and acknowledged.
	stop func()
}

// unsubscribe ends the subscription, unless it is the one that spec asks for.
func (s *Stream) unsubscribe(spec streamspec.Stream) {
	if sub := s.subscriber; sub != nil && (sub.broker != spec.Broker || sub.topic != spec.Topic) {
		sub.stop()
		s.subscriber = nil
		s.setBrokerProblem(nil)
	}
}

func (s *Stream) subscribe(spec streamspec.Stream) {
	if s.subscriber != nil || spec.Broker.URL == "" || s.broken != nil {
		return
	}
	s.setBrokerProblem(fault.New(fault.Unreachable, "the broker at %s has yet to answer", spec.Broker.URL))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	s.subscriber = &subscriber{spec.Broker, spec.Topic, make(chan struct{}), func() { cancel(); running.Wait() }}
	// A new topic gets a new session, since the old one would go on matching the old topic.
	// The protocol promises IDs of only 23 letters and digits.
	id := fmt.Sprintf("edged%.9x", sha256.Sum256(fmt.Appendf(nil, "%d %s", s.log.ID(), spec.Topic)))
	tried := s.subscriber.tried
	running.Go(func() {
		sub := &mqtt.Subscription{Broker: spec.Broker, ClientID: id, Filter: spec.Topic, Withhold: 3 * mostPause}
		s.receive(ctx, sub, sync.OnceFunc(func() { close(tried) }))
	})
}

// receive reconnects until ctx ends.
func (s *Stream) receive(ctx context.Context, sub *mqtt.Subscription, tried func()) {
	logged := ""
	for pause := leastPause; ; pause = min(2*pause, mostPause) {
		began := time.Now()
		err := sub.Receive(ctx, &sink{feed{stream: s}, func() {
			s.setBrokerProblem(nil)
			s.logger.Info("subscribed", "broker", sub.Broker.URL, "topic", sub.Filter)
			logged = ""
			tried()
		}})
		if ctx.Err() != nil {
			return
		}
		e := fault.From(err)
		if s.setBrokerProblem(e); e.Cause != logged {
			logged = e.Cause
			s.logger.Warn("not subscribed", "why", e.Cause, "remedy", e.Remedy)
		}
		if tried(); time.Since(began) > mostPause {
			pause = leastPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *Stream) setBrokerProblem(problem *fault.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.brokerProblem = problem; problem == nil {
		s.active = time.Now()
	}
	s.announce()
}

// sink is the feed of one connection.
type sink struct {
	feed
	subscribed func()
}

func (k *sink) Subscribed() { k.subscribed() }

// Clash quotes no topic, which may be of a stream with a higher label.
func (k *sink) Clash() {
	s := k.stream
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts.clashed.IsZero() {
		s.logger.Warn("shares its session at the broker", "remedy", clashRemedy)
	}
	s.counts.clashed = time.Now()
}

const clashRemedy = "Give each client a user name of its own, or turn off the broker's use_username_as_clientid. " +
	"If the topic has changed, clear the old session at the broker."

func (k *sink) Take(ctx context.Context, m mqtt.Message) (mqtt.Receipt, error) {
	// An empty message is how a retained one is cleared.
	if len(m.Payload) == 0 && !m.Skipped {
		return nil, nil
	}
	if err := k.lock(ctx); err != nil {
		return nil, err
	}
	defer k.stream.mu.Unlock()
	if k.add(charset.TrimBOM(m.Payload), m.Skipped, m.Topic) != nil {
		return nil, nil
	}
	return k.last, nil
}
