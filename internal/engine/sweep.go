package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// A sweep is due after sweepAfter statements and a pause, or after busySweepAfter
	// with none. It makes walksEach for each buffer in use, up to mostWalks, which
	// take under a second, or on a busy node busyWalks.
	sweepAfter, busySweepAfter      = 256, 512
	pause                           = time.Second
	walksEach, mostWalks, busyWalks = 4, 2000, 100

	// A table of its own makes memory short even in an instance that has none.
	makeBallast, dropBallast = "CREATE TEMP TABLE ballast AS FROM range(20000);", "DROP TABLE IF EXISTS temp.ballast;"
)

// sweeper gives back the memory of DuckDB's eviction queues.
//
// DuckDB keeps a record of each buffer that it has freed, in queues that it walks
// only when memory runs short or one passes 32,768. They come to some 40 MB, spread
// over a heap that then cannot shrink. So now and then, memory is made to run short
// with nowhere to spill: that walks the queues, and evicts nothing.
//
// A queue has a part for each thread, and a walk takes from the newest three that
// are not empty. It puts buffers that are in use back in its own thread's part, which
// would hide all older ones. So one thread sweeps, and is the first to use each instance.
type sweeper struct {
	binder *Binder
	worker *sql.DB
	budget *budget
	opts   Options
}

// run sweeps whenever that is due, until ctx ends.
func (s *sweeper) run(ctx context.Context) {
	// The statements that had started at the last look, the last sweep, and the last full sweep.
	var atLook, atSweep, atFullSweep int64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		started := s.budget.started.Load() + s.binder.statements.Load()
		paused := started == atLook
		atLook = started
		var walks int
		switch {
		case s.budget.running.Load() > 0:
			continue
		case paused && started-atFullSweep >= sweepAfter:
			walks, atFullSweep = mostWalks, started
		case started-atSweep >= busySweepAfter:
			walks = busyWalks
		default:
			continue
		}
		atSweep = started
		if err := s.sweep(ctx, walks); err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("cannot tidy DuckDB's memory", "cause", err)
		}
	}
}

func (s *sweeper) sweep(ctx context.Context, walks int) error {
	return errors.Join(
		walk(ctx, s.binder.db, binderMemory, walks),
		s.budget.exclusive(ctx, func() error { return s.sweepWorker(ctx, walks) }),
	)
}

func (s *sweeper) sweepWorker(ctx context.Context, walks int) error {
	// Once it has spilled, DuckDB keeps its folder, and a walk would push the tables out to it.
	if _, refused := s.worker.Exec("SET temp_directory = ''"); refused != nil {
		return nil
	}
	err := walk(ctx, s.worker, s.opts.Memory, walks)
	_, restoreErr := s.worker.Exec("SET temp_directory = " + sqltree.Literal(s.opts.Scratch))
	return errors.Join(err, restoreErr)
}

// walk goes through the queues of an instance that cannot spill, and whose limit is memory.
func walk(ctx context.Context, db *sql.DB, memory uint64, walks int) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	exec := func(script string) error {
		_, err := conn.ExecContext(context.Background(), script)
		return err
	}
	defer func() { err = errors.Join(err, exec(fmt.Sprintf("SET memory_limit = '%dB';", memory)+dropBallast)) }()
	if err := exec(makeBallast); err != nil {
		return err
	}
	var live int
	if err := conn.QueryRowContext(ctx, "SELECT max(approximate_size::BIGINT - dead_nodes::BIGINT) FROM duckdb_eviction_queues()").Scan(&live); err != nil {
		return err
	}
	// Each walk ends at a buffer that is in use, and so fails.
	for range min(walksEach*live, walks) {
		if ctx.Err() != nil || exec("SET memory_limit = '1B'") == nil {
			break
		}
	}
	return nil
}
