package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql"
)

// A query that has failed starts again from its checkpoint, after a pause that doubles between these.
const (
	firstPause = time.Second
	lastPause  = 2 * time.Minute
)

// Definition is a standing query. It is stored.
type Definition struct {
	Name string
	Request
	Destination
}

// standing is a query that outlives its terminal, and the sink of its runner.
type standing struct {
	*Service
	Definition
	// ID tells it from an earlier query of the same name.
	ID      string
	cancel  context.CancelFunc
	stopped chan struct{}

	// These belong to the goroutine that runs it.
	columns   []catalog.Column
	publisher *mqtt.Publisher
	// written is how far its stream had got when the runner began, and reached how far the runner has.
	written, reached ingest.Tag
	saved            time.Time
	savedAs          standpoint
	gauge            gauge

	mu     sync.Mutex
	status Status
}

func (d Definition) check(s *Service) error {
	switch {
	case pki.CheckName(d.Name) != nil:
		return fault.New(fault.Invalid, "%.80q cannot name a standing query", d.Name).Fix("Use letters, digits, dots, hyphens and underscores.")
	case (d.Stream == "") == (d.Broker.URL == ""):
		return fault.New(fault.Invalid, "a standing query needs one place for its results").Fix("Give --into STREAM, or --mqtt URL and --topic TOPIC.")
	case d.Stream != "" && (d.Broker != mqtt.Broker{} || d.Topic != "" || d.Level != 0 || d.Allow != nil):
		return fault.New(fault.Invalid, "--into takes none of the flags for MQTT").Fix("A stream's label is set in edged.toml.")
	case d.Stream != "":
		return nil
	case !mqtt.IsTopic(d.Topic):
		return fault.New(fault.Invalid, "%.80q is no topic to publish to", d.Topic).Fix("Give --topic one with no + or #.")
	case d.Level < 0 || d.Level > s.Mesh.Self().Level:
		return fault.New(fault.Invalid, "the topic cannot have level %d, as this node has level %d", d.Level, s.Mesh.Self().Level).Fix("Give a level from 0 to that.")
	}
	if e := pki.CheckAllow(d.Allow); e != nil {
		return fault.New(fault.Invalid, "the allow list %s", e.Cause).Fix("%s", e.Remedy)
	}
	return d.Broker.Check()
}

// Create starts a standing query, once it has been tried and stored.
func (s *Service) Create(ctx context.Context, d Definition) (Status, error) {
	if err := d.check(s); err != nil {
		return Status{}, err
	}
	ctx, done, err := s.life.Begin(ctx)
	if err != nil {
		return Status{}, err
	}
	defer done()
	w := &standing{Service: s, Definition: d, ID: rand.Text()[:16]}
	r := s.newRunner(d.Request, w)
	defer r.close()
	if err := r.begin(ctx); err != nil {
		return Status{}, err
	}
	if slices.ContainsFunc(r.Query.Sources, func(from cql.Source) bool { return sqltree.Same(from.Stream, d.Stream) }) {
		return Status{}, fault.New(fault.Invalid, "the query would read its own results from stream %s", d.Stream).Fix("Write them to another.")
	}
	// So that it starts from these very events, whatever becomes of the clocks.
	if err := r.poll(ctx, func(*source) bool { return true }); err != nil {
		return Status{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.standing[d.Name] != nil:
		return Status{}, fault.New(fault.Invalid, "there is already a standing query %s", d.Name).Fix("Drop it first, or choose another name.")
	case len(s.standing) >= maxStanding:
		return Status{}, fault.New(fault.Failed, "node %s already has %d standing queries", s.name(), maxStanding).Fix("Drop one, or create this one at another node.")
	}
	if err := w.rest(r, r.outlook()); err != nil {
		return Status{}, err
	}
	status := w.report()
	s.launch(w)
	return status, nil
}

// launch runs a stored query. The caller holds mu, or is starting the service.
func (s *Service) launch(w *standing) {
	done, err := s.life.Hold()
	if err != nil {
		return // the next start takes it up
	}
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(s.life)
	s.standing[w.Name], w.stopped = w, make(chan struct{})
	go func() {
		defer done()
		defer close(w.stopped)
		defer w.hangUp()
		for pause := firstPause; ; pause = min(2*pause, lastPause) {
			began := time.Now()
			err := w.runOnce(ctx)
			if ctx.Err() != nil {
				return
			}
			// What is only out of reach is worth a quick try.
			if w.failed(err); time.Since(began) > lastPause || fault.From(err).Kind == fault.Unreachable {
				pause = firstPause
			}
			if !s.backOff(ctx, pause) {
				return
			}
		}
	}()
}

// backOff pauses after a failure, but not past the moment when a full disk has room
// again. It reports whether ctx lives.
func (s *Service) backOff(ctx context.Context, pause time.Duration) bool {
	if s.Folder.Trouble() == nil {
		return sleep(ctx, pause)
	}
	for sleep(ctx, firstPause) && pause > firstPause && s.Folder.Trouble() != nil {
		pause -= firstPause
	}
	return ctx.Err() == nil
}

func (w *standing) runOnce(ctx context.Context) error {
	r, err := w.restore()
	if err != nil {
		return err
	}
	defer r.close()
	if err := r.begin(ctx); err != nil {
		return err
	}
	w.align(r)
	err = r.run(ctx)
	if ctx.Err() != nil && r.resting {
		r.urgent = r.Done != w.savedAs.Done || r.Events != w.savedAs.Events
		return errors.Join(err, w.rest(r, r.outlook()))
	}
	return err
}

// align finds how far the query's stream has got, which may be past the checkpoint.
func (w *standing) align(r *runner) {
	w.written, w.reached = ingest.Tag{At: cql.Dawn}, ingest.Tag{At: cql.Dawn}
	if target := w.Streams.Get(w.Stream); target != nil {
		if tag, ok := target.Written(w.ID); ok {
			w.written, r.given = tag, r.grid.Needs(tag.At)
		}
	}
}

// List describes the node's standing queries, by name.
func (s *Service) List() []Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []Status{}
	for _, w := range slices.SortedFunc(maps.Values(s.standing), func(a, b *standing) int { return cmp.Compare(a.Name, b.Name) }) {
		list = append(list, w.report())
	}
	return list
}

// Drop ends a standing query for good. What it has written stays.
func (s *Service) Drop(name string) (Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.standing[name]
	if w == nil {
		return Status{}, fault.New(fault.Invalid, "node %s has no standing query %.80q", s.name(), name).Fix("`edged watch list` lists them, at the node where each was created.")
	}
	w.cancel()
	<-w.stopped
	if err := s.Folder.Checkpoints().Remove(name); err != nil {
		s.launch(w)
		return Status{}, err
	}
	delete(s.standing, name)
	if target := s.Streams.Get(w.Stream); target != nil {
		target.Forget(w.ID)
	}
	return w.report(), nil
}
