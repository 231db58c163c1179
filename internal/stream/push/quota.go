package push

import (
	"sync"

	"github.com/edged/edged/internal/base/fault"
)

// usage is what members have open at a source. Its bytes are those of their distinct feeds.
type usage struct{ sessions, taps, bytes int }

// The limits for each member, the node itself among them, and for all together.
var (
	memberLimit = usage{sessions: 128, taps: 32_768, bytes: 64 << 20}
	nodeLimit   = usage{sessions: 4096, taps: 131_072, bytes: 256 << 20}
)

func (u usage) plus(o usage, sign int) usage {
	return usage{u.sessions + sign*o.sessions, u.taps + sign*o.taps, u.bytes + sign*o.bytes}
}

func (u usage) exceeds(limit usage) bool {
	return u.sessions > limit.sessions || u.taps > limit.taps || u.bytes > limit.bytes
}

// quota holds members to the limits.
type quota struct {
	mu      sync.Mutex
	all     usage
	members map[string]usage
}

func (q *quota) acquire(node, member string, u usage) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	own, all := q.members[member].plus(u, 1), q.all.plus(u, 1)
	switch {
	case own.exceeds(memberLimit):
		return overLimit(node, member, memberLimit)
	case all.exceeds(nodeLimit):
		return overLimit(node, "all members", nodeLimit)
	case q.members == nil:
		q.members = map[string]usage{}
	}
	q.members[member], q.all = own, all
	return nil
}

func overLimit(node, whom string, limit usage) error {
	return fault.New(fault.Failed, "node %s serves %s at most %d readers of its streams, with %d MiB of plans, under %d tokens",
		node, whom, limit.taps, limit.bytes>>20, limit.sessions).Fix("Drop some of the queries that read them.")
}

func (q *quota) release(member string, u usage) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.members[member], q.all = q.members[member].plus(u, -1), q.all.plus(u, -1)
	if q.members[member] == (usage{}) {
		delete(q.members, member)
	}
}
