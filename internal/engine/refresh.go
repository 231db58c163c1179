package engine

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/edged/edged/internal/config"
)

const (
	// pollEvery is how often an idle node looks at its files. A query looks for itself.
	pollEvery = 2 * time.Second
	// pollRest is the multiple of a poll's own time that passes before the next,
	// so that a file which never stops growing cannot keep a node busy.
	pollRest = 20
	// Parquet files are copied into the worker while all that it holds fits in
	// 1/keepShare of its memory. One that has changed must first rest for keepAfter.
	keepShare = 16
	keepAfter = 30 * time.Second
	// followUpTo is the size up to which an idle node reloads a growing log or a
	// database. A larger one could spill to disk each time, so it waits for a query.
	followUpTo = 2 << 20
)

// Recheck loads each shard whose files or settings have changed.
func (ts *Tables) Recheck(ctx context.Context) {
	for _, t := range ts.all() {
		ts.refresh(ctx, t, true)
	}
}

func (ts *Tables) poll(ctx context.Context) {
	watched.catchUp()
	for _, t := range ts.all() {
		ts.refresh(ctx, t, false)
		ts.keep(ctx, t)
	}
}

// keep stores a shard that is read in place, if it is due and there is room.
// Queries go on reading the files meanwhile.
func (ts *Tables) keep(ctx context.Context, t *table) {
	ts.mu.Lock()
	old, room := t.current, ts.room
	due := old != nil && !old.stored() && !t.keepAt.IsZero() && !time.Now().Before(t.keepAt)
	for _, other := range ts.tables {
		if v := other.current; v != nil && (v == old || v.stored()) {
			room -= sizeOf(v.files)
		}
	}
	if due {
		t.keepAt = time.Time{}
	}
	ts.mu.Unlock()
	if !due || room < 0 {
		return
	}
	next := &version{db: old.db, from: old.from, files: old.files, token: old.token, columns: old.columns, rows: old.rows, notes: old.notes,
		blank: old.blank, volatile: old.volatile}
	next.users.Store(1)
	// If this fails, the files still serve.
	if ts.budget.beside(ctx, func() error { return next.store(ctx, ts.loads.Add(1)) }) != nil {
		return
	}
	ts.mu.Lock()
	if t.current == old && !slices.ContainsFunc(old.files, file.hasChanged) {
		t.current, next = next, old
	}
	ts.mu.Unlock()
	next.release()
}

// sameReading reports whether two specs read the same rows from the same files, and need the same columns of them.
func sameReading(a, b config.Table) bool {
	plain := func(t config.Table) config.Table {
		t.Line, t.Level, t.Allow, t.Replica, t.Types = 0, nil, nil, "", slices.Clone(t.Types)
		t.Labels, t.Releases = nil, nil
		for i := range t.Types {
			t.Types[i].Line = 0
		}
		return t
	}
	return reflect.DeepEqual(plain(a), plain(b)) && slices.Equal(labelledNames(a), labelledNames(b))
}

// canWait reports whether the change to a shard's files is one that an idle node leaves to the next query.
func canWait(spec config.Table, v *version, files []file) bool {
	return v != nil && sizeOf(files) > followUpTo && len(files) == len(v.files) && v.stored() && (spec.Table != "" || onlyGrew(v.files, files))
}

// refresh brings a shard up to date with its files, unless ctx ends first. If
// asked, it also tries again one whose problem may have passed.
func (ts *Tables) refresh(ctx context.Context, t *table, asked bool) {
	called := time.Now()
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return
	}
	ts.mu.Lock()
	spec, tried, before, current, earlier := t.spec, t.tried, t.files, t.current, t.problem
	ts.mu.Unlock()
	same, looked := sameReading(spec, tried), time.Now()
	// Queries that wait for a file which never stops growing share one load of it.
	if same && t.looked.After(called) {
		return
	}
	files, problem := list(spec)
	unsure := earlier != nil && earlier.passing || current != nil && current.volatile
	again := asked && unsure || (earlier == nil || earlier.public == beingRewritten) && t.trails.due(spec.Growing)
	if same && (slices.Equal(files, before) && !again || !asked && canWait(spec, current, files)) {
		return
	}
	if spec.Path != tried.Path {
		t.trails.keepOnly(files)
	}
	var next *version
	if problem == nil {
		l := &loader{Tables: ts, spec: spec, trails: t.trails}
		if current != nil && same && !current.volatile {
			l.vetted = current.files
		}
		files, next, problem = l.load(ctx, files)
	}
	if problem == nil {
		t.trails.keepOnly(files)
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
	t.tried, t.files, t.problem, t.current, t.looked = spec, files, problem, next, looked
	if next != nil {
		t.columns, t.rows = next.columns, next.rows
	}
	if t.keepAt = time.Now(); old != nil {
		t.keepAt = t.keepAt.Add(keepAfter)
	}
	ts.mu.Unlock()
	old.release()
	ts.keep(ctx, t)
	// A broken file that goes on growing is logged once.
	if problem != nil && (!same || earlier == nil || earlier.public != problem.public) {
		ts.log.Warn("table is unavailable", "table", spec.Name, "why", problem.Error())
	} else if problem == nil && wasUnavailable {
		ts.log.Info("table is available again", "table", spec.Name)
	}
	ts.changed()
}
