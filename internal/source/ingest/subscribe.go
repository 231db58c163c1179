package ingest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/source/streamspec"
)

const (
	// The pause before a new connection doubles from minBackoff to maxBackoff.
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
	// firstTryTimeout is how long a start or a reload waits for its new subscriptions.
	firstTryTimeout = 2 * time.Second
	// gather halves the processor time of 500 messages a second, since to wake costs far more than a message does.
	gather = 5 * time.Millisecond
)

// subscriber keeps a stream subscribed to its broker.
type subscriber struct {
	subscription mqtt.Subscription
	// feed is copied for each connection.
	feed   feed
	logger *slog.Logger
	// tried is closed, by markTried, once the first connection has subscribed or failed.
	tried     chan struct{}
	markTried func()
	// logged is the cause of the last failure in the log, so that it is not repeated.
	logged string
	// stop returns once all that was received is stored and acknowledged.
	stop func()
}

func subscribe(spec streamspec.Stream, log uint64, f feed, logger *slog.Logger) *subscriber {
	// A new topic gets a new session, since the old one would go on matching the old topic.
	// The protocol promises IDs of only 23 letters and digits.
	id := fmt.Sprintf("edged%.9x", sha256.Sum256(fmt.Appendf(nil, "%d %s", log, spec.Topic)))
	s := &subscriber{
		subscription: mqtt.Subscription{Broker: spec.Broker, ClientID: id, Filter: spec.Topic, Withhold: 3 * maxBackoff, Gather: gather},
		feed:         f, logger: logger, tried: make(chan struct{}),
	}
	s.markTried = sync.OnceFunc(func() { close(s.tried) })
	f.queue.setBrokerErr(fault.New(fault.Unreachable, "the broker at %s has yet to answer", spec.Broker.URL))
	s.stop = life.Start(context.Background(), s.run)
	return s
}

// serves reports whether it is the subscription that spec asks for.
func (s *subscriber) serves(spec streamspec.Stream) bool {
	return s.subscription.Broker == spec.Broker && s.subscription.Filter == spec.Topic
}

// run reconnects until ctx ends.
func (s *subscriber) run(ctx context.Context) {
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		err := s.subscription.Receive(ctx, &sink{s.feed, s.subscribed})
		if ctx.Err() != nil {
			return
		}
		s.failed(fault.From(err))
		if time.Since(began) > maxBackoff {
			backoff = minBackoff
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
	}
}

func (s *subscriber) subscribed() {
	s.feed.queue.setBrokerErr(nil)
	s.logger.Info("subscribed", "broker", s.subscription.Broker.URL, "topic", s.subscription.Filter)
	s.logged = ""
	s.markTried()
}

func (s *subscriber) failed(e *fault.Error) {
	s.feed.queue.setBrokerErr(e)
	if e.Cause != s.logged {
		s.logged = e.Cause
		s.logger.Warn("not subscribed", "why", e.Cause, "remedy", e.Remedy)
	}
	s.markTried()
}

// sink is the feed of one connection, as an [mqtt.Sink].
type sink struct {
	feed
	subscribed func()
}

func (k *sink) Subscribed() { k.subscribed() }
func (k *sink) Clash()      { k.incidents.clash() }

func (k *sink) Take(ctx context.Context, m mqtt.Message) (mqtt.Receipt, error) {
	// An empty message is how a retained one is cleared.
	if len(m.Payload) == 0 && !m.Skipped {
		return nil, nil
	}
	var flaw error
	err := k.withRoom(ctx, func() error {
		flaw = k.add(string(charset.TrimBOM(m.Payload)), m.Skipped, m.Topic)
		return nil
	})
	if err != nil || flaw != nil {
		return nil, err
	}
	return k.last, nil
}
