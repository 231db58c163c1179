package ingest

import (
	"fmt"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

// counts is what has gone wrong with a stream's events since it started.
type counts struct {
	// cause and when are of the latest rejected event, and logged is when one was last logged.
	rejected     int64
	cause        string
	when, logged time.Time
	// ahead is how far the latest early event was ahead of the clock, in microseconds.
	early, ahead int64
	// clashed is when its session at the broker last proved not to be its alone.
	clashed time.Time
	// unreadable is why a read of the log last failed.
	unreadable *fault.Error
}

// Problems says what is wrong with each stream. It quotes events, so it is only for the owner.
func (ss *Streams) Problems() (problems []string) {
	for _, s := range ss.all() {
		for _, problem := range s.problems() {
			problems = append(problems, fmt.Sprintf("stream %s %s", s.name, problem))
		}
	}
	return problems
}

func (s *Stream) problems() (problems []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add := func(what string, e *fault.Error) {
		if e != nil {
			problems = append(problems, strings.TrimSpace(fmt.Sprintf("%s: %s. %s", what, e.Cause, e.Remedy)))
		}
	}
	if s.broken != nil {
		add("is unavailable", fault.From(s.broken))
	}
	if s.failure != nil {
		add("cannot store events", fault.From(s.failure))
	}
	add("could not be read", s.counts.unreadable)
	add("is not subscribed", s.brokerProblem)
	if clashed := s.counts.clashed; !clashed.IsZero() {
		problems = append(problems, fmt.Sprintf("shares its session at the broker with another client or topic, as seen %s ago. It stores only its own topic, and may miss messages. %s",
			span(time.Since(clashed).Microseconds()), clashRemedy))
	}
	if c := s.counts; c.rejected > 0 {
		problems = append(problems, fmt.Sprintf("has rejected %s, the latest %s ago because %s. Mend what its sender publishes, or the stream's schema.",
			Events(c.rejected), span(time.Since(c.when).Microseconds()), c.cause))
	}
	if c := s.counts; c.early > 0 {
		problems = append(problems, fmt.Sprintf("has had %s early, the latest %s ahead of this node's clock. Check both clocks, and the stream's zone and time_unit.",
			Events(c.early), span(c.ahead)))
	}
	return problems
}

// Events words a count of them.
func Events(count int64) string {
	if count == 1 {
		return "1 event"
	}
	return fmt.Sprintf("%d events", count)
}

// span words microseconds, which may be more than a Duration holds.
func span(micros int64) string {
	if days := micros / (24 * time.Hour).Microseconds(); days >= 2 {
		return fmt.Sprintf("%d days", days)
	}
	return (time.Duration(micros) * time.Microsecond).Round(time.Second).String()
}
