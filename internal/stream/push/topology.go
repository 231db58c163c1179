package push

import (
	"sync"
	"time"

	"github.com/edged/edged/discovery"
)

// topology is what a hub needs of a discovery.Snapshot.
type topology interface {
	Node(name string) (discovery.Node, bool)
	Link(from, to string) discovery.Link
}

// topologyAge is how long a snapshot serves, since thousands of subscriptions may each want one at once.
const topologyAge = time.Second

func recentTopology(snapshot func() discovery.Snapshot) func() topology {
	var mu sync.Mutex
	var last topology
	var taken time.Time
	return func() topology {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(taken) > topologyAge {
			last, taken = snapshot(), time.Now()
		}
		return last
	}
}
