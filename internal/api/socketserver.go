package api

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
)

const (
	maxHeaderBytes = 16 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = time.Minute
)

// ErrStarting is the answer of a daemon that is not yet ready.
var ErrStarting = fault.New(fault.Unreachable, "the daemon is still starting").Fix("Try again in a moment; `edged status` exits 0 once it is ready.")

// Server answers on a folder's control socket.
type Server struct {
	dir  string
	http *http.Server
	// span holds each request, so Close can wait for them.
	span *life.Span
	// routes is nil until the daemon is ready.
	routes atomic.Pointer[http.Handler]
}

// Listen opens the control socket in dir. It replaces any that a killed daemon
// left, so the caller must hold the folder's lock. Until [Server.Ready], every
// request is told that the daemon is starting.
func Listen(dir string, log *slog.Logger) (*Server, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	l, err := listenSocket(dir)
	if disk.Failed(err) {
		return nil, disk.CannotWrite("the control socket in "+dir, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket in %s: %w", dir, err)
	}
	s := &Server{dir: dir, span: life.New()}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	s.span.Go(func() {
		if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the control socket stopped answering", "error", err)
		}
	})
	return s, nil
}

// Ready hands all further requests to service. If that is also a [Clearance], they
// last only as long as the node's rights.
func (s *Server) Ready(service Service) {
	handler := routes(service)
	if c, ok := service.(Clearance); ok {
		handler = guard(c, handler)
	}
	s.routes.Store(&handler)
}

// Close cancels the requests in progress and removes the socket. Once it
// returns, no call to the service is running and none will start.
func (s *Server) Close() error {
	err := s.http.Close()
	s.span.End(fault.New(fault.Unreachable, "the daemon is stopping"))
	return errors.Join(err, removeSocket(s.dir))
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	ctx, done, err := s.span.Begin(r.Context())
	if err != nil {
		writeError(w, err)
		return
	}
	defer done()
	routes := s.routes.Load()
	if routes == nil {
		writeError(w, ErrStarting)
		return
	}
	(*routes).ServeHTTP(w, r.WithContext(ctx))
}
