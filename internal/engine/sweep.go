package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/edged/edged/internal/sqltree"
)

// DuckDB keeps a record of each buffer that it has freed, in queues that it walks
// only when memory runs short or one passes 32,768. They come to some 35 MB, spread
// over a heap that then cannot shrink. So in a pause, memory is made to run short
// with nowhere to spill: that walks the queues, and evicts nothing.

const (
	// sweepAfter is the number of statements that leave enough records for a sweep.
	sweepAfter = 256
	// A sweep makes walksEach for each buffer in use, and at most mostWalks, which take under a second.
	walksEach, mostWalks = 4, 2000
	// ballast makes memory short even on a node with no tables.
	ballast = shardSchema + ".ballast"
)

// sweeper is used by one goroutine.
type sweeper struct {
	db     *sql.DB
	budget *budget
	opts   Options
	// seen and swept count the statements started before the last look and the last sweep.
	seen, swept int64
}

// look sweeps if that is due and nothing has run since the last look.
func (s *sweeper) look(ctx context.Context) {
	started := s.budget.started.Load()
	if started == s.seen && started-s.swept >= sweepAfter && s.budget.running.Load() == 0 {
		s.swept = started
		if err := s.budget.drained(ctx, func() error { return s.sweep(ctx) }); err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("cannot tidy DuckDB's memory", "cause", err)
		}
	}
	s.seen = started
}

func (s *sweeper) sweep(ctx context.Context) (err error) {
	// Once it has spilled, DuckDB keeps its folder, and a sweep would push the tables out to it.
	if _, refused := s.db.Exec("SET temp_directory = ''"); refused != nil {
		return nil
	}
	defer func() {
		_, undone := s.db.Exec(fmt.Sprintf("SET memory_limit = '%dB'; SET temp_directory = %s; DROP TABLE IF EXISTS %s",
			s.opts.Memory, sqltree.Literal(s.opts.Scratch), ballast))
		err = errors.Join(err, undone)
	}()
	if _, err := s.db.Exec("CREATE TABLE " + ballast + " AS FROM range(20000)"); err != nil {
		return err
	}
	var live int
	if err := s.db.QueryRow("SELECT max(approximate_size::BIGINT - dead_nodes::BIGINT) FROM duckdb_eviction_queues()").Scan(&live); err != nil {
		return err
	}
	// A walk ends at the first buffer that is in use, which goes to the back of its queue.
	for walk := 0; walk < min(walksEach*live, mostWalks) && ctx.Err() == nil; walk++ {
		_, _ = s.db.Exec("SET memory_limit = '1B'") // it is meant to fail
	}
	return nil
}
