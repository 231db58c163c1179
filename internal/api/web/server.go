// Package web is a node's HTTP listener: the routes of openapi.yaml, and the console.
//
// A token comes only in the Authorization header, and no cookie is ever set. So a
// page on another site has nothing that a browser would send for it.
//
// An answer is whole at the node before its first byte is sent, so a refusal or a missing
// shard always has its own status. No route starts a job, since a job names the node's own files.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/console"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
)

// Name is the listener's, in the config and the metrics.
const Name = "http"

const (
	maxHeaderBytes = 16 << 10
	headerTimeout  = 10 * time.Second
	// idleTimeout bounds the time between requests, and that in which a body or a reply makes no progress.
	idleTimeout = time.Minute
)

// Server answers on one listener.
type Server struct {
	auth    *api.Authenticator
	mux     *http.ServeMux
	http    *http.Server
	timeout time.Duration
	// span holds every request, and cancels it. net/http misses a closed connection on which the next request has begun.
	span *life.Span
}

type connKey struct{}

func connOf(r *http.Request) *api.Conn { return r.Context().Value(connKey{}).(*api.Conn) }

// Serve answers on l until Close.
func Serve(l *api.Listener, auth *api.Authenticator, log *slog.Logger) *Server {
	return serve(l, auth, log, idleTimeout)
}

func serve(l *api.Listener, auth *api.Authenticator, log *slog.Logger, timeout time.Duration) *Server {
	s := &Server{auth: auth, mux: http.NewServeMux(), timeout: timeout, span: life.New()}
	for _, route := range routes {
		s.mux.Handle(route.pattern, s.guarded(route))
	}
	s.mux.HandleFunc(healthPattern, s.health)
	for _, path := range []string{"GET /{$}", "GET /console/"} {
		s.mux.Handle(path, console.Handler())
	}
	s.mux.Handle("/", s.guarded(route{handle: s.serveUnknown}))
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.serve), MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: min(headerTimeout, timeout), IdleTimeout: timeout,
		// net/http logs clients' mistakes, which must not fill a board's journal.
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return s.span },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			if secure, ok := c.(*tls.Conn); ok {
				c = secure.NetConn()
			}
			return context.WithValue(ctx, connKey{}, c)
		},
	}
	// With no HTTP/2 on offer, the limit of connections is also that of requests.
	var clients net.Listener = l
	if l.TLS != nil {
		clients = tls.NewListener(l, l.TLS)
	}
	s.span.Go(func() {
		if err := s.http.Serve(clients); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP listener stopped answering", "error", err)
		}
	})
	return s
}

// Close cancels the requests in progress. Once it returns, none is running and none will start.
func (s *Server) Close() error {
	err := s.http.Close()
	s.span.End(nil)
	return err
}

var errCrossSite = fault.New(fault.Refused, "a page of another site may not use this node").Fix("Call it from a program, or open the node's own console.")

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	done, err := s.span.Hold()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer done()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	client := newClient(w, r, s.timeout)
	defer client.finish()
	switch {
	case connOf(r).Excess:
		w.Header().Set("Connection", "close")
		writeError(client, api.ErrTooManyConnections)
	case new(http.CrossOriginProtection).Check(r) != nil:
		writeError(client, errCrossSite)
	default:
		s.mux.ServeHTTP(client, r)
	}
}

// guarded lets only the bearer of a token reach a route, and turns its error into the reply.
func (s *Server) guarded(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{client: w.(*client), request: r}
		err := s.handle(c, route)
		switch {
		case err == nil:
		case c.begun:
			// The body then lacks its last chunk, which every client takes for an error.
			_ = c.Flush()
			panic(http.ErrAbortHandler)
		default:
			writeError(w, err)
		}
	}
}

func (s *Server) handle(c *call, route route) (err error) {
	c.session, err = s.auth.Authenticate(c.context(), bearerToken(c.request), connOf(c.request).From, Name)
	if err != nil {
		return err
	}
	if route.pattern != publishPattern {
		if err := c.session.MayRead(); err != nil {
			return err
		}
	}
	if err := c.checkOptions(route.options); err != nil {
		return err
	}
	defer context.AfterFunc(c.session.Context(), c.stopReading)()
	return route.handle(c)
}

func bearerToken(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

const healthPattern = "GET /healthz"

// health needs no token, and so says no more than yes or no.
func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	if !s.auth.Healthy() {
		http.Error(w, "unhealthy", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write([]byte("ok\n")) // the client has gone
}

func (s *Server) serveUnknown(c *call) error {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		other := *c.request
		other.Method = method
		if _, pattern := s.mux.Handler(&other); pattern != "/" {
			c.Header().Add("Allow", method)
		}
	}
	if allowed := c.Header().Values("Allow"); len(allowed) > 0 {
		return statusError{http.StatusMethodNotAllowed, fault.New(fault.Invalid, "this route does not take %.20s", c.request.Method).Fix("Use %s.", strings.Join(allowed, " or "))}
	}
	return statusError{http.StatusNotFound, fault.New(fault.Invalid, "there is no such route").Fix("GET /v1/openapi.yaml lists them.")}
}
