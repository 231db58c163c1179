package engine

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Tables is this node's shards.
type Tables struct {
	db        *sql.DB
	binder    *Binder
	streams   *ingest.Streams
	spool     *spool.Pool
	baselines Baselines
	log       *slog.Logger
	changed   func()
	loads     atomic.Int64
	budget    *budget
	swap      *swap
	// room is the bytes of Parquet files that may be stored.
	room int64

	stopWatching func()

	mu     sync.Mutex
	tables []*table
}

// table is one shard. Tables.mu guards its fields.
type table struct {
	// loading holds a token while the files are looked at or read. That guards trails and looked.
	loading chan struct{}
	trails  trails
	// looked is when the look began that last brought the shard up to date.
	looked time.Time

	spec config.Table
	labelling
	removed bool

	// The last attempt used these settings and files.
	tried   config.Table
	files   []file
	problem *unavailable
	current *version
	// keepAt is when to store the current version, or zero if that is settled.
	keepAt time.Time
	// While it is unavailable, the shard keeps the columns that it last had.
	columns []catalog.Column
	rows    uint64
}

func newTables(db *sql.DB, binder *Binder, pool *spool.Pool, opts Options) *Tables {
	ts := &Tables{
		db: db, binder: binder, streams: opts.Streams, spool: pool, baselines: cmp.Or[Baselines](opts.Baselines, unkept{}), log: opts.Log, changed: opts.Changed,
		room: int64(opts.Memory / keepShare), budget: newBudget(opts.Memory, narrower(db, threadsFor(opts.Memory), opts.Log)), swap: &swap{db: db, dir: opts.Scratch},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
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
	ts.stopWatching = func() {
		cancel()
		watching.Wait()
	}
	return ts
}

// Prepare checks a config's tables, and returns the function that makes them the
// node's shards. New labels then hold at once, and Recheck loads the files. A
// table with no level takes that of self.
func (ts *Tables) Prepare(ctx context.Context, cfg *config.Config, self privacy.Member) (apply func(), err error) {
	specs := slices.Clone(cfg.Tables)
	for i := range specs {
		specs[i].Types = slices.Clone(specs[i].Types)
		for j, t := range specs[i].Types {
			if specs[i].Types[j].Type, err = ts.binder.Type(ctx, t.Type); err != nil {
				return nil, cfg.Errorf(t.Line, "%v", err).Fix("Use a type such as VARCHAR, BIGINT, DOUBLE, DECIMAL(12,2), DATE or TIMESTAMP.")
			}
		}
	}
	return func() { ts.configure(specs, self) }, nil
}

func (ts *Tables) configure(specs []config.Table, self privacy.Member) {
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

func (ts *Tables) find(name string) *table {
	if i := slices.IndexFunc(ts.tables, func(t *table) bool { return sqltree.Same(t.spec.Name, name) }); i >= 0 {
		return ts.tables[i]
	}
	return nil
}

// Shards returns what the node offers, as of its last look at the files.
func (ts *Tables) Shards() (shards []catalog.Shard) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.tables {
		shards = append(shards, ts.shard(t))
	}
	for _, s := range ts.streams.Shards() {
		// For a moment in a reload, a name can be both.
		if ts.find(s.Table) == nil {
			shards = append(shards, s)
		}
	}
	return shards
}

// Shard returns the node's shard of a table or a stream, if it has one.
func (ts *Tables) Shard(name string) (catalog.Shard, bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.find(name); t != nil {
		return ts.shard(t), true
	}
	if s := ts.streams.Get(name); s != nil {
		return s.Shard(), true
	}
	return catalog.Shard{}, false
}

// Problems says, in full and so only for the owner, why each unavailable shard or rule
// is, and what was read in a way that they may not expect.
func (ts *Tables) Problems() (problems []string) {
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
func (ts *Tables) Why(name string) string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.find(name); t != nil && t.problem != nil {
		return t.problem.Error()
	}
	return ""
}

func (ts *Tables) shard(t *table) catalog.Shard {
	ts.label(t)
	s := catalog.Shard{Table: t.spec.Name, Replica: t.spec.Replica, Policy: t.offered(), Columns: t.columns, Rows: t.rows}
	if t.problem != nil {
		s.Problem = t.problem.public
	}
	return s
}

func (ts *Tables) all() []*table {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.tables
}
