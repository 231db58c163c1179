package exchange

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
)

func sent(n int) Entry {
	return Entry{Version: auditVersion, Subject: Subject{Query: fmt.Sprint(n), To: "b", Tables: []string{`{"v":2}`}}, Outcome: Outcome{Rows: int64(n), Allowed: true}}
}

// wantRows expects the entries that sent made of those numbers.
func wantRows(t *testing.T, dir string, numbers ...int) (torn int) {
	t.Helper()
	got, torn, err := NewAudit(dir).Entries()
	must(t, err)
	if !slices.EqualFunc(got, numbers, func(e Entry, n int) bool { return reflect.DeepEqual(e, sent(n)) }) {
		t.Fatalf("the log has %+v, want %v", got, numbers)
	}
	return torn
}

func auditText(t testing.TB, numbers ...int) (text []byte) {
	for _, n := range numbers {
		line, err := state.EncodeLine(sent(n))
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, line...)
	}
	return text
}

func TestAFullDiskFailsAnEntryAndLeavesNoPartOfIt(t *testing.T) {
	disk := testenv.SmallDisk(t, 1<<20)
	audit := NewAudit(disk.Dir)
	defer audit.Close()
	must(t, audit.record(sent(0)))
	free, taken := disk.Fill(), []int{0}
	// The file's last page has room for some, and for the start of one more.
	var err error
	for n := 1; err == nil; n++ {
		err = audit.record(sent(n))
		if err == nil {
			taken = append(taken, n)
		}
	}
	if !errors.Is(err, syscall.ENOSPC) || !errors.Is(audit.record(sent(998)), syscall.ENOSPC) {
		t.Fatal(err)
	}
	free()
	must(t, audit.record(sent(999)))
	if torn := wantRows(t, disk.Dir, append(taken, 999)...); torn > 0 {
		t.Errorf("%d lines are torn", torn)
	}
}

// awaitSync waits until the sync that an entry has set off is over.
func (a *Audit) awaitSync(t *testing.T) {
	meshtest.Eventually(t, "the log is synced", func() bool {
		a.file.syncing.Lock()
		defer a.file.syncing.Unlock()
		return a.file.syncErr != nil || a.file.synced == a.file.written.Load()
	})
}

func TestEntriesReachTheDiskUnasked(t *testing.T) {
	card := testenv.NewCard(t, 16<<20)
	audit := NewAudit(card.Dir)
	audit.limit = int64(len(auditText(t, 1, 2, 3)))
	for n := range 5 {
		must(t, audit.record(sent(n)))
	}
	audit.awaitSync(t)
	card.CutPower()
	for range 2 {
		if err := audit.record(sent(9)); !disk.Failed(err) {
			t.Errorf("a dead disk gives %v", err)
		}
	}
	_ = audit.Close()
	card.Reboot()
	wantRows(t, card.Dir, 0, 1, 2, 3, 4)
}

func TestAFailedSyncShutsTheDoorUntilOneSucceeds(t *testing.T) {
	dir := t.TempDir()
	// It takes writes, and no sync.
	must(t, os.Symlink(os.DevNull, filepath.Join(dir, auditName)))
	audit := NewAudit(dir)
	defer audit.Close()
	must(t, audit.record(sent(1)))
	audit.awaitSync(t)
	if audit.record(sent(2)) == nil || audit.record(sent(3)) == nil {
		t.Error("an entry was taken after a failed sync")
	}
	must(t, os.Remove(filepath.Join(dir, auditName)))
	must(t, audit.record(sent(4)))
	wantRows(t, dir, 4)
	if audit.file.synced != 1 {
		t.Error("the door opened with no sync")
	}
}

// mendAudit expects the error for a damaged second line, and follows its remedy.
func mendAudit(t *testing.T, dir string) {
	t.Helper()
	path := filepath.Join(dir, auditName)
	if _, _, err := NewAudit(dir).Entries(); !strings.Contains(fmt.Sprint(err), path+" is damaged at line 2") {
		t.Fatalf("got %v", err)
	}
	text, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Join(slices.Delete(bytes.SplitAfter(text, []byte("\n")), 1, 2), nil), 0o600))
}

func TestDamageAtAnyByteIsNotTakenForATornEntryAndCostsOnlyItsOwn(t *testing.T) {
	dir := t.TempDir()
	path, whole := filepath.Join(dir, auditName), auditText(t, 1, 2, 3)
	size := len(whole) / 3
	for at := size; at < 2*size-1; at++ {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		must(t, os.WriteFile(path, flipped, 0o600))
		mendAudit(t, dir)
		wantRows(t, dir, 1, 3)
		// Nor in the last entry.
		must(t, os.WriteFile(path, flipped[:2*size], 0o600))
		mendAudit(t, dir)
		// A power cut can also leave the file's length, with zeros in it.
		must(t, os.WriteFile(path, append(whole[:at:at], make([]byte, at%2*5000)...), 0o600))
		audit := NewAudit(dir)
		must(t, errors.Join(audit.record(sent(4)), audit.Close()))
		wantRows(t, dir, 1, 4)
	}
}

func TestADamagedVersionDoesNotShutTheDoor(t *testing.T) {
	dir, flipped := t.TempDir(), auditText(t, 2)
	flipped[len(lineStart)] ^= 2
	must(t, os.WriteFile(filepath.Join(dir, auditName), slices.Concat(auditText(t, 1), flipped, auditText(t, 3)), 0o600))
	audit := NewAudit(dir)
	must(t, errors.Join(audit.record(sent(4)), audit.Close()))
	mendAudit(t, dir)
	wantRows(t, dir, 1, 3, 4)
}

func TestANewerLogIsNeitherAddedToNorRotatedAway(t *testing.T) {
	for _, name := range []string{auditName, olderName} {
		dir := t.TempDir()
		newer := append(auditText(t, 1), `{"v":2,"time":5}`+"\n"...)
		must(t, os.WriteFile(filepath.Join(dir, name), newer, 0o600))
		audit := NewAudit(dir)
		audit.limit = 1
		err := errors.Join(audit.record(sent(2)), audit.record(sent(3)), audit.Close())
		if now, _ := os.ReadFile(filepath.Join(dir, name)); !errors.Is(err, state.ErrNewer) || !bytes.Equal(now, newer) {
			t.Errorf("%s gives %v, and now holds %s", name, err, now)
		}
	}
}

// FuzzAudit wants any bytes between two entries to leave both as they were, unless they claim a newer format.
func FuzzAudit(f *testing.F) {
	for _, seed := range [][]byte{auditText(f, 7), auditText(f, 7)[:40], make([]byte, 50), []byte(`{"v":1,"crc":""}`), []byte(`{"v":2}`)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _, err := parseAudit("log", slices.Concat(auditText(t, 1), data, auditText(t, 2)))
		if last := len(entries) - 1; err != nil && !errors.Is(err, state.ErrDamaged) || last < 1 || !reflect.DeepEqual([]Entry{entries[0], entries[last]}, []Entry{sent(1), sent(2)}) ||
			last-1 > bytes.Count(data, []byte(`"crc"`)) {
			t.Errorf("got %+v, %v", entries, err)
		}
	})
}
