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
	statementMemory    = 32 << 20
	minSlots, maxSlots = 4, 32
	// A statement that needs all the memory holds the others back for firstDrain. If
	// some are still running then, it lets those that wait go first, and tries for twice as long.
	firstDrain, lastDrain = time.Second, 16 * time.Second
)

// budget shares the worker's memory among statements, first come first served.
//
// A statement asks for a slot only once its inputs are in, and its output goes
// to a spool. So none that has a slot waits for another, here or on any other
// node, and there is no deadlock.
type budget struct {
	size  int64
	slots *semaphore.Weighted
	// draining is held by the one statement that is waiting for all the slots.
	draining chan struct{}
	// throttle is nil if DuckDB has only one thread.
	throttle throttle

	running, started atomic.Int64
}

// throttle takes DuckDB down to a quarter of its threads, since each has buffers of its own.
// The setting is the whole instance's, so nothing else may run until restore.
type throttle func() (restore func())

func newThrottle(db *sql.DB, threads int, log *slog.Logger) throttle {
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

func newBudget(memory uint64, throttle throttle) *budget {
	size := int64(min(max(memory/statementMemory, minSlots), maxSlots))
	return &budget{size: size, slots: semaphore.NewWeighted(size), draining: make(chan struct{}, 1), throttle: throttle}
}

// shared calls work when there is a slot. It turns ErrMemory into ErrCrowded if others ran meanwhile, or fewer threads may do.
func (b *budget) shared(ctx context.Context, work func() error) error {
	if b.slots.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer b.slots.Release(1)
	turn := b.started.Add(1)
	othersBefore := b.running.Add(1) > 1
	defer b.running.Add(-1)
	err := work()
	othersSince := b.started.Load() != turn
	if errors.Is(err, ErrMemory) && (b.throttle != nil || othersBefore || othersSince) {
		return ErrCrowded
	}
	return err
}

// exclusive calls work when nothing else runs.
func (b *budget) exclusive(ctx context.Context, work func() error) error {
	select {
	case b.draining <- struct{}{}:
		defer func() { <-b.draining }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := b.drain(ctx); err != nil {
		return err
	}
	defer b.slots.Release(b.size)
	return work()
}

// drain takes all the slots. The semaphore is fair, so while it waits no other statement starts.
func (b *budget) drain(ctx context.Context) error {
	for wait := firstDrain; ctx.Err() == nil; wait = min(2*wait, lastDrain) {
		attempt, cancel := context.WithTimeout(ctx, wait)
		err := b.slots.Acquire(attempt, b.size)
		cancel()
		if err == nil {
			return nil
		}
	}
	return context.Cause(ctx)
}

// alone calls work when nothing else runs, and on few threads.
func (b *budget) alone(ctx context.Context, work func() error) error {
	return b.exclusive(ctx, func() error {
		if b.throttle != nil {
			restore := b.throttle()
			defer restore()
		}
		return work()
	})
}

// fit calls work among others, and again alone if they left it no room.
func (b *budget) fit(ctx context.Context, work func() error) error {
	if err := b.shared(ctx, work); !errors.Is(err, ErrCrowded) {
		return err
	}
	return b.alone(ctx, work)
}

// close waits for all that run, and lets no more start.
func (b *budget) close() {
	_ = b.slots.Acquire(context.Background(), b.size) // only a context's end is an error
}
