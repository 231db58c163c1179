package stream

import (
	"log/slog"
	"sync"
	"time"
)

const (
	// Within chorusSpan, a warning is logged for its first soloists queries, and only counted for the others.
	chorusSpan = 10 * time.Second
	soloists   = 3
	// maxWarnings is how many different ones are told apart in that time.
	maxWarnings = 32
)

// warning is one of a standing query's. why may be empty.
type warning struct{ text, why string }

var otherWarnings = warning{text: "standing queries have other warnings; `edged watch list` shows how each stands"}

// chorus logs the warnings of standing queries, of which thousands may have the same at one moment. It is safe for concurrent use.
type chorus struct {
	log *slog.Logger

	mu     sync.Mutex
	counts map[warning]int
	timer  *time.Timer
}

func (c *chorus) warn(query string, w warning) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts, c.timer = map[warning]int{}, time.AfterFunc(chorusSpan, c.flush)
	}
	if c.counts[w] == 0 && len(c.counts) >= maxWarnings {
		w = otherWarnings
	}
	c.counts[w]++
	if c.counts[w] <= soloists {
		c.write(w, "query", query)
	}
}

// flush logs how many queries each warning has not been logged for.
func (c *chorus) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w, count := range c.counts {
		if count > soloists {
			c.write(w, "more_queries", count-soloists)
		}
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	c.counts, c.timer = nil, nil
}

func (c *chorus) write(w warning, whose ...any) {
	if w.why != "" {
		whose = append(whose, "why", w.why)
	}
	c.log.Warn(w.text, whose...)
}
