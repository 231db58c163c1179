package admission

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var lab = privacy.Member{Name: "lab", Level: 2, Tags: []string{"clinic"}}

func newFolder(t *testing.T) state.Folder { return state.Folder(t.TempDir()) }

func run(t *testing.T, folder state.Folder) *Authority {
	t.Helper()
	id, err := folder.IdentityFile().Load()
	if err != nil {
		t.Fatal(err)
	}
	v, err := NewAuthority(folder, meshtest.Start(t, mesh.Config{Identity: id, Folder: folder}), nil)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func found(t *testing.T) *Authority {
	t.Helper()
	folder := newFolder(t)
	if _, err := Init(folder, privacy.Member{Name: "first"}); err != nil {
		t.Fatal(err)
	}
	return run(t, folder)
}

func invite(t *testing.T, v *Authority, ttl time.Duration) string {
	t.Helper()
	token, err := v.Invite(pki.Terms{Member: lab}, ttl)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func edit(t *testing.T, text string, change func(*pki.Token)) string {
	t.Helper()
	token, err := pki.ParseToken(text)
	if err != nil {
		t.Fatal(err)
	}
	change(&token)
	return token.Encode()
}

func wantFault(t *testing.T, err error, kind fault.Kind, text string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", text)
	}
	if f := fault.From(err); f.Kind != kind || !strings.Contains(f.Cause, text) || f.Remedy == "" {
		t.Errorf("got kind %d, %q; want kind %d, %q and a remedy", f.Kind, err, kind, text)
	}
}

func mustNotJoin(t *testing.T, token string, kind fault.Kind, text string) {
	t.Helper()
	folder := newFolder(t)
	_, err := Join(t.Context(), folder, token)
	wantFault(t, err, kind, text)
	if folder.IdentityFile().Exists() {
		t.Error("a failed join left an identity")
	}
}

func TestJoin(t *testing.T) {
	first, folder := found(t), newFolder(t)
	token := invite(t, first, 0)
	id, err := Join(t.Context(), folder, token)
	if err != nil || !reflect.DeepEqual(id.Certificate.Member(), lab) {
		t.Fatalf("got %v, %v", id.Certificate.Member(), err)
	}
	peers, err := folder.PeersFile().Load()
	if want := []state.Peer{{Certificate: first.mesh.Certificate().Bytes(), Addrs: first.mesh.Addrs()}}; err != nil || !reflect.DeepEqual(peers, want) {
		t.Errorf("the saved peers are %v, %v", peers, err)
	}
	second := run(t, folder)
	meshtest.Connect(t, second.mesh, first.mesh)

	_, err = second.Invite(pki.Terms{Member: privacy.Member{Name: "third"}}, 0)
	wantFault(t, err, fault.Invalid, "does not hold the cluster key")
	_, err = first.Invite(pki.Terms{Member: lab}, 0)
	wantFault(t, err, fault.Invalid, "already has a member named lab")
	_, err = Join(t.Context(), folder, token)
	wantFault(t, err, fault.Invalid, "already holds a member")
	_, err = Init(first.folder, lab)
	wantFault(t, err, fault.Invalid, "already holds a member")

	first.mesh.Close()
	restarted := run(t, first.folder)
	mustNotJoin(t, edit(t, token, func(k *pki.Token) { k.Addrs = restarted.mesh.Addrs() }), fault.Invalid, "already used")
	if got, _ := restarted.mesh.Member("lab"); !reflect.DeepEqual(got, lab) {
		t.Errorf("after a restart lab is %v", got)
	}
}

func TestBadTokens(t *testing.T) {
	first, other := found(t), found(t)
	token := invite(t, first, 0)
	mustNotJoin(t, invite(t, first, time.Nanosecond), fault.Invalid, "expired")
	mustNotJoin(t, token[:len(token)-1], fault.Invalid, "mistyped")
	mustNotJoin(t, edit(t, token, func(k *pki.Token) { k.Secret[0]++ }), fault.Invalid, "does not know this token")
	mustNotJoin(t, edit(t, token, func(k *pki.Token) { k.Addrs = other.mesh.Addrs() }), fault.Unreachable, "another node answers")
	mustNotJoin(t, edit(t, token, func(k *pki.Token) { k.Cluster = other.key.Public() }), fault.Failed, "not of this cluster")
}

func TestAJoinThatWasCutOffIsRetriedFromTheSameFolderOnly(t *testing.T) {
	first, folder := found(t), newFolder(t)
	token := invite(t, first, 0)
	first.mesh.HandleJoin(func(g mesh.Joiner) {
		g.ReadWriter = deaf{g.ReadWriter}
		first.serveJoin(g)
	})
	_, err := Join(t.Context(), folder, token)
	wantFault(t, err, fault.Unreachable, "cut off")
	first.mesh.HandleJoin(first.serveJoin)
	mustNotJoin(t, token, fault.Invalid, "already used")
	if _, err := Join(t.Context(), folder, token); err != nil {
		t.Error(err)
	}
}

// deaf loses all that is written to it.
type deaf struct{ io.Reader }

func (deaf) Write(p []byte) (int, error) { return len(p), nil }

func TestOneTokenAdmitsOneOfManyAtOnce(t *testing.T) {
	token := invite(t, found(t), 0)
	const tries = 5
	errs := make(chan error)
	for range tries {
		folder := newFolder(t)
		go func() {
			_, err := Join(t.Context(), folder, token)
			errs <- err
		}()
	}
	admitted := 0
	for range tries {
		if err := <-errs; err == nil {
			admitted++
		} else {
			wantFault(t, err, fault.Invalid, "already used")
		}
	}
	if admitted != 1 {
		t.Errorf("%d were admitted", admitted)
	}
}

func TestNoCertificateLeavesUnlessTheTokenIsRecordedAsSpent(t *testing.T) {
	first := found(t)
	token := invite(t, first, 0)
	ledger := filepath.Join(string(first.folder), "state", "ledger")
	if err := errors.Join(os.Remove(ledger), os.Mkdir(ledger, 0o700)); err != nil {
		t.Fatal(err)
	}
	mustNotJoin(t, token, fault.Failed, "cannot write to its disk")
	if err := os.Remove(ledger); err != nil {
		t.Fatal(err)
	}
	if _, err := Join(t.Context(), newFolder(t), token); err != nil {
		t.Error(err)
	}
}
