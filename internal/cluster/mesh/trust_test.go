package mesh_test

import (
	"context"
	"io"
	"os"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

const levelProtocol = "/test/level/1"

var (
	hub = privacy.Member{Name: "hub"}
	van = privacy.Member{Name: "van", Level: 2, Tags: []string{"north"}}
)

// serveLevel answers each byte with the level that the stream's peer had when it opened.
func serveLevel(m *mesh.Mesh) {
	m.Handle(levelProtocol, func(s *mesh.Stream) {
		for b := []byte{0}; ; {
			if _, err := io.ReadFull(s, b); err != nil {
				return
			}
			_, _ = s.Write([]byte{byte(s.Peer().Level)})
		}
	})
}

// levelOn returns -1 if the stream is broken.
func levelOn(s *mesh.Stream) int {
	b := []byte{0}
	_, _ = s.Write(b) // the read fails too
	if _, err := io.ReadFull(s, b); err != nil {
		return -1
	}
	return int(b[0])
}

func openLevel(t *testing.T, from *mesh.Mesh, via string, want int) (s *mesh.Stream) {
	t.Helper()
	meshtest.Eventually(t, "a stream opens", func() bool {
		var err error
		s, err = from.OpenVia(t.Context(), "hub", via, levelProtocol)
		return err == nil && levelOn(s) >= 0
	})
	if got := levelOn(s); got != want {
		t.Errorf("the hub sees level %d, want %d", got, want)
	}
	return s
}

func TestOnlyALossEndsAMembersStreams(t *testing.T) {
	for _, via := range []string{"", "relay"} {
		cluster := meshtest.NewCluster()
		meshes := cluster.Meshes(t, hub, van, privacy.Member{Name: "relay"})
		h, v := meshes[0], meshes[1]
		serveLevel(h)
		s, clearance := openLevel(t, v, via, 2), v.Clearance()

		cluster.Set(t, privacy.Member{Name: "van", Level: 4, Tags: van.Tags}, h, v)
		openLevel(t, v, via, 4)
		if levelOn(s) != 2 || clearance.Err() != nil || v.Self().Level != 4 {
			t.Errorf("via %q: a raise ended something, or was not adopted", via)
		}

		cluster.Set(t, privacy.Member{Name: "van", Level: 4}, h)
		meshtest.Eventually(t, "the stream ends with the tag", func() bool { return levelOn(s) < 0 })
		cluster.Set(t, privacy.Member{Name: "van", Level: 1}, h)
		openLevel(t, v, via, 1) // whose hello brings the news
		wantFault(t, context.Cause(clearance), fault.Refused, "lost a level or a tag")
		if v.Self().Level != 1 || v.Certificate().Peak() != 4 || v.Clearance().Err() != nil {
			t.Errorf("via %q: the van is %v", via, v.Self())
		}
	}
}

func awaitOusted(t *testing.T, m *mesh.Mesh, text string) {
	t.Helper()
	meshtest.Eventually(t, "it is told", func() bool { return m.Router.Connect(t.Context(), "hub") != nil && m.Ousted() != nil })
	wantFault(t, m.Router.Connect(t.Context(), "hub"), fault.Refused, text)
	wantFault(t, context.Cause(m.Clearance()), fault.Refused, text)
	if _, ok := m.Member("van"); ok {
		t.Error("it still takes itself for a member")
	}
}

func TestARevokedMemberIsToldAndTellsOthers(t *testing.T) {
	cluster := meshtest.NewCluster()
	meshes := cluster.Meshes(t, hub, van, privacy.Member{Name: "unaware"})
	h, v, unaware := meshes[0], meshes[1], meshes[2]
	cluster.Revoke(t, "van", h)
	_, err := h.Trust.Learn(v.Certificate().Bytes(), v.Addrs()...)
	if _, ok := h.Member("van"); ok || err == nil || len(h.Peers()) != 1 || h.Conns.Connected("van") {
		t.Errorf("the hub has %v, %v", h.Peers(), err)
	}
	_, err = h.Verify("van", "query", nil, v.Sign("query", nil))
	wantFault(t, err, fault.Refused, "van was revoked")
	awaitOusted(t, v, "van was revoked")
	meshtest.Eventually(t, "a caller hears it from the van", func() bool {
		return unaware.Router.Connect(t.Context(), "van") != nil && unaware.Roster().Revoked("van")
	})
}

func TestAReplacedKeyIsShutOut(t *testing.T) {
	cluster := meshtest.NewCluster()
	meshes := cluster.Meshes(t, hub, van)
	heir := meshtest.Start(t, mesh.Config{Identity: cluster.Identity(t, privacy.Member{Name: "van"})})
	meshtest.Connect(t, heir, meshes[0])
	awaitOusted(t, meshes[1], "was replaced")
	if got, _ := meshes[0].Member("van"); got.Level != 0 || !meshes[0].Conns.Connected("van") {
		t.Errorf("the van is %v", got)
	}
}

func TestAUserIsAdmittedButIsNoPeer(t *testing.T) {
	cluster := meshtest.NewCluster()
	h := cluster.Meshes(t, hub)[0]
	serveLevel(h)
	user := meshtest.Start(t, mesh.Config{Identity: cluster.User(t, van)})
	meshtest.Connect(t, user, h)
	openLevel(t, user, "", 2)
	if _, ok := h.Member("van"); !ok || h.Trust.IsNode("van") || len(h.Peers()) != 0 {
		t.Errorf("the hub's peers are %v", h.Peers())
	}
	user.Close()
	meshtest.Eventually(t, "the user has left", func() bool { return !h.Conns.Connected("van") })
	wantFault(t, h.Router.Connect(t.Context(), "van"), fault.Unreachable, "no address")
}

func TestTheRosterHoldsFromTheStart(t *testing.T) {
	cluster, folder := meshtest.NewCluster(), state.Folder(t.TempDir())
	cfg := mesh.Config{Identity: cluster.Identity(t, hub), Folder: folder, Listen: "127.0.0.1:0"}
	h := meshtest.Start(t, cfg)
	meshtest.Connect(t, cluster.Meshes(t, van)[0], h)
	cluster.Revoke(t, "van", h)
	cluster.Set(t, privacy.Member{Name: "hub", Level: 5}, h)
	h.Close()
	h = meshtest.Start(t, cfg)
	if !h.Roster().Revoked("van") || h.Self().Level != 5 {
		t.Errorf("after a restart it is %v", h.Self())
	}
	h.Close()
	if err := os.WriteFile(folder.Path("roster"), []byte("torn"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := mesh.New(cfg)
	wantFault(t, err, fault.Failed, "roster is damaged")
}
