package sink

import (
	"sync"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/mqtt"
)

// Config is the parts of a node that sinks use.
type Config struct {
	Door    *exchange.Door
	Streams *ingest.Streams
	Mesh    *mesh.Mesh
}

// Set opens the sinks of a node's standing queries, which share one connection for each broker and login.
// It is safe for concurrent use.
type Set struct {
	Config

	mu      sync.Mutex
	brokers map[mqtt.Broker]*shared
}

type shared struct {
	publisher *mqtt.Publisher
	users     int
}

// NewSet returns one with no sink open.
func NewSet(cfg Config) *Set { return &Set{Config: cfg, brokers: map[mqtt.Broker]*shared{}} }

// Open returns the sink of the query with an ID. It does no I/O.
func (s *Set) Open(d Destination, id string) Sink {
	if d.Stream != "" {
		return newStream(s, d, id)
	}
	return newTopic(s, d, id)
}

// Written returns the progress that a query's stream has stored with its latest results, if it has any.
func (s *Set) Written(d Destination, id string) (_ ingest.Tag, found bool, err error) {
	target := s.Streams.Get(d.Stream)
	if target == nil {
		return ingest.Tag{}, false, nil
	}
	t, found, err := readTag(target, id)
	return ingest.Tag{At: t.At, Rows: t.Rows, Data: t.Progress}, found, err
}

// Forget drops what a query's stream knows of it.
func (s *Set) Forget(d Destination, id string) {
	if target := s.Streams.Get(d.Stream); target != nil {
		target.Forget(id)
	}
}

// Close ends every connection.
func (s *Set) Close() {
	s.mu.Lock()
	brokers := s.brokers
	s.brokers = map[mqtt.Broker]*shared{}
	s.mu.Unlock()
	for _, b := range brokers {
		b.publisher.Close()
	}
}

func (s *Set) acquire(b mqtt.Broker) *mqtt.Publisher {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.brokers[b] == nil {
		s.brokers[b] = &shared{publisher: mqtt.NewPublisher(b)}
	}
	s.brokers[b].users++
	return s.brokers[b].publisher
}

func (s *Set) release(b mqtt.Broker) {
	if unused := s.leave(b); unused != nil {
		unused.Close()
	}
}

// leave returns the broker's publisher if it has no more users.
func (s *Set) leave(b mqtt.Broker) *mqtt.Publisher {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.brokers[b]
	if held == nil {
		return nil
	}
	held.users--
	if held.users > 0 {
		return nil
	}
	delete(s.brokers, b)
	return held.publisher
}
