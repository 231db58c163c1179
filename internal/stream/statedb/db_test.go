package statedb

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/stream/state"
)

var texts = state.Codec[string]{
	Encode: func(buf []byte, v *string) []byte { return append(buf, *v...) },
	Decode: func(data []byte, v *string) error { *v = string(data); return nil },
	Size:   func(v *string) int { return len(*v) },
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configIn(dir string, budget int64) Config {
	return Config{Path: filepath.Join(dir, "state.db"), Scratch: filepath.Join(dir, "scratch.db"), Budget: budget}
}

func open(t testing.TB, cfg Config) *DB {
	t.Helper()
	db, err := Open(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func space(t testing.TB, db *DB, id string) (*Stored, *state.Table[string]) {
	t.Helper()
	s, err := db.Space(id, nil)
	must(t, err)
	return s, state.NewTable(s.Space, "t", texts)
}

func set(table *state.Table[string], key, value string) {
	v, _ := table.Edit([]byte(key))
	*v = value
}

func contents(table *state.Table[string]) map[string]string {
	all := map[string]string{}
	for key, v := range table.All() {
		all[key] = *v
	}
	return all
}

func lastCommit(t testing.TB, f *file) (id int) {
	must(t, f.view(func(t *tree) error { id = t.bucket.Tx().ID(); return nil }))
	return id
}

func TestASpaceIsAsItWasLastSaved(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 1))
		cfg := configIn(t.TempDir(), []int64{1, 1 << 30}[seed%2])
		db := open(t, cfg)
		saved, records := [2]map[string]string{{}, {}}, [2][]byte{}
		for round := range 12 {
			i := random.IntN(2)
			s, table := space(t, db, fmt.Sprint("query", i))
			if s.file != nil && seed >= 2 {
				s.file.commitBytes = 1
			}
			if got := contents(table); !maps.Equal(got, saved[i]) || !bytes.Equal(s.Record(), records[i]) {
				t.Fatalf("seed %d: got %d keys and %q, want %d and %q", seed, len(got), s.Record(), len(saved[i]), records[i])
			}
			twin := maps.Clone(saved[i])
			for step := range 3 {
				if random.IntN(6) == 0 {
					table.Clear()
					clear(twin)
				}
				for range random.IntN(1200) {
					n := random.IntN(1500)
					key := strings.Repeat("k", []int{0, maxKey - 6, 40_000}[max(0, n%100-97)]) + fmt.Sprint(n)
					if want, has := twin[key]; (table.Get([]byte(key)) != nil) != has || has && *table.Get([]byte(key)) != want {
						t.Fatalf("seed %d: key %d is wrong", seed, n)
					}
					if random.IntN(4) == 0 {
						table.Delete([]byte(key))
						delete(twin, key)
					} else {
						twin[key] = strings.Repeat("v", random.IntN(40))
						set(table, key, twin[key])
					}
				}
				if step < 2 {
					saved[i], records[i] = maps.Clone(twin), fmt.Append(nil, round, step)
					must(t, s.Save(records[i]))
				}
			}
			must(t, s.Err())
			s.Close()
			if round%4 == 3 {
				must(t, db.Close())
				db = open(t, cfg)
			}
		}
	}
}

func TestFilesAreMadeOnlyWhenNeeded(t *testing.T) {
	dir := t.TempDir()
	db := open(t, configIn(dir, 1))
	files := func() (names []string) {
		entries, err := os.ReadDir(dir)
		must(t, err)
		for _, e := range entries {
			info, err := e.Info()
			must(t, err)
			names = append(names, fmt.Sprint(e.Name(), " ", info.Mode()))
		}
		return names
	}
	s, _ := space(t, db, "a")
	must(t, db.Remove("other"))
	var scratches []*Stored
	for _, value := range []string{"one", "two"} {
		scratch := db.Scratch(nil)
		table := state.NewTable(scratch.Space, "t", texts)
		set(table, "k", value)
		must(t, scratch.Save(nil))
		if scratch.Size() != 0 || *table.Get([]byte("k")) != value {
			t.Errorf("%s did not spill and come back", value)
		}
		scratches = append(scratches, scratch)
	}
	if got := files(); got != nil {
		t.Errorf("there are %q", got)
	}
	for _, scratch := range scratches {
		scratch.Close()
	}
	if db.scratch.existing() != nil {
		t.Error("the scratch file outlives its spaces")
	}
	must(t, s.Save(nil))
	if got := files(); !slices.Equal(got, []string{"state.db -rw-------"}) {
		t.Errorf("there are %q", got)
	}
}

func TestSpacesComeAndGo(t *testing.T) {
	cfg := configIn(t.TempDir(), 1<<20)
	db := open(t, cfg)
	for _, id := range []string{"b", "a", "ab"} {
		s, table := space(t, db, id)
		set(table, "k", id)
		must(t, s.Save([]byte(id)))
		if _, err := db.Space(id, nil); err == nil {
			t.Error("a space is open twice")
		}
		if id == "a" {
			must(t, db.Remove(id))
			if s.Save([]byte("again")) == nil {
				t.Error("a removed space is saved")
			}
		}
	}
	must(t, db.Close())
	db = open(t, cfg)
	ids, err := db.IDs()
	must(t, err)
	s, table := space(t, db, "a")
	if !slices.Equal(ids, []string{"ab", "b"}) || s.Record() != nil || table.Len() != 0 {
		t.Errorf("got %q and %q", ids, s.Record())
	}
}

func TestACrashLeavesNoSaveOrRemovalHalfDone(t *testing.T) {
	cfg := configIn(t.TempDir(), 1<<30)
	db := open(t, cfg)
	for _, id := range []string{"saved", "removed"} {
		s, table := space(t, db, id)
		for i := range 2000 {
			set(table, fmt.Sprint(i), "old")
		}
		must(t, s.Save([]byte("old")))
		s.file.commitBytes = 1
		if id == "removed" {
			must(t, s.file.submit(func(e *editor) error { _, err := e.remove(s.name); return err }))
			continue
		}
		table.Clear()
		for i := range 1000 {
			set(table, fmt.Sprint(i), "new")
		}
		var b batch
		b.setRecord([]byte("new"))
		must(t, s.Space.Save(&b, func() error { return s.commit(&b) }))
		if !s.journaled {
			t.Fatal("the save needed no journal")
		}
	}
	must(t, db.Close())
	db = open(t, cfg)
	s, table := space(t, db, "saved")
	got := slices.Collect(maps.Values(contents(table)))
	if string(s.Record()) != "new" || !slices.Equal(got, slices.Repeat([]string{"new"}, 1000)) {
		t.Errorf("got %q and %d values", s.Record(), len(got))
	}
	must(t, db.Remove("saved"))
	must(t, s.file.view(func(tree *tree) error {
		if keys := tree.bucket.Stats().KeyN; keys != 1 {
			t.Errorf("%d keys are left", keys)
		}
		return nil
	}))
}

func TestAFailedSaveCanBeMadeLater(t *testing.T) {
	cfg := configIn(t.TempDir(), 1)
	db := open(t, cfg)
	s, table := space(t, db, "a")
	set(table, "gone", "x")
	must(t, s.Save([]byte("1")))
	table.Delete([]byte("gone"))
	large := strings.Repeat("x", 1<<20)
	set(table, "large", large)
	s.file.bolt.MaxSize = 1 << 19
	if err := s.Save([]byte("2")); err == nil || !strings.Contains(err.Error(), "cannot write "+cfg.Path) || string(s.Record()) != "1" {
		t.Fatalf("got %v and the record %q", err, s.Record())
	}
	s.file.bolt.MaxSize = 0
	must(t, s.Save([]byte("2")))
	s.Close()
	if _, table := space(t, db, "a"); !maps.Equal(contents(table), map[string]string{"large": large}) {
		t.Error("the second save lacks some of the first's changes")
	}
}

func saveTogether(t testing.TB, spaces []*Stored, record []byte) {
	var saving sync.WaitGroup
	for _, s := range spaces {
		saving.Go(func() {
			if err := s.Save(record); err != nil {
				t.Error(err)
			}
		})
	}
	saving.Wait()
}

func TestSavesShareCommitsAndAnIdleOneNeedsNone(t *testing.T) {
	db := open(t, configIn(t.TempDir(), 1<<30))
	spaces := make([]*Stored, 200)
	for i := range spaces {
		spaces[i], _ = space(t, db, fmt.Sprint(i))
	}
	f, err := db.durable.needed()
	must(t, err)
	before := lastCommit(t, f)
	f.turn <- struct{}{}
	go func() {
		for waiting := 0; waiting < len(spaces); runtime.Gosched() {
			f.mu.Lock()
			waiting = len(f.waiting)
			f.mu.Unlock()
		}
		<-f.turn
	}()
	saveTogether(t, spaces, []byte("r"))
	saveTogether(t, spaces, []byte("r"))
	if commits := lastCommit(t, f) - before; commits != 1 {
		t.Errorf("they took %d commits", commits)
	}
}

func TestTheLargestAndTheColdestArePressed(t *testing.T) {
	db := open(t, configIn(t.TempDir(), 100_000))
	var asked []string
	grow := func(id string, size int) *Stored {
		s, err := db.Space(id, func() { asked = append(asked, id) })
		must(t, err)
		set(state.NewTable(s.Space, "t", texts), "k", strings.Repeat("x", size))
		if s.Pressed() {
			t.Errorf("%s is pressed", id)
		}
		return s
	}
	cold, large, warm := grow("cold", 10_000), grow("large", 60_000), grow("warm", 20_000)
	cold.account.used = cold.account.used.Add(-time.Hour)
	grow("last", 15_000)
	if !slices.Equal(asked, []string{"cold", "large"}) {
		t.Errorf("%q were asked", asked)
	}
	saveTogether(t, []*Stored{cold, large, warm}, nil)
	if cold.Size()+large.Size() != 0 || warm.Size() == 0 || large.Pressed() || db.budget.promised != 0 {
		t.Errorf("they hold %d, %d and %d", cold.Size(), large.Size(), warm.Size())
	}
}

func BenchmarkTenThousandSaves(b *testing.B) {
	db := open(b, configIn(b.TempDir(), 1<<30))
	spaces := make([]*Stored, 10_000)
	for i := range spaces {
		spaces[i], _ = space(b, db, fmt.Sprint(rand.Uint64()))
	}
	for i := uint64(0); b.Loop(); i++ {
		saveTogether(b, spaces, binary.AppendUvarint(make([]byte, 2000), i))
	}
}

// BenchmarkSpilling edits random keys of a table that is many times its budget.
func BenchmarkSpilling(b *testing.B) {
	s, table := space(b, open(b, configIn(b.TempDir(), 32<<20)), "a")
	random := rand.New(rand.NewPCG(1, 1))
	for i := 0; b.Loop(); i++ {
		v, _ := table.Edit(binary.BigEndian.AppendUint64(nil, random.Uint64N(4_000_000)))
		*v = "a value of some thirty-two bytes"
		if i%1000 == 0 && s.Pressed() {
			must(b, s.Save(nil))
		}
	}
	must(b, s.Err())
}
