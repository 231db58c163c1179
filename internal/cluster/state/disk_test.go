package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/privacy"
)

func wantFault(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(fault.From(err).Cause, cause) || fault.From(err).Remedy == "" {
		t.Errorf("got %v, want %q and a remedy", err, cause)
	}
}

// storedFile saves a value that differs with n, and loads it.
type storedFile struct {
	path string
	save func(n byte) error
	load func() (any, error)
}

func everyFile(f Folder) []storedFile {
	return []storedFile{
		{identityFile, func(n byte) error {
			key := pki.PrivateKey{n}
			cert, err := pki.Issue(pki.PrivateKey{9}, privacy.Member{Name: "a"}, key.Public(), 1)
			return errors.Join(err, f.IdentityFile().Save(pki.Identity{Key: key, Certificate: cert}))
		}, func() (any, error) { return f.IdentityFile().Load() }},
		{clusterKeyFile, func(n byte) error { return f.ClusterKeyFile().Save(pki.PrivateKey{n}) },
			func() (any, error) { key, _, err := f.ClusterKeyFile().Load(); return key, err }},
		{rosterFile, func(n byte) error { return f.RosterFile().Save([][]byte{{n}}) }, func() (any, error) { return f.RosterFile().Load() }},
		{ledgerFile, func(n byte) error { return f.LedgerFile().Save(pki.Ledger{Invitations: make([]pki.Invitation, n)}) }, func() (any, error) { return f.LedgerFile().Load() }},
		{peersFile, func(n byte) error { return f.PeersFile().Save([]Peer{{Certificate: []byte{n}}}) }, func() (any, error) { return f.PeersFile().Load() }},
		{"adverts/a", func(n byte) error { return f.Adverts().Save("a", Advert{Body: []byte{n}}) }, func() (any, error) { return f.Adverts().Load("a") }},
		{"watches/w", func(n byte) error { return f.Checkpoints().Save("w", []byte{n}) }, func() (any, error) { return f.Checkpoints().Load("w") }},
	}
}

func saveAll(t *testing.T, f Folder, n byte) (values []any) {
	t.Helper()
	for _, file := range everyFile(f) {
		must(t, file.save(n))
	}
	return loadAll(t, f)
}

func loadAll(t *testing.T, f Folder) (values []any) {
	t.Helper()
	for _, file := range everyFile(f) {
		value, err := file.load()
		must(t, err)
		values = append(values, value)
	}
	return values
}

func TestEachFailureOfADiskHasItsWords(t *testing.T) {
	for errno, want := range map[syscall.Errno]string{
		syscall.ENOSPC: "the disk is full", syscall.EDQUOT: "the disk is full, by this user's quota", syscall.EROFS: "the disk is read-only",
		syscall.EIO: "the disk is failing, with an input/output error", syscall.EACCES: "permission denied",
	} {
		err := disk.CannotWrite("x", errors.Join(&os.LinkError{Op: "rename", Old: "a", New: "b", Err: errno}, fs.ErrClosed))
		if e := fault.From(disk.CannotWrite("y", err)); e.Cause != "cannot write x: "+want || e.Remedy == "" || disk.Failed(err) != (errno != syscall.EACCES) {
			t.Errorf("%v is worded as %v", errno, err)
		}
	}
}

func TestADiskThatTakesNoWriteLeavesEveryFileAsItWas(t *testing.T) {
	for cause, spoil := range map[string]func(testenv.Disk) func(){"the disk is full": testenv.Disk.Fill, "the disk is read-only": testenv.Disk.ReadOnly} {
		small := testenv.SmallDisk(t, 1<<20)
		f := Folder(small.Dir)
		before := saveAll(t, f, 1)
		mend := spoil(small)
		for _, file := range everyFile(f) {
			wantFault(t, file.save(2), f.Path(file.path)+": "+cause)
		}
		wantFault(t, f.Trouble(), cause)
		if left, _ := filepath.Glob(f.Path(disk.TempPattern)); !reflect.DeepEqual(loadAll(t, f), before) || left != nil {
			t.Errorf("when %s, a file has changed, or one of %q is left", cause, left)
		}
		if unlock, err := f.Lock(); cause == "the disk is full" {
			must(t, err)
			unlock()
		} else {
			wantFault(t, err, cause)
		}
		mend()
		if f.Trouble() != nil || reflect.DeepEqual(saveAll(t, f, 2), before) {
			t.Errorf("it has not recovered: %v", f.Trouble())
		}
	}
}

func TestWhatWasSavedOutlivesAPowerCut(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	f := Folder(filepath.Join(card.Dir, "new", "node"))
	// One at a time, or each would be saved by the next one's sync.
	for _, file := range everyFile(f) {
		must(t, file.save(1))
		want, err := file.load()
		must(t, err, os.WriteFile(filepath.Join(card.Dir, "unsynced"), nil, 0o600))
		card.CutPower()
		wantFault(t, file.save(2), "the disk is failing")
		card.Reboot()
		if got, err := file.load(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s holds %v, %v", file.path, got, err)
		}
		if _, err := os.Stat(filepath.Join(card.Dir, "unsynced")); err == nil {
			t.Fatal("the power cut lost nothing, so it shows nothing")
		}
	}
	card.WearOut()
	_, err := f.Lock()
	wantFault(t, err, "the disk is read-only")
}

func TestBulkDataLeavesRoomForARevocation(t *testing.T) {
	f := Folder(testenv.SmallDisk(t, 1<<20).Dir)
	var err error
	for name := "w"; err == nil; name += "w" {
		err = f.Checkpoints().Save(name, make([]byte, 8000))
	}
	wantFault(t, err, "the disk is full")
	must(t, f.RosterFile().Save([][]byte{make([]byte, 10000)}))
}

func TestEveryFileNoticesDamageAtEveryByte(t *testing.T) {
	f := Folder(t.TempDir())
	saveAll(t, f, 1)
	for _, file := range everyFile(f) {
		good, err := os.ReadFile(f.Path(file.path))
		must(t, err)
		for i := range good {
			flipped, zeroed := []byte(string(good)), append([]byte(string(good[:i])), make([]byte, len(good)-i)...)
			flipped[i] ^= 0x40
			for _, data := range [][]byte{good[:i], flipped, zeroed} {
				must(t, os.WriteFile(f.Path(file.path), data, 0o600))
				if _, err := file.load(); string(data) != string(good) && (err == nil || !strings.Contains(err.Error(), "is damaged")) {
					t.Fatalf("%s as %q gives %v", file.path, data, err)
				}
			}
		}
	}
}

func TestANewerFileIsNeverReplaced(t *testing.T) {
	f := Folder(t.TempDir())
	must(t, f.PortFile().Save(7))
	for name, save := range map[string]func() error{portFile: func() error { return f.PortFile().Save(8) }, checkedFile: func() error { return f.CheckedFile().Save(nil) }} {
		newer := "edged " + name + " 2\nanything"
		must(t, os.WriteFile(f.Path(name), []byte(newer), 0o600))
		wantFault(t, save(), "from a newer edged")
		if data, _ := os.ReadFile(f.Path(name)); string(data) != newer {
			t.Errorf("%s now holds %q", name, data)
		}
	}
}

func TestEmptyKeepsTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "scratch")
	must(t, disk.Empty(dir), os.MkdirAll(filepath.Join(dir, "a", "b"), 0o700), disk.Empty(dir))
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("it has %v, %v", entries, err)
	}
}

func TestAPeersAddressesInAnotherOrderCostNoWrite(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	f := Folder(disk.Dir)
	must(t, f.PeersFile().Save([]Peer{{Addrs: []string{"a:1", "b:1"}}}))
	disk.ReadOnly()
	must(t, f.PeersFile().Save([]Peer{{Addrs: []string{"b:1", "a:1"}}}))
	wantFault(t, f.PeersFile().Save([]Peer{{Addrs: []string{"b:1", "c:1"}}}), "read-only")
}
