package pgwire

import (
	"log/slog"
	"time"

	"github.com/edged/edged/internal/api"
)

func ServeWithPatience(l *api.Listener, gate *api.Gate, login, idle, stall time.Duration) *Server {
	return serve(l, gate, "UTC", slog.Default(), patience{login, idle, stall})
}
