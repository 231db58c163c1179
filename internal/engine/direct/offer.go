//go:build cgo

package direct

import (
	"fmt"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/edged/edged/internal/sql/vector"
)

// Offer returns an item of FROM that yields some rows, under the names c0, c1 and so on. Each scan
// of it ranges over them anew, on a goroutine that runs only while DuckDB waits for it. Once
// release has returned, none does.
func Offer(types []vector.Type, rows Rows) (from string, release func()) {
	o := &offer{types: types, rows: rows, released: make(chan struct{})}
	o.layouts, o.flaw = layoutsOf(types)
	if len(o.layouts) == 0 {
		// A table must have a column, and this one is never written.
		o.layouts = []layout{layouts["BOOLEAN"]}
	}
	number := register(o)
	return fmt.Sprintf("%s(%d)", rowsFunction, number), sync.OnceFunc(func() {
		registry.Delete(number)
		o.mu.Lock()
		close(o.released)
		o.mu.Unlock()
		o.producers.Wait()
	})
}

type offer struct {
	types   []vector.Type
	layouts []layout
	flaw    error
	rows    Rows

	// mu keeps a producer from starting while released is being closed.
	mu        sync.Mutex
	released  chan struct{}
	producers sync.WaitGroup
}

func (o *offer) columns() []layout { return o.layouts }

func (o *offer) scan() scan { return &offerScan{offer: o} }

// offerScan turns pushing into pulling. iter.Pull would too, but cannot be called from DuckDB's threads in turn.
type offerScan struct {
	*offer
	// The producer fills each chunk that it is sent, and answers. It closes done after the last.
	chunks  chan duckdb.DataChunk
	answers chan error
	done    chan struct{}
}

func (s *offerScan) fill(chunk duckdb.DataChunk) error {
	if s.flaw != nil {
		return s.flaw
	}
	if s.chunks == nil {
		s.start()
	}
	select {
	case s.chunks <- chunk:
		return <-s.answers
	case <-s.done:
	}
	select {
	case <-s.released:
		return errReleased
	default:
		return nil
	}
}

func (s *offerScan) start() {
	s.chunks, s.answers, s.done = make(chan duckdb.DataChunk), make(chan error), make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.released:
		close(s.done)
	default:
		s.producers.Go(s.produce)
	}
}

func (s *offerScan) produce() {
	defer close(s.done)
	chunk, wanted := s.await()
	if !wanted {
		return
	}
	for batch, err := range s.rows {
		if err == nil && batch.Rows > 0 {
			err = conform(batch, s.types)
		}
		if err != nil {
			s.answers <- err
			return
		}
		for from := 0; from < batch.Rows; from += chunkRows {
			writeChunk(chunk, s.layouts, batch, from)
			s.answers <- nil
			chunk, wanted = s.await()
			if !wanted {
				return
			}
		}
	}
	s.answers <- nil
}

func (s *offerScan) await() (chunk duckdb.DataChunk, wanted bool) {
	select {
	case chunk, wanted = <-s.chunks:
	case <-s.released:
	}
	return chunk, wanted
}

func (s *offerScan) end() {
	if s.chunks != nil {
		close(s.chunks)
		<-s.done
	}
}

// writeChunk fills a chunk with as many of a batch's rows as fit, from one on, and returns their count.
func writeChunk(chunk duckdb.DataChunk, layouts []layout, b vector.Batch, from int) int {
	to := min(from+chunkRows, b.Rows)
	for i := range b.Columns {
		part := b.Columns[i].Slice(from, to)
		layouts[i].write(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), &part)
	}
	duckdb.DataChunkSetSize(chunk, duckdb.IdxT(to-from))
	return to - from
}
