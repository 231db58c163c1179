package api

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
)

const (
	maxHeaderBytes = 16 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = time.Minute
)

var errStarting = fault.New(fault.Unreachable, "the daemon is still starting").Fix("Try again in a moment; `edged status` exits 0 once it is ready.")

// IsStarting reports whether a client's error is the answer of a daemon that is not yet ready.
func IsStarting(err error) bool { return err != nil && *fault.From(err) == *errStarting }

// Server answers on a folder's control socket.
type Server struct {
	dir     string
	http    *http.Server
	stopped chan struct{}

	// mu is read-locked for the whole of each request, so Close can wait for them.
	mu     sync.RWMutex
	routes http.Handler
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
	} else if err != nil {
		return nil, fmt.Errorf("cannot open the control socket in %s: %w", dir, err)
	}
	s := &Server{dir: dir, stopped: make(chan struct{}), routes: refuse(errStarting)}
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the control socket stopped answering", "error", err)
		}
	}()
	return s, nil
}

// Ready hands all further requests to service. If that is also a [Clearance], they
// last only as long as the node's rights.
func (s *Server) Ready(service Service) {
	handler := routes(service)
	if c, ok := service.(Clearance); ok {
		handler = guard(c, handler)
	}
	s.setRoutes(handler)
}

// Close cancels the requests in progress and removes the socket. Once it
// returns, no call to the service is running and none will start.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.stopped
	s.setRoutes(refuse(fault.New(fault.Unreachable, "the daemon is stopping")))
	return errors.Join(err, removeSocket(s.dir))
}

func (s *Server) setRoutes(h http.Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.routes = h
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	s.routes.ServeHTTP(w, r)
}
