package lookup

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// table is one that queries share. It is checked only when it is used, and by one goroutine at a time.
type table struct {
	cache *cache
	plan.Table
	options Options

	used   time.Time
	expiry *time.Timer
	// rows is nil before the first load, and after any failure but that their sites are out of reach.
	rows *snapshot
	// confirmed is when a check last found them right.
	confirmed time.Time
	// err is the last check's failure. That check took cost, and its outcome holds until due.
	err  error
	cost time.Duration
	due  time.Time
	// check is closed when the running one ends, or is nil. It last sent a statement at asked.
	check chan struct{}
	asked time.Time
}

func (t *table) size() int64 {
	if t.rows == nil {
		return 0
	}
	return t.rows.size
}

func (t *table) get(ctx context.Context) (*operator.Held, Meta, error) {
	if err := t.checkIfDue(); err != nil {
		return nil, Meta{}, err
	}
	for {
		check, wait := t.awaited()
		if wait <= 0 {
			return t.outcome()
		}
		select {
		case <-check:
			return t.outcome()
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, Meta{}, context.Cause(ctx)
		}
	}
}

func (t *table) checkIfDue() error {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	if t.check != nil || time.Now().Before(t.due) {
		return nil
	}
	old := t.rows
	if !t.cache.checks.Go(func() { t.update(old) }) {
		return context.Cause(t.cache.checks)
	}
	t.check, t.asked = make(chan struct{}), time.Now()
	return nil
}

// awaited returns the running check, and how much longer a reader is to wait for it.
func (t *table) awaited() (check <-chan struct{}, wait time.Duration) {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	switch {
	case t.check == nil:
		return nil, 0
	case t.rows == nil:
		return t.check, math.MaxInt64
	}
	patience, overdue := t.cache.patience, time.Since(t.due)
	if t.rows.local {
		patience = t.cache.localPatience
	}
	// A table in steady use is checked while its rows will still do. Nor is a site waited for that was lately slow or out of reach.
	if overdue < t.cache.fresh/2 || overdue < t.cache.stale && (t.err != nil || t.cost > patience) {
		return nil, 0
	}
	return t.check, patience - time.Since(t.asked)
}

func (t *table) outcome() (*operator.Held, Meta, error) {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	var why string
	switch {
	case t.rows == nil:
		return nil, Meta{}, t.err
	case t.err != nil:
		why = fault.From(t.err).Cause
	case t.check != nil && time.Since(t.confirmed) > t.cache.stale:
		why = "the check for changes is slow"
	default:
		return t.rows.held, t.rows.meta, nil
	}
	meta := t.rows.meta
	warning := fmt.Sprintf("the query joins the rows of %s as they were last read: %s", nameOf(meta.Provenance.Tables), why)
	meta.Warnings = append(slices.Clip(meta.Warnings), warning)
	return t.rows.held, meta, nil
}

// fetch returns the table as it is now, given what it was or nil. Its rows travel only if they have changed.
func (t *table) fetch(o Options, old *snapshot) (*snapshot, error) {
	ctx, c := t.cache.checks, t.cache.cluster
	if old == nil {
		return c.load(ctx, t.Table, o)
	}
	theirs, meta, err := c.askChecksum(ctx, t.Table, o)
	if err != nil {
		return nil, err
	}
	if theirs == old.theirs {
		// A label may have changed, though the rows have not.
		same := *old
		same.meta, same.partial = meta, o.AllowPartial
		return &same, nil
	}
	t.cache.mu.Lock()
	t.asked = time.Now()
	t.cache.mu.Unlock()
	loaded, err := c.load(ctx, t.Table, o)
	if err == nil && loaded.own == old.own {
		loaded.held, loaded.theirs = old.held, theirs
	}
	return loaded, err
}

// update is a check.
func (t *table) update(old *snapshot) {
	began := time.Now()
	// Rows that are whole and old are better than a part that is new.
	options := t.options
	options.AllowPartial = false
	rows, err := t.fetch(options, old)
	if t.options.AllowPartial && isKind(err, fault.Unreachable) && (old == nil || old.partial) {
		rows, err = t.fetch(t.options, old)
	}

	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	if err == nil {
		err = t.cache.admit(rows, t.size())
	}
	t.cache.size -= t.size()
	switch {
	case err == nil:
		t.rows, t.confirmed = rows, time.Now()
	case !isKind(err, fault.Unreachable):
		t.rows = nil
	}
	t.cache.size += t.size()
	t.err, t.cost = err, time.Since(began)
	if old == nil && err == nil {
		// A first load tells little of what a check costs.
		t.cost = 0
	}
	most := t.cache.mostFresh
	if err != nil {
		most = t.cache.retry
	}
	t.due = time.Now().Add(min(max(costFactor*t.cost, t.cache.fresh), most))
	close(t.check)
	t.check = nil
}
