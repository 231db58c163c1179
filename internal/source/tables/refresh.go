package tables

import (
	"context"
	"slices"
	"time"

	"github.com/edged/edged/internal/source/tablespec"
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
func (ts *Set) Recheck(ctx context.Context) {
	for _, t := range ts.all() {
		ts.refresh(ctx, t, true)
	}
}

func (ts *Set) poll(ctx context.Context) {
	watched.catchUp()
	for _, t := range ts.all() {
		ts.refresh(ctx, t, false)
		ts.keep(ctx, t)
	}
}

// keep stores a shard that is read in place, if it is due and there is room.
// Queries go on reading the files meanwhile.
func (ts *Set) keep(ctx context.Context, t *table) {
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
	if ts.db.Try(ctx, func() error { return next.store(ctx) }) != nil {
		return
	}
	ts.mu.Lock()
	if t.current == old && !slices.ContainsFunc(old.files, file.hasChanged) {
		t.current, next = next, old
	}
	ts.mu.Unlock()
	next.release()
}

// canWait reports whether the change to a shard's files is one that an idle node leaves to the next query.
func canWait(spec tablespec.Table, v *version, files []file) bool {
	return v != nil && sizeOf(files) > followUpTo && len(files) == len(v.files) && v.stored() && (spec.Table != "" || onlyGrew(v.files, files))
}

// refresh brings a shard up to date with its files, unless ctx ends first. If
// asked, it also tries again one whose problem may have passed.
func (ts *Set) refresh(ctx context.Context, t *table, asked bool) {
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
		l := &loader{Set: ts, spec: spec, trails: t.trails}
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
