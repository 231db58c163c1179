// Package pgwire is a node's listener for the PostgreSQL protocol.
//
// A connection has two goroutines. One reads messages ahead, and so sees the client
// leave while a query runs. The other answers them in order, and owns all the state.
// Both forms of the protocol take one way: text to a statement, a statement and its
// parameters to a portal, and a portal to rows.
package pgwire

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"log/slog"
	"math"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/semaphore"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgcatalog"
)

// Name is the listener's, in the config and the metrics.
const Name = "pg"

// timeouts bounds the waits for a client.
type timeouts struct {
	// login covers all up to the token, idle the wait for a message, and stall a write that makes no progress.
	login, idle, stall time.Duration
}

// Server answers on one listener.
type Server struct {
	listener *api.Listener
	auth     *api.Authenticator
	catalog  *pgcatalog.Catalog
	held     *semaphore.Weighted
	zone     string
	log      *slog.Logger
	timeouts timeouts
	life     context.Context
	end      context.CancelCauseFunc
	serving  sync.WaitGroup

	mu sync.Mutex
	// conns holds those that have logged in, by the number that a cancel request gives.
	conns  map[uint32]*conn
	lastID uint32
}

// Serve answers on l until Close. The time zone is that of a client which names none.
func Serve(l *api.Listener, auth *api.Authenticator, zone string, log *slog.Logger) *Server {
	return serve(l, auth, zone, log, timeouts{login: 10 * time.Second, idle: 8 * time.Hour, stall: 10 * time.Minute})
}

func serve(l *api.Listener, auth *api.Authenticator, zone string, log *slog.Logger, p timeouts) *Server {
	s := &Server{listener: l, auth: auth, catalog: pgcatalog.New(), held: semaphore.NewWeighted(maxHeld), zone: zone, log: log, timeouts: p, conns: map[uint32]*conn{}}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.serving.Go(func() {
		for {
			socket, err := l.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				s.serving.Go(func() { s.serve(socket.(*api.Conn)) })
				continue
			}
			// Such a failure, as for want of descriptors, passes.
			log.Warn("the PostgreSQL listener cannot take a connection", "error", err)
			select {
			case <-s.life.Done():
			case <-time.After(time.Second):
			}
		}
	})
	return s
}

// Close cancels the queries in progress, and tells each client. Once it returns, none is running.
func (s *Server) Close() error {
	s.end(errShutdown)
	err := s.listener.Close()
	s.serving.Wait()
	s.catalog.Rest()
	return err
}

func (s *Server) serve(socket *api.Conn) {
	// As in net/http, a bug ends one connection and not the node.
	defer func() {
		if bug := recover(); bug != nil {
			s.log.Error("a PostgreSQL connection met a bug", "panic", bug, "stack", string(debug.Stack()))
		}
	}()
	c := &conn{server: s, statements: map[string]*statement{}, portals: map[string]*portal{}}
	c.life, c.end = context.WithCancelCause(s.life)
	defer c.end(nil)
	c.wire = newWire(c.life, socket, s.timeouts.stall)
	defer c.wire.close()
	err := c.login(socket)
	if err == nil {
		defer context.AfterFunc(c.session.Context(), func() { c.end(api.ErrToken) })()
		s.enter(c)
		defer s.leave(c)
		err = c.serve()
	}
	if c.life.Err() != nil {
		err = context.Cause(c.life)
	}
	c.wire.farewell(err)
}

// enter gives a connection the key with which its queries can be cancelled.
func (s *Server) enter(c *conn) {
	_, _ = rand.Read(c.key.SecretKey) // it never fails
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.key.ProcessID == 0 || s.conns[c.key.ProcessID] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		c.key.ProcessID = s.lastID
	}
	s.conns[c.key.ProcessID] = c
}

func (s *Server) leave(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.key.ProcessID)
}

// cancel ends the running query of the connection that has the key, if any has.
func (s *Server) cancel(req *pgproto3.CancelRequest) {
	s.mu.Lock()
	c := s.conns[req.ProcessID]
	s.mu.Unlock()
	if c != nil && subtle.ConstantTimeCompare(c.key.SecretKey, req.SecretKey) == 1 {
		if stop := c.running.Load(); stop != nil {
			(*stop)(errCancelled)
		}
	}
}
