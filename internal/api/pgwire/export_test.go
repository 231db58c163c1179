package pgwire

import (
	"log/slog"
	"time"

	"github.com/edged/edged/internal/api"
)

func ServeWithTimeouts(l *api.Listener, auth *api.Authenticator, login, idle, stall time.Duration) *Server {
	return serve(l, auth, "UTC", slog.Default(), timeouts{login, idle, stall})
}
