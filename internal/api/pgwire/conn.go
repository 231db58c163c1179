package pgwire

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/semaphore"

	"github.com/edged/edged/internal/api"
)

// readAhead is the most messages that wait to be answered. They also have at most maxMessage bytes.
const readAhead = 1024

// conn is one client.
type conn struct {
	server *Server
	wire   *wire
	life   context.Context
	end    context.CancelCauseFunc
	key    pgproto3.BackendKeyData
	// running cancels what the connection is waiting for, if anything.
	running atomic.Pointer[context.CancelCauseFunc]

	session    *api.Session
	txn        transaction
	statements map[string]*statement
	portals    map[string]*portal
	listed     listing
	// reported has the settings as the client last heard them.
	reported settings
	// skipping says that an error has voided all messages up to the next Sync.
	skipping bool
}

type arrival struct {
	msg  pgproto3.FrontendMessage
	size int64
}

// serve answers messages until the connection must end, and says why.
func (c *conn) serve() error {
	arrivals, room := make(chan arrival, readAhead), semaphore.NewWeighted(maxMessage)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer c.end(errGone)
	reading.Go(func() { c.end(c.read(arrivals, room)) })
	defer c.closePortals()

	c.reported = settings{}
	c.wire.send(&pgproto3.AuthenticationOk{}, &c.key)
	c.ready()
	idle := time.NewTimer(c.server.timeouts.idle)
	defer idle.Stop()
	for c.wire.failure == nil && c.life.Err() == nil {
		select {
		case <-c.life.Done():
		case <-idle.C:
			c.end(failure(idleTooLong, "the connection was idle for %v", c.server.timeouts.idle).hint("Connect again."))
		case a := <-arrivals:
			room.Release(a.size)
			c.answer(a.msg)
			idle.Reset(c.server.timeouts.idle)
		}
	}
	c.end(c.wire.failure)
	return context.Cause(c.life)
}

func (c *conn) read(arrivals chan<- arrival, room *semaphore.Weighted) error {
	for {
		msg, size, err := readMessage(c.wire.in, maxMessage)
		if err == nil {
			err = room.Acquire(c.life, int64(size))
		}
		if err != nil {
			return err
		}
		select {
		case arrivals <- arrival{msg, int64(size)}:
		case <-c.life.Done():
			return nil
		}
	}
}

func (c *conn) answer(msg pgproto3.FrontendMessage) {
	switch msg := msg.(type) {
	case *pgproto3.Terminate:
		c.end(errGone)
	case *pgproto3.PasswordMessage:
		c.end(violation("the client sent a second password"))
	case *pgproto3.Sync:
		c.skipping = false
		c.ready()
	case *pgproto3.Flush:
		_ = c.wire.flush() // the wire keeps its failure
	case *pgproto3.Query:
		if !c.skipping {
			c.report(c.simple(msg.String))
			c.ready()
		}
	default:
		if !c.skipping {
			c.skipping = c.report(c.extended(msg))
		}
	}
}

// report tells the client of an error, which fails its transaction, and returns whether there was one.
func (c *conn) report(err error) bool {
	switch {
	case err == nil:
		return false
	case api.IsToken(err) || errors.Is(err, errGone):
		c.end(err)
	case c.life.Err() == nil:
		c.txn.fail()
		c.wire.send(problemOf(err).response("ERROR"))
		_ = c.wire.flush() // the wire keeps its failure
	}
	return true
}

// ready ends a transaction that has no BEGIN, and asks for the next query.
func (c *conn) ready() {
	if c.life.Err() != nil {
		return
	}
	if c.txn.status == idle {
		c.txn.finish(true)
		c.closePortals()
	}
	for _, s := range known {
		if told, ok := c.reported[s.name]; s.reported && (!ok || told != c.txn.now[s.name]) {
			c.reported[s.name] = c.txn.now[s.name]
			c.wire.send(&pgproto3.ParameterStatus{Name: s.name, Value: c.txn.now[s.name]})
		}
	}
	c.wire.send(&pgproto3.ReadyForQuery{TxStatus: byte(c.txn.status)})
	_ = c.wire.flush() // the wire keeps its failure
}

// watch lets a cancel request or statement_timeout call stop, until done is called.
func (c *conn) watch(stop context.CancelCauseFunc) (done func()) {
	c.running.Store(&stop)
	var late *time.Timer
	if limit := c.txn.now.timeout(); limit > 0 {
		late = time.AfterFunc(limit, func() { stop(errTimeout) })
	}
	return func() {
		if c.running.Store(nil); late != nil {
			late.Stop()
		}
	}
}

func (c *conn) warn(code, text string) {
	c.wire.send((*pgproto3.NoticeResponse)(failure(code, "%s", text).response("WARNING")))
}

// simple answers a Query message, up to its first error.
func (c *conn) simple(text string) error {
	delete(c.statements, "")
	statements, err := parse(text)
	if err == nil && len(statements) == 0 {
		c.wire.send(&pgproto3.EmptyQueryResponse{})
	}
	for _, st := range statements {
		var p *portal
		if p, err = c.open("", st, nil, nil); err == nil {
			err = c.describePortal(p, false)
		}
		if err == nil {
			err = c.execute(p, 0)
		}
		if c.closePortal(""); err != nil {
			break
		}
	}
	return err
}
