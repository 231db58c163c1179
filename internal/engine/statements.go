package engine

import (
	"cmp"
	"container/list"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/engine/direct"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

const (
	// maxStatements is the most that stay open between calls, and statementLife about how long an unused one does.
	maxStatements = 2048
	statementLife = 5 * time.Minute
	// evaluatorMemory is the instance's memory_limit.
	evaluatorMemory = 256 << 20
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
	// values is about how many DuckDB holds for each row, and rows the most that it has been given at once.
	values, rows int
	// While it is idle, it has a place in the order of use, and stale says that it was idle at the last look.
	place *list.Element
	stale bool
}

// size returns about how much memory it has touched.
func (s *statement) size() int64 {
	const fixed, eachVector, eachValue, chunkRows = 64 << 10, 2 << 10, 16, 2048
	return fixed + int64(s.values)*(eachVector+eachValue*int64(min(s.rows, chunkRows)))
}

func (s *statement) close() {
	s.Close()
	_ = s.conn.Close() // fails only if it is closed already
}

// statements lends open statements, and closes those that were used longest ago.
type statements struct {
	memory int64
	// running is read-locked by each call, and locked by one that needs all the memory.
	running  sync.RWMutex
	instance func() (*sql.DB, error)

	mu sync.Mutex
	// db is nil until the instance has opened.
	db   *sql.DB
	idle map[statementKey][]*statement
	// order has the idle ones, the last used first, and size is their sum.
	order list.List
	size  int64
	// expiry is nil unless a look for stale ones is due.
	expiry *time.Timer
}

func newStatements(memory uint64) *statements {
	s := &statements{memory: int64(memory), idle: map[statementKey][]*statement{}}
	s.instance = s.openInstance
	return s
}

// run is [direct.Statement.Run] for a program. If memory runs out on one row, it tries again with
// all else closed, so that no expression fails for another's greed.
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
	s.closeWhile(func(*statement) bool { return true })
	return s.try(key, p, in, into, first)
}

func (s *statements) try(key statementKey, p vector.Program, in vector.Batch, into *direct.Result, first int) (err error) {
	open := s.take(key)
	if open == nil {
		open, err = s.open(key, p)
	}
	if err != nil {
		return err
	}
	defer s.give(open)
	open.rows = max(open.rows, in.Rows)
	err = open.Run(in, into, first)
	if err == nil || errors.Is(err, direct.ErrBatch) {
		return err
	}
	return &endedError{err}
}

func (s *statements) take(key statementKey) *statement {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := s.idle[key]
	if len(idle) == 0 {
		return nil
	}
	open := idle[len(idle)-1]
	s.remove(open)
	return open
}

func (s *statements) remove(open *statement) {
	idle := slices.DeleteFunc(s.idle[open.key], func(o *statement) bool { return o == open })
	if len(idle) == 0 {
		delete(s.idle, open.key)
	} else {
		s.idle[open.key] = idle
	}
	s.order.Remove(open.place)
	s.size -= open.size()
}

func (s *statements) give(open *statement) {
	s.mu.Lock()
	s.idle[open.key] = append(s.idle[open.key], open)
	open.place, open.stale = s.order.PushFront(open), false
	s.size += open.size()
	if s.expiry == nil {
		s.expiry = time.AfterFunc(statementLife, s.expire)
	}
	s.mu.Unlock()
	s.closeWhile(func(oldest *statement) bool {
		return oldest != open && (s.order.Len() > maxStatements || s.size > s.memory)
	})
}

// closeWhile closes the idle statement that was used longest ago, as long as a test holds for it under mu.
func (s *statements) closeWhile(test func(*statement) bool) {
	for {
		s.mu.Lock()
		oldest := s.order.Back()
		if oldest == nil || !test(oldest.Value.(*statement)) {
			s.mu.Unlock()
			return
		}
		s.remove(oldest.Value.(*statement))
		s.mu.Unlock()
		oldest.Value.(*statement).close()
	}
}

// expire closes the statements that have been idle since it last ran.
func (s *statements) expire() {
	s.running.RLock()
	defer s.running.RUnlock()
	s.closeWhile(func(oldest *statement) bool { return oldest.stale })
	s.mu.Lock()
	defer s.mu.Unlock()
	for e := s.order.Front(); e != nil; e = e.Next() {
		e.Value.(*statement).stale = true
	}
	s.expiry = nil
	if s.order.Len() > 0 {
		s.expiry = time.AfterFunc(statementLife, s.expire)
	}
}

func (s *statements) close() error {
	s.running.Lock()
	defer s.running.Unlock()
	s.closeWhile(func(*statement) bool { return true })
	s.instance = func() (*sql.DB, error) { return nil, errEvaluatorClosed }
	if s.expiry != nil {
		s.expiry.Stop()
	}
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

func (s *statements) openInstance() (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	db, err := openInstance(url.Values{"async_threads": {"0"}, "memory_limit": {fmt.Sprint(evaluatorMemory, "B")}}, "")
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
	s.db = db
	return db, nil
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
	open := &statement{conn: conn, key: key, values: len(p.Inputs)}
	for _, expr := range p.SQL {
		open.values += 3 + len(expr)/4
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
