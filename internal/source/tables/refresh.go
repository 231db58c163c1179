package tables

import (
	"context"
	"slices"
	"time"

	"github.com/edged/edged/internal/source/finished"
)

const (
	// pollEvery is how often an idle node looks at its files. A query looks for itself.
	pollEvery = 2 * time.Second
	// pollRest is the multiple of a poll's own time that passes before the next,
	// so that a file which never stops growing cannot keep a node busy.
	pollRest = 20
	// followUpTo is the size up to which an idle node reloads a growing log or a
	// database. A larger one could spill to disk each time, so it waits for a query.
	followUpTo = 2 << 20
	// Parquet files are copied into the engine while the files of all that it holds fit in
	// 1/cacheShare of its memory. After a change, they are read in place for cacheAfter first.
	cacheShare = 16
	cacheAfter = 30 * time.Second
)

// trigger is why a table is refreshed.
type trigger uint8

const (
	// onPoll is an idle node's own look, which can leave costly work to the next query.
	onPoll trigger = iota
	// onDemand is for someone who waits, and must have the rows as they are now.
	onDemand
)

// Recheck loads each shard whose files or settings have changed.
func (s *Set) Recheck(ctx context.Context) {
	for _, t := range s.all() {
		s.refresh(ctx, t, onDemand)
	}
}

// watch polls the files until ctx ends.
func (s *Set) watch(ctx context.Context) {
	wait := pollEvery
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		start := time.Now()
		s.poll(ctx)
		wait = max(pollEvery, pollRest*time.Since(start))
	}
}

func (s *Set) poll(ctx context.Context) {
	finished.CatchUp()
	for _, t := range s.all() {
		s.refresh(ctx, t, onPoll)
		s.cache(ctx, t)
	}
}

// refresh brings a shard up to date with its files, unless ctx ends first.
func (s *Set) refresh(ctx context.Context, t *table, why trigger) {
	called := time.Now()
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return
	}
	s.mu.Lock()
	spec, last := t.spec, t.last
	s.mu.Unlock()
	sameSpec := sameReading(spec, last.spec)
	// Queries that wait for a file which never stops growing share one load of it.
	if sameSpec && t.listed.After(called) {
		return
	}

	listed := time.Now()
	files, problem := list(spec)
	if sameSpec && !last.isOutdated(files, t.histories, why) {
		return
	}
	if spec.Path != last.spec.Path {
		t.histories.keepOnly(files)
	}
	next := outcome{spec: spec, files: files, problem: problem}
	if problem == nil {
		l := &loader{store: s.store, spool: s.spool, spec: spec, histories: t.histories}
		if sameSpec && last.version != nil && !last.version.volatile {
			l.checked = last.version.files
		}
		next = l.load(ctx, files)
	}
	if next.problem == nil {
		t.histories.keepOnly(next.files)
	}
	if ctx.Err() != nil {
		next.version.release()
		return
	}

	t.listed = listed
	s.mu.Lock()
	unused := t.replace(next)
	s.mu.Unlock()
	unused.release()
	s.cache(ctx, t)
	s.logChange(last, next)
	s.changed()
}

// isOutdated reports whether to load again with the same settings, given the files as they are now.
func (o outcome) isOutdated(files []file, past histories, why trigger) bool {
	// Either of these can change with no sign in the files.
	transient := o.problem != nil && o.problem.transient
	volatile := o.version != nil && o.version.volatile
	switch {
	case why == onPoll && o.canWaitForQuery(files):
		return false
	case !slices.Equal(files, o.files):
		return true
	case why == onDemand && (transient || volatile):
		return true
	}
	return (o.problem == nil || o.problem.rewriting) && past.due(o.spec.Growing)
}

// canWaitForQuery reports whether the files are large, and are a database or logs that have at most grown.
func (o outcome) canWaitForQuery(files []file) bool {
	v := o.version
	if v == nil || !v.stored() || sizeOf(files) <= followUpTo || len(files) != len(v.files) {
		return false
	}
	return o.spec.Table != "" || onlyGrew(v.files, files)
}

// logChange logs a table that has become unavailable or available. A broken file that goes on growing is logged once.
func (s *Set) logChange(last, next outcome) {
	isFirst := last.spec.Path == ""
	switch {
	case next.problem == nil:
		if last.problem != nil && !isFirst {
			s.log.Info("table is available again", "table", next.spec.Name)
		}
	case last.problem == nil, last.problem.public != next.problem.public, !sameReading(last.spec, next.spec):
		s.log.Warn("table is unavailable", "table", next.spec.Name, "why", next.problem.Error())
	}
}

// cache copies a shard that is read in place into the engine, if that is due and
// there is room. Queries go on reading the files meanwhile, and if it fails.
func (s *Set) cache(ctx context.Context, t *table) {
	old := s.claimCaching(t)
	if old == nil {
		return
	}
	cached := newVersion(old.contents)
	if s.store.Try(ctx, func() error { return cached.copyInto(ctx, s.store) }) != nil {
		return
	}
	unused := cached
	s.mu.Lock()
	if t.last.version == old && !slices.ContainsFunc(old.files, file.hasChanged) {
		t.last.version, unused = cached, old
	}
	s.mu.Unlock()
	unused.release()
}

// claimCaching returns the table's version if it is to be cached now. Each version gets one chance.
func (s *Set) claimCaching(t *table) *version {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := t.last.version
	if v == nil || v.stored() || t.cacheAt.IsZero() || time.Now().Before(t.cacheAt) {
		return nil
	}
	t.cacheAt = time.Time{}
	size := sizeOf(v.files)
	for _, other := range s.tables {
		if held := other.last.version; held != nil && held.stored() {
			size += sizeOf(held.files)
		}
	}
	if size > s.cacheRoom {
		return nil
	}
	return v
}
