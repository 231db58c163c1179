// Package quiet thins out the lines that a log repeats. A daemon's log goes to the
// SD card, and a peer on bad Wi-Fi can come and go all day.
package quiet

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	// A line is logged burst times, and then once in each period until it stays away for one.
	burst  = 5
	period = time.Hour
	// maxLines is how many different lines are remembered.
	maxLines = 4096
)

// Log returns a logger that passes to log all but what repeats.
func Log(log *slog.Logger) *slog.Logger {
	return slog.New(handler{Handler: log.Handler(), repeats: &repeats{lines: map[string]history{}}})
}

type handler struct {
	slog.Handler
	repeats *repeats
	// prefix is the attributes and groups that its lines begin with.
	prefix string
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.repeats, h.prefix + fmt.Sprint(attrs)}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.repeats, h.prefix + name}
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	line := h.prefix + r.Message
	r.Attrs(func(a slog.Attr) bool {
		line += " " + a.String()
		return true
	})
	notes, pass := h.repeats.note(line, r.Time)
	if !pass {
		return nil
	}
	r = r.Clone()
	r.AddAttrs(notes...)
	return h.Handler.Handle(ctx, r)
}

type repeats struct {
	mu    sync.Mutex
	lines map[string]history
}

type history struct {
	count, leftOut int
	seen, logged   time.Time
}

// note reports whether to log a line, and what to say of its repeats.
func (m *repeats) note(line string, now time.Time) (notes []slog.Attr, pass bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.lines[line]
	if len(m.lines) >= maxLines {
		clear(m.lines)
	}
	defer func() { m.lines[line] = h }()
	if now.Sub(h.seen) >= period {
		h.count = 0
	}
	h.count = min(h.count, burst) + 1
	h.seen = now
	if h.count > burst && now.Sub(h.logged) < period {
		h.leftOut++
		return nil, false
	}
	if h.leftOut > 0 {
		notes = append(notes, slog.Int("left_out", h.leftOut))
	}
	if h.count >= burst {
		notes = append(notes, slog.String("repeats", "logged hourly"))
	}
	h.leftOut, h.logged = 0, now
	return notes, true
}
