// Package engine is the node's DuckDB: it binds queries and runs fragments.
//
// It keeps two instances. The binder is sealed off from files and holds only
// empty stubs, so any text may be given to it. The worker holds the data, and
// is given only text that the binder has shown to read its declared inputs and
// nothing else.
package engine

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"strconv"

	"github.com/edged/edged/internal/base/disk"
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
	sessions     *sessions
	budget       *budget
	spill        *spillLimit
	options      Options
	stopSweeping func()
}

func openInstance(own url.Values, setup string) (*sql.DB, error) {
	settings := url.Values{
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"allow_persistent_secrets":     {"false"},
		// So that the caller's is the first to use it: see sweep.go.
		"threads": {"1"},
		// One query's internal error must not end every later one.
		"disable_database_invalidation": {"true"},
	}
	maps.Copy(settings, own)
	db, err := openDuckDB(settings)
	if err != nil {
		return nil, err
	}
	if _, err := db.Exec(makeBallast + dropBallast + setup); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// hashProbe hashes a value of each type that a Bloom filter may.
const hashProbe = `hash(-7::BIGINT, 'short', repeat('long', 9), 'x'::BLOB, '00000000-0000-4000-8000-00000000002a'::UUID, DATE '2001-02-03', TIMESTAMP '2001-02-03 04:05:06', NULL::BIGINT)`

// BeforeOpen is told the memory limit of each engine that is about to open. Package ceiling sets it, from its init.
var BeforeOpen = func(memory uint64) {}

// Open starts an engine.
func Open(opts Options) (*Engine, error) {
	e, stop, err := onSweepingThread(func() (*Engine, error) { return assemble(opts) })
	if err != nil {
		stop()
		return nil, err
	}
	e.stopSweeping = stop
	return e, nil
}

func assemble(opts Options) (*Engine, error) {
	if err := disk.Empty(opts.Scratch); err != nil {
		return nil, err
	}
	BeforeOpen(opts.Memory)
	binder, err := newBinder()
	if err != nil {
		return nil, fmt.Errorf("cannot start DuckDB: %w", err)
	}
	threads := threadsFor(opts.Memory)
	worker, err := openInstance(url.Values{
		"memory_limit":   {strconv.FormatUint(opts.Memory, 10) + "B"},
		"temp_directory": {opts.Scratch},
		// A piece's path is a file descriptor, and the next piece may get the same.
		"enable_external_file_cache": {"false"},
	}, fmt.Sprintf("SET threads = %d; CREATE SCHEMA %s;", threads, shardSchema)+clockMacros("CAST(getvariable('now') AS TIMESTAMPTZ)"))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start DuckDB: %w", err), binder.db.Close())
	}
	budget := newBudget(opts.Memory, narrower(worker, threads, opts.Log))
	spill := &spillLimit{db: worker, dir: opts.Scratch}
	e := &Engine{
		Binder: binder, Store: &Store{db: worker, memory: opts.Memory, budget: budget, spill: spill}, Spool: spool.NewPool(opts.Scratch), Speed: measureSpeed(threads),
		worker: worker, sessions: &sessions{db: worker}, budget: budget, spill: spill, options: opts, stopSweeping: func() {},
	}
	if err := worker.QueryRow("SELECT " + hashProbe).Scan(&e.Hash); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start DuckDB: %w", err), e.Close())
	}
	if e.Zone, err = adoptZone(worker); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close waits for running fragments, and frees all that the engine holds.
func (e *Engine) Close() error {
	e.stopSweeping()
	e.budget.close()
	return errors.Join(e.sessions.close(), e.worker.Close(), e.Binder.db.Close())
}
