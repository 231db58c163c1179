package lookup

import (
	"context"
	"fmt"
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
	// err is the last check's failure. That check took cost, and its outcome holds until due.
	err  error
	cost time.Duration
	due  time.Time
	// check is closed when the running one ends, or is nil. It started at began.
	check chan struct{}
	began time.Time
}

func (t *table) size() int64 {
	if t.rows == nil {
		return 0
	}
	return t.rows.size
}

func (t *table) get(ctx context.Context) (*operator.Held, Meta, error) {
	check, deadline, err := t.checkIfDue()
	if err != nil {
		return nil, Meta{}, err
	}
	late := false
	if check != nil {
		var timeout <-chan time.Time
		if !deadline.IsZero() {
			timeout = time.After(time.Until(deadline))
		}
		select {
		case <-check:
		case <-timeout:
			late = true
		case <-ctx.Done():
			return nil, Meta{}, context.Cause(ctx)
		}
	}
	return t.outcome(late)
}

// checkIfDue returns a check to wait for, if there is one, and until when. With no rows to give, there is no deadline.
func (t *table) checkIfDue() (check <-chan struct{}, deadline time.Time, err error) {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	now := time.Now()
	if now.Before(t.due) {
		return nil, time.Time{}, nil
	}
	if t.check == nil {
		old := t.rows
		if !t.cache.checks.Go(func() { t.update(old) }) {
			return nil, time.Time{}, context.Cause(t.cache.checks)
		}
		t.check, t.began = make(chan struct{}), now
	}
	if t.rows == nil {
		return t.check, time.Time{}, nil
	}
	patience := t.cache.patience
	if t.rows.local {
		patience = t.cache.localPatience
	}
	switch {
	case t.err != nil:
		return nil, time.Time{}, nil
	// A table that is in steady use is checked while its rows will still do, so nobody waits.
	case now.Before(t.due.Add(t.cache.fresh / 2)):
		return nil, time.Time{}, nil
	case t.cost > patience:
		return t.check, now, nil
	}
	return t.check, t.began.Add(patience), nil
}

func (t *table) outcome(late bool) (*operator.Held, Meta, error) {
	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	if t.rows == nil {
		return nil, Meta{}, t.err
	}
	meta, why := t.rows.meta, "the check for changes is slow"
	if t.err != nil {
		why = fault.From(t.err).Cause
	}
	if t.err != nil || late {
		warning := fmt.Sprintf("the query joins the rows of %s as they were last read: %s", nameOf(meta.Provenance.Tables), why)
		meta.Warnings = append(slices.Clip(meta.Warnings), warning)
	}
	return t.rows.held, meta, nil
}

// update is a check.
func (t *table) update(old *snapshot) {
	began := time.Now()
	// Rows that are whole and old are better than a part that is new.
	options := t.options
	options.AllowPartial = false
	rows, err := t.cache.cluster.update(t.cache.checks, t.Table, options, old)
	if t.options.AllowPartial && isKind(err, fault.Unreachable) && (old == nil || old.partial) {
		rows, err = t.cache.cluster.update(t.cache.checks, t.Table, t.options, old)
	}

	t.cache.mu.Lock()
	defer t.cache.mu.Unlock()
	if err == nil {
		err = t.cache.admit(rows, t.size())
	}
	t.cache.size -= t.size()
	switch {
	case err == nil:
		t.rows = rows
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
