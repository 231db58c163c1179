package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"runtime"
	"strconv"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/base/spool"
)

// Options configures an engine.
type Options struct {
	// Scratch is a folder for what does not fit in memory. Open empties it.
	Scratch string
	// Memory is the worker's limit, in bytes.
	Memory uint64
	Log    *slog.Logger
}

// Engine is safe for concurrent use.
type Engine struct {
	*Binder
	// Store is where a loader keeps the node's rows.
	Store *Store
	// Spool makes the files for pieces.
	Spool *spool.Pool
	// Zone is this machine's time zone, and Speed its rows a second.
	Zone  string
	Speed float64
	// Hash is the same on two nodes if their hash() is.
	Hash uint64

	worker       *sql.DB
	evaluator    *Evaluator
	sessions     *sessions
	budget       *budget
	spill        *spillLimit
	sweeper      *sweeper
	stopSweeping func()
}

// evaluatorShare is the part of memory_limit that open statements may take beside it.
const evaluatorShare = 4

// hashProbe hashes a value of each type that a Bloom filter may.
const hashProbe = `hash(-7::BIGINT, 'short', repeat('long', 9), 'x'::BLOB, '00000000-0000-4000-8000-00000000002a'::UUID, DATE '2001-02-03', TIMESTAMP '2001-02-03 04:05:06', NULL::BIGINT)`

// BeforeOpen is told the memory limit of each engine that is about to open. Package ceiling sets it, from its init.
var BeforeOpen = func(uint64) {}

// Open starts an engine.
func Open(opts Options) (e *Engine, err error) {
	// The thread that sweeps must be the first to use the instances, so it opens them.
	opened := make(chan struct{})
	stop := life.Start(context.Background(), func(ctx context.Context) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		assembled, failure := assemble(opts)
		e, err = assembled, failure
		close(opened)
		if failure == nil {
			assembled.sweeper.run(ctx)
		}
	})
	<-opened
	if err != nil {
		stop()
		return nil, err
	}
	e.stopSweeping = stop
	return e, nil
}

// assemble returns an engine that nothing sweeps yet.
func assemble(opts Options) (*Engine, error) {
	if err := disk.Empty(opts.Scratch); err != nil {
		return nil, err
	}
	BeforeOpen(opts.Memory)
	binder, err := newBinder()
	if err != nil {
		return nil, err
	}
	threads := threadsFor(opts.Memory)
	worker, err := openWorker(opts, threads)
	if err != nil {
		return nil, errors.Join(err, binder.db.Close())
	}
	budget := newBudget(opts.Memory, newThrottle(worker, threads, opts.Log))
	spill := &spillLimit{db: worker, dir: opts.Scratch}
	e := &Engine{
		Binder: binder,
		Store:  &Store{db: worker, memory: opts.Memory, budget: budget, spill: spill},
		Spool:  spool.NewPool(opts.Scratch),
		Speed:  measureSpeed(threads),

		worker: worker, sessions: &sessions{db: worker}, budget: budget, spill: spill,
		evaluator:    NewEvaluator(opts.Memory / evaluatorShare),
		sweeper:      &sweeper{binder: binder, worker: worker, budget: budget, opts: opts},
		stopSweeping: func() {},
	}
	if err := worker.QueryRow("SELECT " + hashProbe).Scan(&e.Hash); err != nil {
		return nil, errors.Join(cannotStart(err), e.Close())
	}
	if err := registerDirect(worker); err != nil {
		return nil, errors.Join(cannotStart(err), e.Close())
	}
	e.Zone, err = adoptZone(worker)
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func openWorker(opts Options, threads int) (*sql.DB, error) {
	settings := url.Values{
		"memory_limit":   {strconv.FormatUint(opts.Memory, 10) + "B"},
		"temp_directory": {opts.Scratch},
		// A piece's path is a file descriptor, and the next piece may get the same.
		"enable_external_file_cache": {"false"},
		// Each can lose a column of a lateral join, and the statement then ends in an internal error.
		"disabled_optimizers": {"projection_pullup,grouping_sets"},
	}
	setup := fmt.Sprintf("SET threads = %d; CREATE SCHEMA %s;", threads, shardSchema) + clockMacros("CAST(getvariable('now') AS TIMESTAMPTZ)")
	return openInstance(settings, setup)
}

// Close waits for running fragments, and frees all that the engine holds.
func (e *Engine) Close() error {
	e.stopSweeping()
	e.budget.close()
	return errors.Join(e.evaluator.Close(), e.sessions.close(), e.worker.Close(), e.db.Close())
}
