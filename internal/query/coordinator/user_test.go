//go:build cgo

package coordinator_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/relay"
	"github.com/edged/edged/internal/query/client"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/privacy"
)

// clusterWithUser returns a cluster of the nodes, and a client for a user that enters at the first.
func clusterWithUser(t *testing.T, user privacy.Member, nodes ...privacy.Member) (*cluster, asker) {
	authority, c := meshtest.NewCluster(), &cluster{t: t}
	for _, m := range authority.Meshes(t, nodes...) {
		c.nodes = append(c.nodes, startNode(t, m, t.TempDir()))
	}
	for _, n := range c.nodes {
		must(t, n.discovery.Settle(t.Context()))
	}
	m := meshtest.Start(t, mesh.Config{Identity: authority.User(t, user)})
	meshtest.Connect(t, m, c.nodes[0].mesh)
	peers, err := discovery.StartClient(discovery.Config{Mesh: m, Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { peers.Close() })
	peers.AwaitAny(t.Context(), func(n discovery.Node) bool { return n.Member.Name == nodes[0].Name })
	return c, asker{client.NewForUser(m, peers, nodes[0].Name, t.TempDir()), t}
}

func TestALowEntryNodeIsSentNothingButTheQuestion(t *testing.T) {
	t.Parallel()
	c, ana := clusterWithUser(t, cleared("ana")[0], slices.Concat(plain("kiosk"), cleared("north", "south"))...)
	c.node("north").csv("t", "v\nsecret-n\n")
	c.node("south").csv("t", "v\nsecret-s\n")
	c.settle()
	kiosk := c.node("kiosk")
	var questions, others atomic.Int32
	kiosk.mesh.Unhandle(protocol.Coordinate)
	kiosk.mesh.Handle(protocol.Coordinate, func(s *mesh.Stream) { questions.Add(1); kiosk.ServeQuestion(s) })
	for _, name := range []string{protocol.Run, protocol.Piece, relay.ForwardProtocol, relay.TunnelProtocol} {
		kiosk.mesh.Unhandle(name)
		kiosk.mesh.Handle(name, func(*mesh.Stream) { others.Add(1) })
	}
	ana.gives("FROM t ORDER BY v", "secret-n|secret-s")
	ana.fails("SELECT v::INT FROM t", fault.Failed, "secret-")
	ana.explain("FROM t", true)
	if questions.Load() != 3 || others.Load() != 0 || kiosk.logged() != nil {
		t.Errorf("the kiosk got %d questions and %d other streams, and logged %q", questions.Load(), others.Load(), kiosk.logged())
	}
	for _, owner := range c.nodes[1:] {
		if got := owner.logged(); len(got) == 0 || slices.ContainsFunc(got, func(s string) bool { return !strings.HasSuffix(s, " for ana") }) {
			t.Errorf("%s logged %q", owner.name(), got)
		}
	}
}

func TestRefusalsSuitAUser(t *testing.T) {
	t.Parallel()
	c, ana := clusterWithUser(t, cleared("ana")[0], slices.Concat(plain("kiosk"), cleared("north", "south"), []privacy.Member{{Name: "vault", Level: 3}})...)
	c.node("north").csv("a", "v\n1\n", "allow = ['ana']")
	c.node("south").csv("b", "v\n1\n", "allow = ['ana']")
	c.node("vault").csv("high", "v\n1\n", "level = 2")
	c.settle()
	ana.fails("FROM a, b", fault.Refused, "no node that runs SQL may see all", `To permit it, have south add "north" to allow under [tables.b].`)
	ana.fails("FROM high", fault.Refused, "ana has level 1, below 2", "To permit it, have a holder of the cluster key run `edged member set ana --level 2`; or have vault")
}

func TestASiteLearnsOfItsRequesterFromTheOrder(t *testing.T) {
	t.Parallel()
	authority, c := meshtest.NewCluster(), &cluster{t: t}
	for _, m := range authority.Meshes(t, cleared("hub", "owner")...) {
		c.nodes = append(c.nodes, startNode(t, m, t.TempDir()))
	}
	c.node("owner").csv("t", "v\n1\n")
	c.settle()
	for _, n := range c.nodes {
		n.mesh.Unhandle("/edged/roster/1")
	}
	ana, hub := meshtest.Start(t, mesh.Config{Identity: authority.User(t, cleared("ana")[0])}), c.node("hub")
	meshtest.Connect(t, ana, hub.mesh)
	asker{client.New(ana, func() discovery.Snapshot {
		self, _ := hub.discovery.Snapshot().Node("hub")
		return discovery.Snapshot{Self: "ana", Nodes: []discovery.Node{self}}
	}, t.TempDir()), t}.gives("FROM t", "1")
}
