package cellstore

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
)

// seriesKey has a table's folded name.
type seriesKey struct{ table, id string }

// series is one stored release, which the rules of a table that have the same keys share.
type series struct {
	seriesKey
	node  string
	files state.Releases

	// token is held while the file is read whole or replaced, and guards the cache.
	token chan struct{}
	// cache holds each rule's cells by its ID, and cacheKey identifies the rows and rules that they are of.
	cache    map[string]Cells
	cacheKey string

	mu sync.Mutex
	// current is nil until the file has been read.
	current *release.Edition
	problem error
}

// lock takes the token, unless ctx ends first.
func (se *series) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case se.token <- struct{}{}:
		return func() { <-se.token }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (se *series) dropCache() {
	for _, c := range se.cache {
		c.Data.Close()
	}
	se.cacheKey, se.cache = "", map[string]Cells{}
}

func (se *series) path() string { return se.files.Path(se.table, se.id) }

// read calls use with the file's content, if there is a file.
func (se *series) read(use func(content *io.SectionReader) error) error {
	_, err := se.files.Read(se.table, se.id, use)
	return err
}

// load reads the file into a release, which stays empty if there is none.
func (se *series) load(into *stored, pool *spool.Pool) error {
	if err := se.read(func(content *io.SectionReader) error { return into.read(content, pool) }); err != nil {
		return err
	}
	se.setEdition(into.head.Edition)
	return nil
}

func (se *series) save(next *stored) error {
	content, err := next.content()
	if err != nil {
		return err
	}
	if err := se.files.Save(se.table, se.id, content); err != nil {
		return err
	}
	se.setEdition(next.head.Edition)
	return nil
}

// edition returns that of the file. One that cannot be read counts as this node's
// first, so that no replica takes it for none and starts afresh.
func (se *series) edition() release.Edition {
	se.mu.Lock()
	defer se.mu.Unlock()
	if se.current == nil {
		var first preamble
		if err := se.read(func(content *io.SectionReader) error { return wire.Read(content, &first) }); err != nil {
			first.Edition = release.Edition{Number: 1, Keeper: se.node}
		}
		se.current = &first.Edition
	}
	return *se.current
}

func (se *series) setEdition(e release.Edition) {
	se.mu.Lock()
	defer se.mu.Unlock()
	se.current = &e
}

func (se *series) setProblem(err error) {
	se.mu.Lock()
	defer se.mu.Unlock()
	se.problem = err
}

func (se *series) lastProblem() error {
	se.mu.Lock()
	defer se.mu.Unlock()
	return se.problem
}

// seriesSet holds the series that have been asked about.
type seriesSet struct {
	node  string
	files state.Releases

	mu  sync.Mutex
	all map[seriesKey]*series
}

func newSeriesSet(node string, files state.Releases) *seriesSet {
	return &seriesSet{node: node, files: files, all: map[seriesKey]*series{}}
}

func (s *seriesSet) get(table, id string) *series {
	key := seriesKey{sqltree.Fold(table), id}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.all[key] == nil {
		s.all[key] = &series{seriesKey: key, node: s.node, files: s.files, token: make(chan struct{}, 1)}
	}
	return s.all[key]
}

func (s *seriesSet) list() []*series {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.all))
}

// describe returns a shard with the editions that it holds, if it is a replica.
func (s *seriesSet) describe(shard catalog.Shard) catalog.Shard {
	shard.Stored = nil
	if shard.Replica == "" {
		return shard
	}
	for _, r := range shard.Releases {
		id := r.SeriesID()
		if shard.Edition(id).Number > 0 {
			continue // an earlier rule is of the same series
		}
		if e := s.get(shard.Table, id).edition(); e.Number > 0 {
			shard.Stored = append(shard.Stored, catalog.Stored{Series: id, Edition: e})
		}
	}
	return shard
}
