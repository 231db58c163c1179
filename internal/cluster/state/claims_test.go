package state

import (
	"errors"
	"os"
	"sync"
	"testing"
)

func sharedFolder(t *testing.T) Folder {
	f := Folder(t.TempDir())
	must(t, os.Mkdir(f.Path(), 0o755))
	return f
}

func TestAClaimHasOneHolder(t *testing.T) {
	f := sharedFolder(t)
	release, err := f.Claims().Take("a")
	must(t, err)
	if _, err := f.Claims().Take("a"); !errors.Is(err, ErrClaimed) || !f.Claims().Held("a") || f.Claims().Held("b") {
		t.Errorf("a second claim gave %v", err)
	}
	other, err := f.Claims().Take("b")
	must(t, err)
	other()
	if !f.Claims().Held("a") {
		t.Error("to release one claim released another")
	}
	release()
	if f.Claims().Held("a") {
		t.Error("it is still claimed")
	}
}

func TestChangesInTurnLoseNothing(t *testing.T) {
	f := sharedFolder(t)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			err := f.Claims().InTurn(func() error {
				peers, err := f.PeersFile().Load()
				return errors.Join(err, f.PeersFile().Save(append(peers, somePeers...)))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if peers, err := f.PeersFile().Load(); err != nil || len(peers) != 8 {
		t.Errorf("got %d peers, %v", len(peers), err)
	}
}

func TestTidyingSparesWhatIsBeingWritten(t *testing.T) {
	f := sharedFolder(t)
	left := f.Path(".tmp-1")
	must(t, os.WriteFile(left, nil, 0o600), f.Claims().InTurn(func() error {
		f.Tidy()
		_, err := os.Stat(left)
		return err
	}))
	f.Tidy()
	info, err := os.Stat(f.Path())
	must(t, err)
	if _, err := os.Stat(left); err == nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the leftover gives %v, and the folder has mode %v", err, info.Mode())
	}
}
