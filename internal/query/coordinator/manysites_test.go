//go:build cgo

package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/inventory"
)

// multiplied is a cluster in which one node stands for many, each with the same tables.
type multiplied struct {
	coordinator.Cluster
	model string
	count int
}

func (m multiplied) Snapshot() discovery.Snapshot {
	snap := m.Cluster.Snapshot()
	n, _ := snap.Node(m.model)
	for i := range m.count - 1 {
		n.Member.Name = fmt.Sprintf("twin%02d", i)
		snap.Nodes = append(snap.Nodes, n)
	}
	return snap
}

func TestATableOnMoreNodesThanAPlanHoldsIsAnsweredOrNamesTheLimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("entry", "owner")...)
	c.node("owner").csv("sharded", "v\n1\n")
	c.node("owner").csv("copied", "v\n1\n", "replica = 'r'")
	c.settle()
	entry := c.node("entry")
	planner := coordinator.New(coordinator.Config{
		Mesh: entry.mesh, Cluster: multiplied{entry.discovery, "owner", 65}, Engine: entry.engine, Inventory: inventory.New(entry.mesh, entry.discovery, nil),
	})
	explain := func(sql string) error {
		_, err := planner.TryPlan(t.Context(), &coordinator.Trial{Request: query.Request{SQL: sql, Without: []string{"links"}}})
		return err
	}
	wantFault(t, explain("SELECT sum(v) FROM sharded"), fault.Invalid, "more than 64 nodes", "_node IN")
	must(t, explain("SELECT sum(v) FROM copied"))
	must(t, explain("SELECT sum(v) FROM sharded JOIN copied USING (v) WHERE sharded._node > 'twin00'"))
}
