package relay

import (
	"slices"
	"time"
)

const (
	// A search tries the next relay when one has failed or taken searchStagger, and maxTried in all.
	searchStagger = time.Second
	maxTried      = 8
	// reviewInterval is how often the choice of a relay is looked at, and a failed search repeated.
	reviewInterval = 2 * time.Second
)

// Candidates returns the nodes that can relay to a member, best first. current is the
// relay in use, if any. It must not wait, and is called with no lock held.
type Candidates func(to, current string) []string

// Search tries one relay after another. It is not safe for concurrent use.
type Search struct {
	dialer     *Dialer
	to         string
	candidates Candidates

	tried    []string
	attempts []*attempt
	last     time.Time // when the newest began
}

// Search returns a search for a tunnel to a member, which has tried nothing yet.
func (d *Dialer) Search(to string, candidates Candidates) *Search {
	return &Search{dialer: d, to: to, candidates: candidates}
}

// Advance tries another relay if that is due, and reports whether the search goes on. It
// never waits. A tunnel that it makes appears in the table.
func (s *Search) Advance() bool {
	s.attempts = slices.DeleteFunc(s.attempts, (*attempt).isDone)
	if len(s.attempts) > 0 && time.Since(s.last) < searchStagger {
		return true
	}
	relays := s.candidates(s.to, "")
	next := slices.IndexFunc(relays, func(via string) bool { return !slices.Contains(s.tried, via) })
	if next < 0 || len(s.tried) == maxTried {
		return len(s.attempts) > 0
	}
	s.tried, s.last = append(s.tried, relays[next]), time.Now()
	if a, err := s.dialer.start(Path{To: s.to, Via: relays[next]}); err == nil {
		s.attempts = append(s.attempts, a)
	}
	return true
}

// Selector keeps a member that has no healthy direct connection on the best relay. Its
// owner calls one of its methods at each tick. They never wait, and are not safe for concurrent use.
type Selector struct {
	dialer     *Dialer
	to         string
	candidates Candidates

	search   *Search
	reviewed time.Time
}

// Selector returns a selector for a member, whose first review is due at once.
func (d *Dialer) Selector(to string, candidates Candidates) *Selector {
	return &Selector{dialer: d, to: to, candidates: candidates}
}

// FailOver is for a member whose route is silent. It searches for a relay, again and again.
func (s *Selector) FailOver() {
	if s.search == nil {
		if time.Since(s.reviewed) < reviewInterval {
			return
		}
		s.search = s.dialer.Search(s.to, s.candidates)
	}
	if !s.search.Advance() {
		s.search, s.reviewed = nil, time.Now()
	}
}

// Review is for a member that is reached through current. If a review is due, and a tunnel
// is up through the best relay, it returns that relay.
func (s *Selector) Review(current string) (best string, ok bool) {
	s.search = nil
	if time.Since(s.reviewed) < reviewInterval {
		return "", false
	}
	s.reviewed = time.Now()
	relays := s.candidates(s.to, current)
	if len(relays) == 0 || !s.dialer.Warm(Path{To: s.to, Via: relays[0]}) {
		return "", false
	}
	return relays[0], true
}
