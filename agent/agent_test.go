package agent

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/privacy"
)

func TestMain(m *testing.M) {
	code := m.Run()
	// A memberlist probe under way at shutdown runs out its interval first.
	leak := goleak.Find()
	for deadline := time.Now().Add(20 * time.Second); leak != nil && time.Now().Before(deadline); {
		leak = goleak.Find()
	}
	if leak != nil {
		panic(leak)
	}
	os.Exit(code)
}

var silent = Options{Log: slog.New(slog.DiscardHandler)}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func configure(t *testing.T, dir, text string) string {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, config.FileName), []byte("listen = '127.0.0.1:0'\nmdns = false\n"+text), 0o600))
	return dir
}

func start(t *testing.T, dir string) *Node {
	t.Helper()
	n, err := Start(t.Context(), dir, silent)
	must(t, err)
	t.Cleanup(func() { must(t, n.Close()) })
	return n
}

func startFirst(t *testing.T) *Node {
	t.Helper()
	dir := configure(t, t.TempDir(), "")
	must(t, Init(dir, privacy.Member{Name: "first", Level: 1}))
	return start(t, dir)
}

// admit returns the folder of a new member, which is not running.
func admit(t *testing.T, first *Node, name, configText string) string {
	t.Helper()
	token, err := first.Invite(privacy.Member{Name: name}, 0)
	must(t, err)
	dir := configure(t, t.TempDir(), configText)
	member, err := Join(t.Context(), dir, token)
	if err != nil || member.Name != name {
		t.Fatalf("joined as %+v, %v", member, err)
	}
	return dir
}

func TestNodesShareAProcess(t *testing.T) {
	first := startFirst(t)
	start(t, admit(t, first, "b", "memory_limit = '64MB'"))
	c := start(t, admit(t, first, "c", ""))
	meshtest.Eventually(t, "c holds b's offer", func() bool {
		b, _ := c.data.discovery.Snapshot().Node("b")
		return b.Alive && b.Offer.Memory == 64e6 && b.Offer.CPUs > 0
	})
}

func TestOneNodeToAFolder(t *testing.T) {
	n := startFirst(t)
	_, err := Start(t.Context(), n.dir, silent)
	wantError(t, err, "another edged is using")

	var closing sync.WaitGroup
	for range 2 {
		closing.Go(func() { _ = n.Close() })
	}
	closing.Wait()
	_, err = n.Invite(privacy.Member{Name: "late"}, 0)
	wantError(t, err, "has stopped")
	wantError(t, n.Reload(), "has stopped")
	start(t, n.dir)
}

func addressOfMesh(n *Node) string { return meshAddress(n.mesh, n.settings.load().config) }

func TestOpenPortIsKeptWhereItCanBe(t *testing.T) {
	n := startFirst(t)
	address := addressOfMesh(n)
	must(t, n.Close())
	n = start(t, n.dir)
	if addressOfMesh(n) != address {
		t.Errorf("moved from %s to %s", address, addressOfMesh(n))
	}
	must(t, n.Close())

	squatter, err := net.ListenPacket("udp", address)
	must(t, err)
	defer squatter.Close()
	n = start(t, n.dir)
	if addressOfMesh(n) == address {
		t.Errorf("claims %s, which is taken", address)
	}
}

func TestAbandonedStartFreesTheFolder(t *testing.T) {
	first := startFirst(t)
	dir := admit(t, first, "b", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, dir, silent); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	start(t, dir)
}

func TestReloadIsAllOrNothing(t *testing.T) {
	n := startFirst(t)
	admit(t, n, "b", "")
	check := func(rate float64, refused bool, needsRestart ...string) {
		t.Helper()
		got, s := n.data.discovery.Snapshot().Link("first", "b").Rate, n.settings.load()
		if got != rate || (s.problem != "") != refused || !slices.Equal(s.needsRestart, needsRestart) {
			t.Errorf("the rate is %v, and the settings are %+v", got, s)
		}
	}

	configure(t, n.dir, "links.b.rate = '8Mbit'\nmemory_limit = '9MB'")
	for range 2 {
		must(t, n.Reload())
		check(1e6, false, "memory_limit")
	}

	configure(t, n.dir, "links.b.rate = '16Mbit'\ntables.t = {path = 't.csv', level = 2}")
	wantError(t, n.Reload(), "line 4: tables.t.level is 2, above")
	check(1e6, true, "memory_limit")

	configure(t, n.dir, "links.b.rate = '16Mbit'")
	must(t, n.Reload())
	check(2e6, false)
}
