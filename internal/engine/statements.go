package engine

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/engine/direct"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

const (
	// An unused statement is closed after statementLife, or up to twice that.
	statementLife = 5 * time.Minute
	// workingMemory is what the instance's memory_limit has for running statements, beside that of the idle ones.
	workingMemory = 128 << 20
)

var errEvaluatorClosed = errors.New("the engine is closed")

// endedError is DuckDB's reason for ending a statement that had opened, which is some row's fault.
type endedError struct{ error }

// statementKey is a program, and whether it is run under TRY.
type statementKey struct {
	program programKey
	guarded bool
}

// statement is an open one, and its connection.
type statement struct {
	*direct.Statement
	conn *sql.Conn
	key  statementKey
	// vectors is about how many its expressions have, and rows the most that it has been given at once.
	inputs, vectors, rows int
	// stale says that it has been idle since the pool last aged.
	stale bool
}

// size returns about how much memory it holds. The figures are measured: a vector touches a page even for one row.
func (s *statement) size() int64 {
	const fixed, eachInput, eachVector, eachValue, chunkRows = 80 << 10, 32 << 10, 4 << 10, 4, 2048
	return fixed + eachInput*int64(s.inputs) + int64(s.vectors)*(eachVector+eachValue*int64(min(s.rows, chunkRows)))
}

// statements runs programs in an instance, which opens at the first.
type statements struct {
	pool pool
	// running is read-locked by each call, and locked by one that needs all the memory.
	running sync.RWMutex

	mu     sync.Mutex
	db     *sql.DB
	closed bool
}

func newStatements(memory uint64) *statements {
	s := &statements{}
	s.pool = pool{memory: int64(memory), expire: s.expire, byKey: map[statementKey][]*statement{}}
	return s
}

// run is [direct.Statement.Run] for a program. If memory runs out where the work cannot be
// divided, it tries again with all else closed, so that no expression fails for another's greed.
func (s *statements) run(key statementKey, p vector.Program, in vector.Batch, into *direct.Result, first int) error {
	s.running.RLock()
	err := s.try(key, p, in, into, first)
	s.running.RUnlock()
	if err == nil || !isOutOfMemory(err.Error()) {
		return err
	}
	if _, ended := errors.AsType[*endedError](err); ended && (in.Rows > 1 || len(p.SQL) > 1) {
		return err
	}
	s.running.Lock()
	defer s.running.Unlock()
	s.pool.age(true)
	return s.try(key, p, in, into, first)
}

func (s *statements) try(key statementKey, p vector.Program, in vector.Batch, into *direct.Result, first int) (err error) {
	open := s.pool.take(key)
	if open == nil {
		open, err = s.open(key, p)
	}
	if err != nil {
		return err
	}
	defer s.pool.give(open)
	open.rows = max(open.rows, in.Rows)
	err = open.Run(in, into, first)
	if err == nil || errors.Is(err, direct.ErrBatch) {
		return err
	}
	return &endedError{err}
}

func (s *statements) open(key statementKey, p vector.Program) (*statement, error) {
	db, err := s.instance()
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	open := &statement{conn: conn, key: key, inputs: len(p.Inputs)}
	for _, expr := range p.SQL {
		const textPerVector = 6
		open.vectors += 3 + len(expr)/textPerVector
	}
	raw, err := direct.Of(conn)
	if err == nil {
		_, err = conn.ExecContext(context.Background(), "SET max_streaming_buffer_size = '1B'; SET SESSION TimeZone = "+sqltree.Literal(cmp.Or(p.Zone, "UTC")))
	}
	if err == nil {
		open.Statement, err = raw.Open(p, key.guarded)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return open, nil
}

func (s *statements) instance() (db *sql.DB, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errEvaluatorClosed
	}
	if s.db == nil {
		s.db, err = openScalarInstance(s.pool.memory + workingMemory)
	}
	return s.db, err
}

func openScalarInstance(memory int64) (*sql.DB, error) {
	db, err := openInstance(url.Values{"async_threads": {"0"}, "memory_limit": {fmt.Sprint(memory, "B")}}, "")
	if err != nil {
		return nil, err
	}
	// The other optimizers would move work out from under TRY and CASE, as by making a join of IN.
	optimizers, err := texts(context.Background(), db, "SELECT name FROM duckdb_optimizers() WHERE name <> 'expression_rewriter'")
	if err == nil {
		_, err = db.Exec("SET disabled_optimizers = " + sqltree.Literal(strings.Join(optimizers, ",")) + ";" + seal("TimeZone", "max_streaming_buffer_size"))
	}
	if err == nil {
		err = registerDirect(db)
	}
	if err != nil {
		return nil, errors.Join(cannotStart(err), db.Close())
	}
	return db, nil
}

func (s *statements) expire() {
	s.running.RLock()
	defer s.running.RUnlock()
	s.pool.age(false)
}

func (s *statements) close() error {
	s.running.Lock()
	defer s.running.Unlock()
	s.pool.age(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}
