package pgwire

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/semaphore"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/life"
)

// readAhead is the most messages that wait to be answered. They also have at most maxMessage bytes.
const readAhead = 1024

// conn is one client.
type conn struct {
	server *Server
	wire   *wire
	// ctx ends with the connection, and its cause is what the client is told.
	ctx context.Context
	end context.CancelCauseFunc
	key pgproto3.BackendKeyData
	// running cancels what the connection is waiting for, if anything.
	running atomic.Pointer[context.CancelCauseFunc]

	session    *api.Session
	txn        transaction
	statements map[string]*statement
	portals    portals
	listed     listing
	// reported has the settings as the client last heard them.
	reported settings
	// skipping says that an error has cancelled all messages up to the next Sync.
	skipping bool
}

type received struct {
	msg  pgproto3.FrontendMessage
	size int64
}

// serve answers messages until the connection must end, and says why.
func (c *conn) serve() error {
	queue, room := make(chan received, readAhead), semaphore.NewWeighted(maxMessage)
	stopReading := life.Start(c.ctx, func(context.Context) { c.end(c.read(queue, room)) })
	defer stopReading()
	defer c.end(errGone)
	defer c.portals.closeAll()

	c.reported = settings{}
	c.wire.send(&pgproto3.AuthenticationOk{}, &c.key)
	c.ready()
	idle := time.NewTimer(c.server.timeouts.idle)
	defer idle.Stop()
	for c.wire.err == nil && c.ctx.Err() == nil {
		select {
		case <-c.ctx.Done():
		case <-idle.C:
			c.end(failure(idleTooLong, "the connection was idle for %v", c.server.timeouts.idle).hint("Connect again."))
		case next := <-queue:
			room.Release(next.size)
			c.answer(next.msg)
			idle.Reset(c.server.timeouts.idle)
		}
	}
	c.end(c.wire.err)
	return context.Cause(c.ctx)
}

func (c *conn) read(queue chan<- received, room *semaphore.Weighted) error {
	for {
		msg, size, err := readMessage(c.wire.in, maxMessage)
		if err == nil {
			err = room.Acquire(c.ctx, int64(size))
		}
		if err != nil {
			return err
		}
		select {
		case queue <- received{msg, int64(size)}:
		case <-c.ctx.Done():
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
		_ = c.wire.flush() // the wire keeps its error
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
	case errors.Is(err, api.ErrToken) || errors.Is(err, errGone):
		c.end(err)
	case c.ctx.Err() == nil:
		c.txn.fail()
		c.wire.send(problemOf(err).response("ERROR"))
		_ = c.wire.flush() // the wire keeps its error
	}
	return true
}

// ready ends a transaction that has no BEGIN, and asks for the next query.
func (c *conn) ready() {
	if c.ctx.Err() != nil {
		return
	}
	if c.txn.status == idle {
		c.txn.finish(true)
		c.portals.closeAll()
	}
	for _, s := range knownSettings {
		if told, ok := c.reported[s.name]; s.reported && (!ok || told != c.txn.now[s.name]) {
			c.reported[s.name] = c.txn.now[s.name]
			c.wire.send(&pgproto3.ParameterStatus{Name: s.name, Value: c.txn.now[s.name]})
		}
	}
	c.wire.send(&pgproto3.ReadyForQuery{TxStatus: byte(c.txn.status)})
	_ = c.wire.flush() // the wire keeps its error
}

// interruptible lets a cancel request or statement_timeout call stop, until done is called.
func (c *conn) interruptible(stop context.CancelCauseFunc) (done func()) {
	c.running.Store(&stop)
	var timer *time.Timer
	if limit := c.txn.now.timeout(); limit > 0 {
		timer = time.AfterFunc(limit, func() { stop(errTimeout) })
	}
	return func() {
		c.running.Store(nil)
		if timer != nil {
			timer.Stop()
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
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		c.wire.send(&pgproto3.EmptyQueryResponse{})
	}
	for _, st := range statements {
		if err := c.runStatement(st); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) runStatement(st *statement) error {
	p, err := c.open("", st, nil, nil)
	if err != nil {
		return err
	}
	defer c.portals.close("")
	if err := c.describePortal(p, false); err != nil {
		return err
	}
	return c.execute(p, 0)
}
