package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// One statement runs for each statementMemory of the limit, within these bounds.
	statementMemory           = 32 << 20
	leastRunning, mostRunning = 4, 32
	// A statement that needs all the memory holds the others back for firstDrain. If
	// some are still running then, it lets those that wait go first, and tries for twice as long.
	firstDrain, lastDrain = time.Second, 16 * time.Second
)

// budget shares the worker's memory among statements, first come first served.
//
// A statement asks for its place only once its inputs are in, and its output goes
// to a spool. So none that has a place waits for another, here or on any other
// node, and no queue can close a circle.
type budget struct {
	size   int64
	places *semaphore.Weighted
	// draining is held by the one statement that is emptying the places.
	draining chan struct{}

	// narrow takes DuckDB down to few threads, and returns the way back. It is nil if there is only one.
	narrow func() (widen func())

	running, started atomic.Int64
}

// narrower returns a budget's narrow. Each thread has buffers of its own, and the setting is the whole instance's.
func narrower(db *sql.DB, threads int, log *slog.Logger) func() func() {
	if threads == 1 {
		return nil
	}
	set := func(count int) {
		if _, err := db.Exec(fmt.Sprintf("SET threads = %d", count)); err != nil {
			log.Warn("cannot set the number of DuckDB's threads", "cause", err)
		}
	}
	return func() func() {
		set(max(threads/4, 1))
		return func() { set(threads) }
	}
}

func newBudget(memory uint64, narrow func() func()) *budget {
	size := int64(min(max(memory/statementMemory, leastRunning), mostRunning))
	return &budget{size: size, places: semaphore.NewWeighted(size), draining: make(chan struct{}, 1), narrow: narrow}
}

// beside calls work when there is a place. It turns ErrMemory into ErrCrowded if others ran meanwhile, or fewer threads may do.
func (b *budget) beside(ctx context.Context, work func() error) error {
	if b.places.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer b.places.Release(1)
	turn, company := b.started.Add(1), b.running.Add(1)-1
	defer b.running.Add(-1)
	err := work()
	if errors.Is(err, ErrMemory) && (b.narrow != nil || company > 0 || b.started.Load() != turn) {
		return ErrCrowded
	}
	return err
}

// alone calls work when nothing else runs, and on few threads.
func (b *budget) alone(ctx context.Context, work func() error) error {
	return b.drained(ctx, func() error {
		if b.narrow != nil {
			defer b.narrow()()
		}
		return work()
	})
}

func (b *budget) drained(ctx context.Context, work func() error) error {
	select {
	case b.draining <- struct{}{}:
		defer func() { <-b.draining }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for wait := firstDrain; ctx.Err() == nil; wait = min(2*wait, lastDrain) {
		drain, cancel := context.WithTimeout(ctx, wait)
		err := b.places.Acquire(drain, b.size)
		if cancel(); err == nil {
			defer b.places.Release(b.size)
			return work()
		}
	}
	return context.Cause(ctx)
}

// fit calls work beside others, and again alone if they left it no room.
func (b *budget) fit(ctx context.Context, work func() error) error {
	if err := b.beside(ctx, work); !errors.Is(err, ErrCrowded) {
		return err
	}
	return b.alone(ctx, work)
}

// close waits for all that run, and lets no more start.
func (b *budget) close() {
	_ = b.places.Acquire(context.Background(), b.size) // only a context's end is an error
}
