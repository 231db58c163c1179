package tables

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Options configures a set of tables.
type Options struct {
	Engine *engine.Engine
	Log    *slog.Logger
	// Changed, if set, is called with no lock held after Shards may have changed.
	Changed func()
	// Baselines, if set, remembers which columns the tables had. Otherwise each config starts afresh.
	Baselines Baselines
}

// Set is a node's tables. It is safe for concurrent use.
type Set struct {
	store     *engine.Store
	binder    *engine.Binder
	spool     *spool.Pool
	baselines Baselines
	log       *slog.Logger
	changed   func()
	// cacheRoom is the bytes of files, of any format, up to which Parquet is copied into the engine.
	cacheRoom int64

	stopWatching func()

	// mu guards the list, and each table's fields.
	mu     sync.Mutex
	tables []*table
}

// Start returns a set with no tables, which watches their files until Close.
func Start(opts Options) *Set {
	e := opts.Engine
	s := &Set{
		store: e.Store, binder: e.Binder, spool: e.Spool, baselines: cmp.Or[Baselines](opts.Baselines, noBaselines{}),
		log: opts.Log, changed: opts.Changed, cacheRoom: int64(e.Store.Memory() / cacheShare),
	}
	if s.changed == nil {
		s.changed = func() {}
	}
	s.stopWatching = life.Start(context.Background(), s.watch)
	return s
}

// Close stops the watching. It comes before the engine's Close, which frees the rows.
func (s *Set) Close() { s.stopWatching() }

// Prepare checks a config's tables, and returns the function that makes them the
// node's shards. New labels then hold at once, and Recheck loads the files. A
// table with no level takes that of owner.
func (s *Set) Prepare(ctx context.Context, specs []tablespec.Table, origin tablespec.Origin, owner privacy.Member) (apply func(), err error) {
	specs, err = withCanonicalTypes(ctx, s.binder, specs, origin)
	if err != nil {
		return nil, err
	}
	return func() { s.configure(specs, owner) }, nil
}

func (s *Set) configure(specs []tablespec.Table, owner privacy.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tables []*table
	for _, spec := range specs {
		t := s.find(spec.Name)
		if t == nil {
			t = newTable()
		}
		t.configure(spec, newLabelling(spec, owner, s.baselines, s.log))
		tables = append(tables, t)
	}
	for _, t := range s.tables {
		if !slices.Contains(tables, t) {
			t.remove()
		}
	}
	s.tables = tables
}

// find returns the named table, or nil. The caller holds mu.
func (s *Set) find(name string) *table {
	if i := slices.IndexFunc(s.tables, func(t *table) bool { return sqltree.Same(t.spec.Name, name) }); i >= 0 {
		return s.tables[i]
	}
	return nil
}

// get is find for a caller that does not hold mu.
func (s *Set) get(name string) *table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.find(name)
}

func (s *Set) all() []*table {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables
}

// Has reports whether the set has a table.
func (s *Set) Has(name string) bool { return s.get(name) != nil }

// Shards returns what the node offers, as of its last look at the files.
func (s *Set) Shards() (shards []catalog.Shard) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		shards = append(shards, t.shard())
	}
	return shards
}

// Shard returns the node's shard of a table, if it has one.
func (s *Set) Shard(name string) (catalog.Shard, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.find(name); t != nil {
		return t.shard(), true
	}
	return catalog.Shard{}, false
}

// Problems says, in full and so only for the owner, why each unavailable shard or rule
// is, and what was read in a way that they may not expect.
func (s *Set) Problems() (problems []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tables {
		problems = append(problems, t.problems()...)
	}
	return problems
}

// Why says in full, and so only for the owner, why a table's shard is unavailable. It is "" if that is not so.
func (s *Set) Why(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.find(name); t != nil && t.last.problem != nil {
		return t.last.problem.Error()
	}
	return ""
}
