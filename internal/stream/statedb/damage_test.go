package statedb

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	folder "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/stream/state"
)

var sampleIDs = []string{"first", "second", "third"}

func sampleOf(id string) map[string]string {
	all := map[string]string{}
	for i := range 150 {
		all[fmt.Sprint("key", i)] = fmt.Sprint(id, " value ", i)
	}
	return all
}

// sample returns a file that holds a few spaces.
func sample(t testing.TB) []byte {
	cfg := configIn(t.TempDir(), 1<<30)
	db := open(t, cfg)
	for _, id := range sampleIDs {
		s, table := space(t, db, id)
		for key, value := range sampleOf(id) {
			set(table, key, value)
		}
		must(t, s.Save([]byte(id)))
	}
	var size int64
	must(t, db.durable.file.view(func(t *tree) error { size = t.bucket.Tx().Size(); return nil }))
	must(t, db.Close())
	data, err := os.ReadFile(cfg.Path)
	must(t, err)
	return data[:size]
}

// readSample returns the errors that a file gives. Whatever gives none must be whole.
func readSample(t *testing.T, cfg Config, data []byte) (failures []error) {
	must(t, os.WriteFile(cfg.Path, data, 0o600))
	db, err := Open(cfg)
	if err != nil {
		return []error{err}
	}
	defer db.Close()
	if ids, err := db.IDs(); err != nil || !slices.Equal(ids, sampleIDs) {
		t.Fatalf("got %q and %v", ids, err)
	}
	for _, id := range sampleIDs {
		s, err := db.Space(id, nil)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		table, want := state.NewTable(s.Space, "t", texts), sampleOf(id)
		whole := string(s.Record()) == id && table.Len() == len(want) && maps.Equal(contents(table), want)
		for key, value := range want {
			got := table.Get([]byte(key))
			whole = whole && got != nil && *got == value
		}
		if s.Err() != nil {
			failures = append(failures, s.Err())
		} else if !whole {
			t.Fatalf("%s has other state, and no error", id)
		}
	}
	return failures
}

func wantDamage(t *testing.T, cfg Config, failures []error) {
	t.Helper()
	for _, err := range failures {
		if !errors.Is(err, folder.ErrDamaged) || !strings.Contains(err.Error(), cfg.Path) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestDamageIsNeverLessState(t *testing.T) {
	sound, cfg := sample(t), configIn(t.TempDir(), 1<<30)
	random, page, noticed := rand.New(rand.NewPCG(1, 2)), os.Getpagesize(), 0
	for i := range 600 {
		data, at := bytes.Clone(sound), random.IntN(len(sound))
		start := at - at%page
		switch i % 6 {
		case 0:
			data = data[:at*random.IntN(2)]
		case 1:
			clear(data[start : start+page])
		case 2:
			copy(data[start:start+page], sound[page*(2+random.IntN(len(sound)/page-2)):])
		case 3, 4:
			data[start+random.IntN(96)] ^= 1 << random.IntN(8)
		default:
			data[at] ^= 1 << random.IntN(8)
		}
		failures := readSample(t, cfg, data)
		wantDamage(t, cfg, failures)
		noticed += min(len(failures), 1)
	}
	if noticed < 200 {
		t.Errorf("only %d were noticed", noticed)
	}
}

func TestADamagedValueFailsOnlyItsSpaceWhichCanBeRemoved(t *testing.T) {
	cfg := configIn(t.TempDir(), 1<<30)
	failures := readSample(t, cfg, bytes.ReplaceAll(sample(t), []byte("second value 77"), []byte("second value 78")))
	if wantDamage(t, cfg, failures); len(failures) != 1 {
		t.Fatalf("got %v", failures)
	}
	db := open(t, cfg)
	must(t, db.Remove("second"))
	if _, table := space(t, db, "second"); table.Len() != 0 {
		t.Error("some of it is left")
	}
}

func TestAFileThatIsCutWhileOpenIsNoCrash(t *testing.T) {
	cfg := configIn(t.TempDir(), 1<<30)
	must(t, os.WriteFile(cfg.Path, sample(t), 0o600))
	s, table := space(t, open(t, cfg), "third")
	must(t, os.Truncate(cfg.Path, int64(2*os.Getpagesize())))
	table.Get([]byte("key1"))
	wantDamage(t, cfg, []error{s.Err(), s.Save(nil)})
}

func TestANewerFileIsLeftAlone(t *testing.T) {
	cfg := configIn(t.TempDir(), 1<<30)
	db := open(t, cfg)
	f, err := db.durable.needed()
	must(t, err)
	must(t, f.update(func(t *tree) error { return t.bucket.Put(headerKey, seal(headerKey, encodeNumbers(formatVersion+1))) }))
	must(t, db.Close())
	before, err := os.ReadFile(cfg.Path)
	must(t, err)
	_, err = Open(cfg)
	if after, _ := os.ReadFile(cfg.Path); !errors.Is(err, folder.ErrNewer) || !bytes.Equal(before, after) {
		t.Errorf("got %v", err)
	}
}

func FuzzDamage(f *testing.F) {
	sound, cfg := sample(f), configIn(f.TempDir(), 1<<30)
	f.Add(uint32(3*4096+10), []byte{0xff, 0xff})
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		data := bytes.Clone(sound)
		copy(data[at%uint32(len(data)):], patch)
		wantDamage(t, cfg, readSample(t, cfg, data))
	})
}

func FuzzChanges(f *testing.F) {
	var b batch
	b.Put(bytes.Repeat([]byte("k"), 2*maxKey), []byte("value"))
	f.Add(b.chunks()[0])
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, key, value, rest, ok := cutChange(data); ok {
			lengthen(key, value)
			if len(key)+len(value)+len(rest) >= len(data) {
				t.Error("a change is longer than its bytes")
			}
		}
	})
}
