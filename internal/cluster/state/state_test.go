package state

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

var somePeers = []Peer{{Certificate: []byte("certificate"), Addrs: []string{"192.0.2.7:7420"}}}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestStateIsKeptAndIsTheOwnersAlone(t *testing.T) {
	f := Folder(filepath.Join(t.TempDir(), "new", "node"))
	if _, err := f.IdentityFile().Load(); f.IdentityFile().Exists() || err == nil || !strings.Contains(err.Error(), "edged init") {
		t.Errorf("an empty folder gave %v", err)
	}
	cluster, key := pki.PrivateKey{1}, pki.PrivateKey{2}
	cert, err := pki.Issue(cluster, privacy.Member{Name: "a"}, key.Public(), 1)
	id, advert := pki.Identity{Key: key, Certificate: cert}, Advert{Body: []byte("body")}
	must(t, err, f.IdentityFile().Save(id), f.ClusterKeyFile().Save(cluster), f.PeersFile().Save(somePeers), f.Adverts().Save("a", advert))

	gotID, err1 := f.IdentityFile().Load()
	gotKey, held, err2 := f.ClusterKeyFile().Load()
	gotPeers, err3 := f.PeersFile().Load()
	names, err4 := f.Adverts().Names()
	gotAdvert, err5 := f.Adverts().Load("a")
	must(t, err1, err2, err3, err4, err5)
	if !reflect.DeepEqual(gotID, id) || gotKey != cluster || !held || !reflect.DeepEqual(gotPeers, somePeers) ||
		!slices.Equal(names, []string{"a"}) || !reflect.DeepEqual(gotAdvert, advert) {
		t.Error("what was loaded is not what was saved")
	}
	must(t, filepath.Walk(string(f), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	if f.Adverts().Save("../identity", advert) == nil {
		t.Error("an advert was saved outside its folder")
	}
}

func TestDamageAndNewerFormatsAreToldApart(t *testing.T) {
	f := Folder(t.TempDir())
	must(t, f.PeersFile().Save(somePeers))
	good, err := os.ReadFile(f.Path(peersFile))
	must(t, err)
	loadFrom := func(data []byte) error {
		must(t, os.WriteFile(f.Path(peersFile), data, 0o600))
		_, err := f.PeersFile().Load()
		return err
	}
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x40
		for _, data := range [][]byte{good[:i], flipped} {
			if err := loadFrom(data); !errors.Is(err, ErrDamaged) || fault.From(err).Remedy == "" {
				t.Errorf("%q gave %v", data, err)
			}
		}
	}
	if err := loadFrom([]byte("edged peers 2\nanything")); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "newer edged") {
		t.Errorf("a newer format gave %v", err)
	}
}

func TestLock(t *testing.T) {
	f := Folder(t.TempDir())
	must(t, f.PeersFile().Save(nil), os.WriteFile(f.Path(".tmp-1"), nil, 0o600))
	unlock, err := f.Lock()
	must(t, err)
	if _, err := f.Lock(); err == nil || !strings.Contains(err.Error(), "another edged") {
		t.Errorf("a second lock gave %v", err)
	}
	if _, err := os.Stat(f.Path(".tmp-1")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a crash's leftover remains: %v", err)
	}
	unlock()
	unlock, err = f.Lock()
	must(t, err)
	unlock()
}

func TestJoinKeyDependsOnFolderAndToken(t *testing.T) {
	key := func(f Folder, secret byte) pki.PrivateKey {
		k, err := f.IdentityFile().JoinKey(pki.Secret{secret})
		must(t, err)
		return k
	}
	f, g := Folder(t.TempDir()), Folder(t.TempDir())
	if first := key(f, 1); first != key(f, 1) || first == key(f, 2) || first == key(g, 1) {
		t.Error("the key is not one for each folder and token")
	}
}

func FuzzDecode(f *testing.F) {
	good, err := encode(peersFile, somePeers)
	must(f, err)
	f.Add(good)
	f.Add([]byte("edged peers 1\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := decode("file", peersFile, data, new([]Peer)); err == nil && !bytes.HasPrefix(data, []byte("edged peers ")) {
			t.Errorf("%q was accepted", data)
		} else if err != nil && fault.From(err).Remedy == "" {
			t.Errorf("%v has no remedy", err)
		}
	})
}

// If the stored name changed, a token that expires would load as one that never does.
func TestATokensLifetimeKeepsItsStoredName(t *testing.T) {
	type stored struct{ Lease *clock.Lifetime }
	f := Folder(t.TempDir())
	must(t, fileOf[[]stored](f, limitedTokensFile).Save([]stored{{&clock.Lifetime{Left: time.Hour}}}))
	tokens, err := f.TokensFile().Load()
	if err != nil || len(tokens) != 1 || tokens[0].Lifetime == nil || tokens[0].Lifetime.Left != time.Hour {
		t.Errorf("got %+v, %v", tokens, err)
	}
}
