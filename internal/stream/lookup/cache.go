package lookup

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// Table returns a table's rows as they were about a second ago, or longer if it is dear to check.
// It waits for the first load. After that, if their sites are slow or out of reach, it gives the
// rows that it has with a warning. They are the same Held for as long as they do not change.
func (s *Service) Table(ctx context.Context, t plan.Table, o Options) (*operator.Held, Meta, error) {
	return s.tables.find(t, o).get(ctx)
}

// PlanTable explains how a table is loaded.
func (s *Service) PlanTable(ctx context.Context, t plan.Table, o Options) (*query.Explanation, error) {
	return s.cluster.Coordinator.Plan(ctx, o.statement(t.SQL))
}

// timing is when tables are checked and dropped.
type timing struct {
	// Rows are fresh for costFactor times what their last check took, within these bounds.
	fresh, mostFresh time.Duration
	// retry is the most time after a failure before the next try.
	retry time.Duration
	// A reader of rows that are overdue waits for each statement of their check until it has taken
	// patience, or localPatience if no link is involved.
	patience, localPatience time.Duration
	// Rows that no check has confirmed for stale come with a warning, and a site's slowness is forgotten after it.
	stale time.Duration
	// life is how long rows outlast their last use.
	life time.Duration
}

const costFactor = 10

var defaultTiming = timing{
	fresh: time.Second, mostFresh: time.Minute, retry: 5 * time.Second,
	patience: 200 * time.Millisecond, localPatience: 2 * time.Second, stale: 10 * time.Second, life: 10 * time.Minute,
}

type tableKey struct {
	sql, types, zone string
	bearer           exchange.Bearer
	allowPartial     bool
}

// cache holds the tables that are in use.
type cache struct {
	cluster cluster
	timing
	checks *life.Span

	// mu guards the state of each table too.
	mu    sync.Mutex
	byKey map[tableKey]*table
	// size is that of all their rows.
	size int64
}

func newCache(c cluster) *cache {
	return &cache{cluster: c, timing: defaultTiming, checks: life.New(), byKey: map[tableKey]*table{}}
}

func (c *cache) find(t plan.Table, o Options) *table {
	var types strings.Builder
	for _, typ := range t.Types {
		types.WriteString(typ.Name)
		types.WriteByte(';')
	}
	key := tableKey{t.SQL, types.String(), o.Zone, o.Bearer, o.AllowPartial}
	c.mu.Lock()
	defer c.mu.Unlock()
	found := c.byKey[key]
	if found == nil {
		found = &table{cache: c, Table: t, options: Options{Bearer: o.Bearer, AllowPartial: o.AllowPartial, Zone: o.Zone}}
		found.expiry = time.AfterFunc(c.life, func() { c.expire(key, found) })
		c.byKey[key] = found
	}
	found.used = time.Now()
	return found
}

func (c *cache) expire(key tableKey, t *table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch left := c.life - time.Since(t.used); {
	case c.checks.Err() != nil:
	case t.check != nil:
		t.expiry.Reset(c.life)
	case left > 0:
		t.expiry.Reset(left)
	default:
		c.size -= t.size()
		delete(c.byKey, key)
	}
}

// admit returns an error unless there is room for one snapshot in the place of so many bytes.
func (c *cache) admit(s *snapshot, replaced int64) error {
	most := int64(c.cluster.Memory / tablesShare)
	if c.size-replaced+s.size <= most {
		return nil
	}
	return fault.New(fault.Failed, "with %s, the tables that continuous queries join take over %d MiB, half of memory_limit", nameOf(s.meta.Provenance.Tables), most>>20).
		Fix("Drop some of those queries, or raise memory_limit on node %s.", c.cluster.Node)
}

func (c *cache) close() {
	c.checks.End(query.Stopping(c.cluster.Node))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.byKey {
		t.expiry.Stop()
	}
}
