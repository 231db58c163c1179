// Package tables is a node's tables: it finds their files, watches them, and loads them into the engine.
package tables

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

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
	db        *engine.Store
	binder    *engine.Binder
	spool     *spool.Pool
	baselines Baselines
	log       *slog.Logger
	changed   func()
	// room is the bytes of Parquet files that may be stored.
	room int64

	stopWatching func()

	mu     sync.Mutex
	tables []*table
}

// table is one shard. Set.mu guards its fields.
type table struct {
	// loading holds a token while the files are looked at or read. That guards trails and looked.
	loading chan struct{}
	trails  trails
	// looked is when the look began that last brought the shard up to date.
	looked time.Time

	spec tablespec.Table
	labelling
	removed bool

	// The last attempt used these settings and files.
	tried   tablespec.Table
	files   []file
	problem *unavailable
	current *version
	// keepAt is when to store the current version, or zero if that is settled.
	keepAt time.Time
	// While it is unavailable, the shard keeps the columns that it last had.
	columns []catalog.Column
	rows    uint64
}

// Start returns a set with no tables, which watches their files until Close.
func Start(opts Options) *Set {
	e := opts.Engine
	ts := &Set{
		db: e.Store, binder: e.Binder, spool: e.Spool, baselines: cmp.Or[Baselines](opts.Baselines, unkept{}), log: opts.Log, changed: opts.Changed,
		room: int64(e.Store.Memory() / keepShare),
	}
	if ts.changed == nil {
		ts.changed = func() {}
	}
	ts.stopWatching = life.Start(context.Background(), func(ctx context.Context) {
		for wait := pollEvery; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			start := time.Now()
			ts.poll(ctx)
			wait = max(pollEvery, pollRest*time.Since(start))
		}
	})
	return ts
}

// Close stops the watching. It comes before the engine's Close, which frees the rows.
func (ts *Set) Close() { ts.stopWatching() }

// Has reports whether the set has a table.
func (ts *Set) Has(name string) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.find(name) != nil
}

// Prepare checks a config's tables, and returns the function that makes them the
// node's shards. New labels then hold at once, and Recheck loads the files. A
// table with no level takes that of self.
func (ts *Set) Prepare(ctx context.Context, specs []tablespec.Table, origin tablespec.Origin, self privacy.Member) (apply func(), err error) {
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Types = slices.Clone(specs[i].Types)
		for j, t := range specs[i].Types {
			if specs[i].Types[j].Type, err = ts.binder.Type(ctx, t.Type); err != nil {
				return nil, origin.Errorf(t.Line, "%v", err).Fix("Use a type such as VARCHAR, BIGINT, DOUBLE, DECIMAL(12,2), DATE or TIMESTAMP.")
			}
		}
	}
	return func() { ts.configure(specs, self) }, nil
}

func (ts *Set) configure(specs []tablespec.Table, self privacy.Member) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	var tables []*table
	for _, spec := range specs {
		t := ts.find(spec.Name)
		if t == nil {
			t = &table{loading: make(chan struct{}, 1), trails: trails{}, problem: &unavailable{public: catalog.Loading}}
		}
		ts.declare(t, spec, spec.Policy(self))
		tables = append(tables, t)
	}
	for _, t := range ts.tables {
		if !slices.Contains(tables, t) {
			t.current.release()
			t.current, t.policy, t.removed = nil, closed, true
		}
	}
	ts.tables = tables
}

func (ts *Set) find(name string) *table {
	if i := slices.IndexFunc(ts.tables, func(t *table) bool { return sqltree.Same(t.spec.Name, name) }); i >= 0 {
		return ts.tables[i]
	}
	return nil
}

// Shards returns what the node offers, as of its last look at the files.
func (ts *Set) Shards() (shards []catalog.Shard) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.tables {
		shards = append(shards, ts.shard(t))
	}
	return shards
}

// Shard returns the node's shard of a table, if it has one.
func (ts *Set) Shard(name string) (catalog.Shard, bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.find(name); t != nil {
		return ts.shard(t), true
	}
	return catalog.Shard{}, false
}

// Problems says, in full and so only for the owner, why each unavailable shard or rule
// is, and what was read in a way that they may not expect.
func (ts *Set) Problems() (problems []string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.tables {
		if t.problem != nil {
			problems = append(problems, fmt.Sprintf("table %s is unavailable: %v", t.spec.Name, t.problem))
			continue
		}
		ts.label(t)
		problems = append(problems, t.labelProblems()...)
		for _, note := range t.current.notes {
			problems = append(problems, fmt.Sprintf("table %s: %s", t.spec.Name, note))
		}
		for _, r := range t.spec.Releases {
			if why := flaw(r.Rule, t.columns); why != "" {
				problems = append(problems, fmt.Sprintf("table %s cannot release %v: %s", t.spec.Name, r.Rule, why))
			}
		}
	}
	return problems
}

// Why says in full, and so only for the owner, why a table's shard is unavailable. It is "" if that is not so.
func (ts *Set) Why(name string) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.find(name); t != nil && t.problem != nil {
		return t.problem.Error()
	}
	return ""
}

func (ts *Set) shard(t *table) catalog.Shard {
	ts.label(t)
	s := catalog.Shard{Table: t.spec.Name, Replica: t.spec.Replica, Policy: t.offered(), Columns: t.columns, Rows: t.rows}
	if t.problem != nil {
		s.Problem = t.problem.public
	}
	return s
}

func (ts *Set) all() []*table {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.tables
}
