// Package pgwire is a node's listener for the PostgreSQL protocol.
//
// A connection has two goroutines. One reads messages ahead, and so sees the client
// leave while a query runs. The other answers them in order, and owns all the state.
// The simple and the extended protocol take one path: text to a statement, a statement and
// its parameters to a portal, and a portal to rows. A query runs only once its columns or
// rows are wanted, so a mistake shows at Describe or Execute, and not at Parse.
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
	"github.com/edged/edged/internal/base/life"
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
	// catalogBytes counts the answers of the catalog that wait for their clients.
	catalogBytes *semaphore.Weighted
	zone         string
	log          *slog.Logger
	timeouts     timeouts
	// span holds the connections, and its cause is what their clients are told.
	span *life.Span

	mu sync.Mutex
	// conns holds those that have logged in, by the number that a cancel request gives.
	conns  map[uint32]*conn
	lastID uint32
}

// Serve answers on l until Close. The time zone is that of a client which names none.
func Serve(l *api.Listener, auth *api.Authenticator, zone string, log *slog.Logger) *Server {
	return serve(l, auth, zone, log, timeouts{login: 10 * time.Second, idle: 8 * time.Hour, stall: 10 * time.Minute})
}

func serve(l *api.Listener, auth *api.Authenticator, zone string, log *slog.Logger, t timeouts) *Server {
	s := &Server{
		listener: l, auth: auth, catalog: pgcatalog.New(), catalogBytes: semaphore.NewWeighted(maxCatalogBytes),
		zone: zone, log: log, timeouts: t, span: life.New(), conns: map[uint32]*conn{},
	}
	s.span.Go(s.accept)
	return s
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Such a failure, as for want of descriptors, passes.
			s.log.Warn("the PostgreSQL listener cannot take a connection", "error", err)
			select {
			case <-s.span.Done():
			case <-time.After(time.Second):
			}
			continue
		}
		if started := s.span.Go(func() { s.serve(socket.(*api.Conn)) }); !started {
			socket.Close()
		}
	}
}

// Close cancels the queries in progress, and tells each client. Once it returns, none is running.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.span.End(errShutdown)
	s.catalog.Unload()
	return err
}

func (s *Server) serve(socket *api.Conn) {
	// As in net/http, a bug ends one connection and not the node.
	defer func() {
		if bug := recover(); bug != nil {
			s.log.Error("a PostgreSQL connection met a bug", "panic", bug, "stack", string(debug.Stack()))
		}
	}()
	c := &conn{server: s, statements: map[string]*statement{}, portals: portals{}}
	c.ctx, c.end = context.WithCancelCause(s.span)
	defer c.end(nil)
	c.wire = newWire(c.ctx, socket, s.timeouts.stall)
	defer c.wire.close()
	err := c.login(socket)
	if err == nil {
		defer context.AfterFunc(c.session.Context(), func() { c.end(api.ErrToken) })()
		s.register(c)
		defer s.unregister(c)
		err = c.serve()
	}
	if c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	c.wire.sendFatal(err)
}

// register gives a connection the key with which its queries can be cancelled.
func (s *Server) register(c *conn) {
	_, _ = rand.Read(c.key.SecretKey) // it never fails
	s.mu.Lock()
	defer s.mu.Unlock()
	for c.key.ProcessID == 0 || s.conns[c.key.ProcessID] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		c.key.ProcessID = s.lastID
	}
	s.conns[c.key.ProcessID] = c
}

func (s *Server) unregister(c *conn) {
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
