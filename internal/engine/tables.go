package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/sqltree"
	"github.com/edged/edged/privacy"
)

const (
	// pollEvery is how often an idle node looks at its files. A query looks for itself.
	pollEvery = 2 * time.Second
	// pollRest is the multiple of a poll's own time that passes before the next,
	// so that a file which never stops growing cannot keep a node busy.
	pollRest = 20
)

// ErrStale says that a shard is not as a plan assumed: it is gone, or
// unavailable, or has other columns. The node's advert says which.
var ErrStale = errors.New("a shard has changed since the query was planned")

// Tables is this node's shards.
type Tables struct {
	db      *sql.DB
	binder  *Binder
	log     *slog.Logger
	changed func()
	loads   atomic.Int64

	stopWatching func()

	mu     sync.Mutex
	tables []*table
}

// table is one shard. Tables.mu guards its fields.
type table struct {
	// loading holds a token while the files are looked at or read.
	loading chan struct{}
	spec    config.Table
	label   privacy.Label
	removed bool

	// The last attempt used these settings and files.
	tried   config.Table
	files   []file
	problem *unavailable
	current *version
	// While it is unavailable, the shard keeps the columns that it last had.
	columns []catalog.Column
	rows    uint64
}

func newTables(db *sql.DB, binder *Binder, opts Options) *Tables {
	ts := &Tables{db: db, binder: binder, log: opts.Log, changed: opts.Changed}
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
			ts.Recheck(ctx)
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
// node's shards. New labels then hold at once, and Recheck loads the files.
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
			t = &table{loading: make(chan struct{}, 1), problem: &unavailable{public: "its files are still being loaded"}}
		}
		level := self.Level
		if spec.Level != nil {
			level = *spec.Level
		}
		t.spec, t.label = spec, privacy.NewLabel(level, self.Name, spec.Allow)
		tables = append(tables, t)
	}
	for _, t := range ts.tables {
		if !slices.Contains(tables, t) {
			t.current.release()
			t.current, t.removed = nil, true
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
		shards = append(shards, t.shard())
	}
	return shards
}

// Problems says, in full and so only for the owner, why each unavailable shard is.
func (ts *Tables) Problems() (problems []string) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.tables {
		if t.problem != nil {
			problems = append(problems, fmt.Sprintf("table %s is unavailable: %v", t.spec.Name, t.problem))
		}
	}
	return problems
}

func (t *table) shard() catalog.Shard {
	s := catalog.Shard{Table: t.spec.Name, Replica: t.spec.Replica, Label: t.label, Columns: t.columns, Rows: t.rows}
	if t.problem != nil {
		s.Problem = t.problem.public
	}
	return s
}

// Recheck loads each shard whose files or settings have changed.
func (ts *Tables) Recheck(ctx context.Context) {
	ts.mu.Lock()
	tables := ts.tables
	ts.mu.Unlock()
	for _, t := range tables {
		ts.refresh(ctx, t)
	}
}

// sameReading reports whether two specs read the same rows from the same files.
func sameReading(a, b config.Table) bool {
	plain := func(t config.Table) config.Table {
		t.Line, t.Level, t.Allow, t.Replica, t.Types = 0, nil, nil, "", slices.Clone(t.Types)
		for i := range t.Types {
			t.Types[i].Line = 0
		}
		return t
	}
	return reflect.DeepEqual(plain(a), plain(b))
}

// refresh brings a shard up to date with its files, unless ctx ends first.
func (ts *Tables) refresh(ctx context.Context, t *table) {
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return
	}
	ts.mu.Lock()
	spec, tried, before := t.spec, t.tried, t.files
	ts.mu.Unlock()
	files, problem := list(spec.Path)
	if slices.Equal(files, before) && sameReading(spec, tried) {
		return
	}
	var next *version
	if problem == nil {
		settle(files)
		next, problem = ts.load(ctx, spec, files)
	}
	if ctx.Err() != nil {
		next.release()
		return
	}
	ts.mu.Lock()
	old, wasUnavailable := t.current, t.problem != nil && tried.Path != ""
	if t.removed {
		old, next = next, nil
	}
	t.tried, t.files, t.problem, t.current = spec, files, problem, next
	if next != nil {
		t.columns, t.rows = next.columns, next.rows
	}
	if problem != nil && strings.Contains(problem.public, "memory_limit") {
		t.files = nil // a query may have held the memory, so try again
	}
	ts.mu.Unlock()
	old.release()
	if problem != nil {
		ts.log.Warn("table is unavailable", "table", spec.Name, "why", problem.Error())
	} else if wasUnavailable {
		ts.log.Info("table is available again", "table", spec.Name)
	}
	ts.changed()
}

// Scan is a shard's rows as they are now, held until Close.
type Scan struct {
	catalog.Shard
	version *version
}

// Scan returns the node's shard of a table, or ErrStale unless it has the given schema.
func (ts *Tables) Scan(ctx context.Context, name string, schema uint64) (*Scan, error) {
	ts.mu.Lock()
	t := ts.find(name)
	ts.mu.Unlock()
	if t == nil {
		return nil, ErrStale
	}
	if ts.refresh(ctx, t); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.current == nil || t.shard().Schema() != schema {
		return nil, ErrStale
	}
	t.current.users.Add(1)
	return &Scan{t.shard(), t.current}, nil
}

// Input returns the named columns, and no others, as a fragment's input.
func (s *Scan) Input(name string, columns []string) (Input, error) {
	in := Input{name: name}
	var list []string
	for _, column := range columns {
		i := catalog.Find(s.Columns, column)
		if i < 0 {
			return in, fmt.Errorf("table %s has no column %s", s.Table, column)
		}
		in.columns, list = append(in.columns, s.Columns[i]), append(list, sqltree.Ident(s.Columns[i].Name))
	}
	if len(list) == 0 {
		in.columns, list = []catalog.Column{{Name: "row", Type: "BOOLEAN"}}, []string{`true AS "row"`}
	}
	in.rows = fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), s.version.from)
	return in, nil
}

// Close lets go of the rows.
func (s *Scan) Close() { s.version.release() }
