package ingest

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
)

// incidents counts and logs what has gone wrong with a stream's events since it started.
type incidents struct {
	logger *slog.Logger

	mu       sync.Mutex
	rejected int64
	// cause and when are of the latest rejected event, and logged is when one was last logged.
	cause        string
	when, logged time.Time
	// clashed is when its session at the broker last proved not to be its alone.
	clashed time.Time
	// unreadable is why a read of the log last failed.
	unreadable *fault.Error
}

func (i *incidents) reject(flaw error, topic string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.rejected++
	i.cause, i.when = flaw.Error(), time.Now()
	if topic != "" {
		i.cause = fmt.Sprintf("%v (topic %.100q)", flaw, topic)
	}
	// The full cause quotes labelled data, and others may read the log.
	if i.when.Sub(i.logged) >= time.Minute {
		i.logged = i.when
		i.logger.Warn("skipped a bad event", "why", event.Redacted(flaw), "so_far", i.rejected)
	}
}

const clashRemedy = "Give each client a user name of its own, or turn off the broker's use_username_as_clientid. " +
	"If the topic has changed, clear the old session at the broker."

// clash quotes no topic, which may be of a stream with a higher label.
func (i *incidents) clash() {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.clashed.IsZero() {
		i.logger.Warn("shares its session at the broker", "remedy", clashRemedy)
	}
	i.clashed = time.Now()
}

func (i *incidents) readFailed(e *fault.Error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.unreadable == nil || *i.unreadable != *e {
		i.unreadable = e
		i.logger.Error("cannot read events", "why", e.Cause, "remedy", e.Remedy)
	}
}

// Problems says what is wrong with each stream. It quotes events, so it is only for the owner.
func (ss *Streams) Problems() (problems []string) {
	for _, s := range ss.all() {
		for _, problem := range s.incidents.describe(s.broken, s.queue.health()) {
			problems = append(problems, fmt.Sprintf("stream %s %s", s.name, problem))
		}
	}
	return problems
}

// describe returns a predicate for each incident, and for what is wrong with the log and the queue.
func (i *incidents) describe(broken error, h health) (problems []string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	add := func(what string, e *fault.Error) {
		if e != nil {
			problems = append(problems, strings.TrimSpace(fmt.Sprintf("%s: %s. %s", what, e.Cause, e.Remedy)))
		}
	}
	if broken != nil {
		add("is unavailable", fault.From(broken))
	}
	if h.writeErr != nil {
		add("cannot store events", fault.From(h.writeErr))
	}
	add("could not be read", i.unreadable)
	add("is not subscribed", h.brokerErr)
	if !i.clashed.IsZero() {
		problems = append(problems, fmt.Sprintf("shares its session at the broker with another client or topic, as seen %s ago. It stores only its own topic, and may miss messages. %s",
			formatMicros(time.Since(i.clashed).Microseconds()), clashRemedy))
	}
	if i.rejected > 0 {
		problems = append(problems, fmt.Sprintf("has rejected %s, the latest %s ago because %s. Mend what its sender publishes, or the stream's schema.",
			CountEvents(i.rejected), formatMicros(time.Since(i.when).Microseconds()), i.cause))
	}
	if h.early > 0 {
		problems = append(problems, fmt.Sprintf("has had %s early, the latest %s ahead of this node's clock. Check both clocks, and the stream's zone and time_unit.",
			CountEvents(h.early), formatMicros(h.ahead)))
	}
	return problems
}

// CountEvents words a count of them.
func CountEvents(count int64) string {
	if count == 1 {
		return "1 event"
	}
	return fmt.Sprintf("%d events", count)
}

// formatMicros words a time that may be more than a Duration holds.
func formatMicros(micros int64) string {
	if days := micros / (24 * time.Hour).Microseconds(); days >= 2 {
		return fmt.Sprintf("%d days", days)
	}
	return (time.Duration(micros) * time.Microsecond).Round(time.Second).String()
}
