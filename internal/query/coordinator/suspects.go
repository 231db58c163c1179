package coordinator

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// suspicionTime is about how long discovery takes to notice a silent death.
const suspicionTime = 10 * time.Second

// suspects holds the sites that were lately given up early, so that the next queries
// do not wait for them too. They still serve where no other copy does.
type suspects struct {
	mu    sync.Mutex
	since map[string]time.Time
}

func newSuspects() *suspects { return &suspects{since: map[string]time.Time{}} }

func (s *suspects) add(site string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.since[site] = time.Now()
}

func (s *suspects) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.since, func(_ string, since time.Time) bool { return time.Since(since) > suspicionTime })
	return slices.Collect(maps.Keys(s.since))
}
