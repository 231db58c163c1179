package discovery

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

func TestARevocationSpreadsByItself(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b, c := a.invite("b").run(), a.invite("c").run()
	b.awaitOffer("c", "c")
	old := c.adverts.get("c").signed
	if err := a.authority.Revoke("c"); err != nil {
		t.Fatal(err)
	}
	meshtest.Eventually(t, "b has forgotten c", func() bool { return b.poller.worker("c") == nil })
	if err := b.adverts.accept(old); err != nil {
		t.Error(err)
	}
	if saved, _ := b.folder.Adverts().Names(); slices.Contains(saved, "c") || len(b.Snapshot().Nodes) != 2 || b.adverts.get("c").Seq != 0 {
		t.Errorf("b has saved %v, and sees %+v", saved, b.Snapshot().Nodes)
	}
}

func TestSpreadNamesTheNodesThatLackTheChange(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b := a.invite("b").run()
	a.invite("absent")
	a.awaitAlive("b", true)
	unreached, err := a.Spread(t.Context(), func() error {
		_, err := a.authority.Set("b", pki.Change{Level: new(privacy.Level(2))})
		return err
	})
	if err != nil || !slices.Contains(unreached, "absent") || !slices.Contains(unreached, "b") && b.mesh.Self().Level != 2 {
		t.Errorf("got %v, %v, and b is %v", unreached, err, b.mesh.Self())
	}
	failure := errors.New("no")
	if _, err := a.Spread(t.Context(), func() error { return failure }); !errors.Is(err, failure) {
		t.Errorf("a failed change gave %v", err)
	}
}

func TestAUserIsAMemberButNoNode(t *testing.T) {
	t.Parallel()
	cluster := meshtest.NewCluster()
	d := startOn(t, cluster.Meshes(t, privacy.Member{Name: "hub"})[0])
	user := meshtest.Start(t, mesh.Config{Identity: cluster.User(t, privacy.Member{Name: "ana"})})
	meshtest.Connect(t, user, d.mesh)
	if s := d.Snapshot(); len(s.Nodes) != 1 || len(s.Members()) != 2 || !s.Members()[0].User() {
		t.Errorf("it sees %+v", s)
	}
	body, err := wire.Marshal(advertBody{Seq: 1})
	if err != nil {
		t.Fatal(err)
	}
	if d.adverts.accept(state.Advert{Certificate: user.Certificate().Bytes(), Body: body, Signature: user.Sign(advertPurpose, body)}) == nil {
		t.Error("a user's advert was accepted")
	}
}

func startOn(t testing.TB, m *mesh.Mesh) *Discovery {
	t.Helper()
	d, err := Start(Config{Mesh: m, Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d
}

// BenchmarkRevocationByGossip reports how long a revocation that one of 20 nodes
// knows takes to hold on all, without Spread.
func BenchmarkRevocationByGossip(b *testing.B) {
	cluster, members := meshtest.NewCluster(), make([]privacy.Member, 20)
	for i := range members {
		members[i].Name = fmt.Sprint("n", i)
	}
	meshes := cluster.Meshes(b, members...)
	var nodes []*Discovery
	for _, m := range meshes {
		nodes = append(nodes, startOn(b, m))
	}
	for _, d := range nodes {
		if err := d.Settle(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	var times []time.Duration
	for b.Loop() {
		name := fmt.Sprint("doomed", len(times))
		if err := meshes[0].Trust.Enter(cluster.User(b, privacy.Member{Name: name}).Certificate.Bytes()); err != nil {
			b.Fatal(err)
		}
		start := time.Now()
		cluster.Revoke(b, name, meshes[0])
		meshtest.Eventually(b, "all refuse it", func() bool {
			return !slices.ContainsFunc(meshes, func(m *mesh.Mesh) bool { return !m.Roster().Revoked(name) })
		})
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
}
