package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
)

// stream is a sink that stores each result exactly once, with the progress that made it.
type stream struct {
	gate
	set  *Set
	to   Destination
	id   string
	step stepper
	// target and writer are nil before the first result.
	target *ingest.Stream
	writer *ingest.Writer

	mu      sync.Mutex
	trouble Trouble
}

func newStream(s *Set, d Destination, id string) *stream {
	return &stream{gate: gate{door: s.Door}, set: s, to: d, id: id, step: stepper{most: batchBytes}}
}

// find returns the stream as it is configured now.
func (s *stream) find() (*ingest.Stream, exchange.Outlet, error) {
	name := s.to.Stream
	target := s.set.Streams.Get(name)
	if target == nil {
		return nil, exchange.Outlet{}, fault.New(fault.Invalid, "node %s has no stream %s", s.set.Mesh.Self().Name, name).
			Fix("Add this to its edged.toml, and run `edged reload`:\n  [streams.%q]\n  %s", name, schemaFor(s.columns))
	}
	return target, exchange.Outlet{
		Name: s.to.String(), Label: target.Policy().Label,
		Remedy: "Give it that label under [streams." + name + "], or leave the labelled columns out.",
	}, nil
}

func schemaFor(columns []catalog.Column) string {
	var fields []string
	for _, c := range columns {
		fields = append(fields, fmt.Sprintf("%q = %q", c.Name, c.Type))
	}
	return "schema = { " + strings.Join(fields, ", ") + " }"
}

func (s *stream) Admit(columns []catalog.Column, p exchange.Provenance) error {
	s.setColumns(columns)
	target, outlet, err := s.find()
	if err != nil {
		return err
	}
	shard := target.Shard()
	for i, c := range columns {
		if catalog.Find(shard.Columns, c.Name) < 0 || catalog.Find(columns, c.Name) != i {
			return fault.New(fault.Invalid, "stream %s has no column of its own for the results' %q", s.to.Stream, c.Name).
				Fix("Name the results' columns with AS, or give the stream this: %s", schemaFor(columns))
		}
	}
	if shard.Time != "" && catalog.Find(columns, shard.Time) < 0 {
		return fault.New(fault.Invalid, "the results have no column %q, which is the time of stream %s", shard.Time, s.to.Stream).Fix("Select one, such as window_end AS %s.", shard.Time)
	}
	return s.door.Covers(outlet, p)
}

func (s *stream) Put(ctx context.Context, results []plan.Result, p exchange.Provenance, progress func() []byte) error {
	if len(results) == 0 {
		return nil
	}
	target, outlet, err := s.find()
	if err != nil {
		return err
	}
	if err := s.attach(ctx, target); err != nil {
		return err
	}
	return s.step.put(results, s.encoder().objects, progress, func(batch ingest.Results, size int) error {
		return s.write(outlet, p, len(batch.Events), size, func() error { return s.append(ctx, batch) })
	})
}

// attach takes up the writing of a stream, which a reload may have opened anew.
func (s *stream) attach(ctx context.Context, target *ingest.Stream) error {
	if target == s.target {
		return nil
	}
	if err := s.Sync(ctx); err != nil {
		return err
	}
	stored, _, err := readTag(target, s.id)
	if err != nil {
		return err
	}
	s.target, s.writer = target, target.Writer(s.id)
	// The log holds a value for each of its columns, even those that the results lack.
	s.step.rowBytes = 16*len(target.Shard().Columns) + 32
	s.step.resume(stored)
	return nil
}

// append queues a batch, less the results that do not suit the stream.
func (s *stream) append(ctx context.Context, batch ingest.Results) error {
	for {
		err := s.writer.Append(ctx, batch)
		unsuited, ok := errors.AsType[*ingest.UnsuitedError](err)
		if !ok {
			return err
		}
		s.pass(int64(len(unsuited.Indexes)), fault.From(unsuited).Cause)
		batch.Events, batch.Groups = without(batch.Events, unsuited.Indexes), without(batch.Groups, unsuited.Indexes)
	}
}

// without returns a list less the elements at some indexes, which are in order.
func without[T any](list []T, indexes []int) (kept []T) {
	for i, element := range list {
		if _, left := slices.BinarySearch(indexes, i); !left {
			kept = append(kept, element)
		}
	}
	return kept
}

func (s *stream) pass(count int64, why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trouble.Passed += count
	s.trouble.Why = why
}

func (s *stream) Sync(ctx context.Context) error {
	if s.writer == nil {
		return nil
	}
	return s.writer.Sync(ctx)
}

func (s *stream) Trouble() Trouble {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trouble
}

func (*stream) Close() {}
