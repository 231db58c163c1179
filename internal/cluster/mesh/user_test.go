package mesh_test

import (
	"io"
	"os"
	"slices"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

func TestEachOfAUsersCommandsIsCalledBackItself(t *testing.T) {
	const askBack, number = "/test/back/1", "/test/number/1"
	cluster := meshtest.NewCluster()
	h, identity := cluster.Meshes(t, hub)[0], cluster.User(t, van)
	h.Handle(askBack, func(s *mesh.Stream) {
		if back, err := h.OpenBeside(t.Context(), s, number); err == nil {
			_, _ = io.Copy(s, back)
		}
	})
	commands := make([]*mesh.Mesh, mesh.MaxCommands)
	for i := range commands {
		commands[i] = meshtest.Start(t, mesh.Config{Identity: identity})
		commands[i].Handle(number, func(s *mesh.Stream) { _, _ = s.Write([]byte{byte(i)}) })
		meshtest.Connect(t, commands[i], h)
	}
	for i, m := range commands {
		if !m.Conns.Connected("hub") {
			t.Fatalf("command %d lost its connection", i)
		}
		s, err := m.Open(t.Context(), "hub", askBack)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(s); err != nil || !slices.Equal(got, []byte{byte(i)}) {
			t.Errorf("command %d was answered by %v, %v", i, got, err)
		}
	}
}

func TestAUsersLingeringConnectionsGiveWay(t *testing.T) {
	cluster := meshtest.NewCluster()
	h, identity := cluster.Meshes(t, hub)[0], cluster.User(t, van)
	serveLevel(h)
	busy := meshtest.Start(t, mesh.Config{Identity: identity})
	meshtest.Connect(t, busy, h)
	s := openLevel(t, busy, "", 2)
	for range 3 * mesh.MaxCommands {
		meshtest.Connect(t, meshtest.Start(t, mesh.Config{Identity: identity}), h)
	}
	if levelOn(s) != 2 {
		t.Error("the one in use was closed")
	}
}

func TestAUserNeitherListensNorRelays(t *testing.T) {
	cluster := meshtest.NewCluster()
	nodes, user := cluster.Meshes(t, hub, privacy.Member{Name: "lab"}), meshtest.Start(t, mesh.Config{Identity: cluster.User(t, van)})
	for _, n := range nodes {
		meshtest.Connect(t, user, n)
	}
	if addrs := user.ListenAddrs(); len(addrs) > 0 {
		t.Errorf("it listens at %v", addrs)
	}
	_, err := nodes[1].OpenVia(t.Context(), "hub", "van", levelProtocol)
	wantFault(t, err, fault.Unreachable, "van does not serve")
}

func TestOneOfAUsersCommandsUndoesNothingThatAnotherSaved(t *testing.T) {
	cluster, folder := meshtest.NewCluster(), state.Folder(t.TempDir())
	if err := os.Mkdir(folder.Path(), 0o700); err != nil {
		t.Fatal(err)
	}
	cfg := mesh.Config{Identity: cluster.User(t, van), Folder: folder}
	first, second := meshtest.Start(t, cfg), meshtest.Start(t, cfg)
	cluster.Set(t, privacy.Member{Name: "van", Level: 1}, first)
	first.Close()
	meshtest.Connect(t, second, cluster.Meshes(t, hub)[0])
	second.Close()
	saved, err := folder.IdentityFile().Load()
	if third := meshtest.Start(t, cfg); err != nil || saved.Certificate.Member().Level != 1 || third.Self().Level != 1 || !third.Trust.IsNode("hub") {
		t.Errorf("it saved %v, %v, and starts as %v with %v", saved.Certificate.Member(), err, third.Self(), third.Peers())
	}
}
