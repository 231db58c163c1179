package sink

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/privacy"
)

// chunkBytes is about the most of a step's messages that are encoded before some are queued.
const chunkBytes = 128 << 10

// topic is a sink that publishes each result at least once.
type topic struct {
	gate
	id     string
	outlet exchange.Outlet
	queue  *mqtt.Queue
	// release gives up its share of the connection.
	release func()
	// guess is the size of the last message, by which room is made for the next.
	guess int
}

func newTopic(s *Set, d Destination, id string) *topic {
	publisher := s.acquire(d.Broker)
	return &topic{
		gate: gate{door: s.Door}, id: id, queue: publisher.Queue(d.Topic),
		release: sync.OnceFunc(func() { s.release(d.Broker) }),
		outlet: exchange.Outlet{
			Name: d.String(), Label: privacy.NewLabel(d.Level, s.Mesh.Self().Name, d.Allow), Outside: true,
			Remedy: "If all who can read the topic may have that, say so with --level and --allow. Otherwise leave the labelled columns out.",
		},
	}
}

func (t *topic) Admit(columns []catalog.Column, p exchange.Provenance) error {
	t.setColumns(columns)
	return t.abortOn(t.door.Covers(t.outlet, p))
}

// abortOn drops the messages that still wait if err is a refusal, since their label has then been tightened.
func (t *topic) abortOn(err error) error {
	if errors.Is(err, fault.OfKind(fault.Refused)) {
		t.queue.Abort(err)
	}
	return err
}

func (t *topic) Put(ctx context.Context, results []plan.Result, p exchange.Provenance, _ func() []byte) error {
	// A message may wait for hours, in which the node may lose the right to it.
	permit := func() error { return t.door.Covers(t.outlet, p) }
	for len(results) > 0 {
		messages, size := t.encode(results, permit)
		results = results[len(messages):]
		if err := t.write(t.outlet, p, len(messages), size, func() error { return t.queue.Put(ctx, messages) }); err != nil {
			return t.abortOn(err)
		}
	}
	return nil
}

// encode returns the messages of the first results, and the size of their payloads.
func (t *topic) encode(results []plan.Result, permit func() error) (messages []mqtt.Outgoing, size int) {
	const spare = 32
	count := min(len(results), chunkBytes/(t.guess+spare)+1)
	buf := make([]byte, 0, count*(t.guess+spare))
	messages = make([]mqtt.Outgoing, 0, count)
	for _, r := range results {
		start := len(buf)
		buf = strconv.AppendUint(append(append(buf, t.id...), '-'), r.Serial, 16)
		middle := len(buf)
		buf = t.encoder().Append(buf, r)
		messages = append(messages, mqtt.Outgoing{ID: buf[start:middle], Payload: buf[middle:], Permit: permit})
		size += len(buf) - middle
		t.guess = min(len(buf)-start, chunkBytes)
		if len(buf) >= chunkBytes {
			break
		}
	}
	return messages, size
}

func (t *topic) Sync(ctx context.Context) error { return t.queue.Sync(ctx) }
func (t *topic) Trouble() Trouble               { return Trouble(t.queue.Status()) }

func (t *topic) Close() {
	t.queue.Close()
	t.release()
}
