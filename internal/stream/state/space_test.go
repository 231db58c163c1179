package state

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// disk is a store that counts its use.
type disk struct {
	values         map[string][]byte
	reads, written int
	// pending is the next commit.
	pending []func()
	seen    map[string]bool
}

var errDamaged = errors.New("damaged")

func newDisk() *disk { return &disk{values: map[string][]byte{}} }

func (d *disk) Damaged(cause error) error { return errors.Join(errDamaged, cause) }

func (d *disk) Get(key []byte) ([]byte, bool, error) {
	d.reads++
	value, found := d.values[string(key)]
	return slices.Clone(value), found, nil
}

func (d *disk) Scan(prefix []byte, each func(key, value []byte) bool) error {
	for _, key := range slices.Sorted(maps.Keys(d.values)) {
		if strings.HasPrefix(key, string(prefix)) && !each([]byte(key), slices.Clone(d.values[key])) {
			break
		}
	}
	return nil
}

func (d *disk) change(key string, apply func()) {
	if d.seen[key] {
		panic(fmt.Sprintf("%q comes twice", key))
	}
	d.seen[key], d.pending = true, append(d.pending, apply)
}

func (d *disk) Put(key, value []byte) {
	k, v := string(key), slices.Clone(value)
	d.written += len(k) + len(v)
	d.change(k, func() { d.values[k] = v })
}

func (d *disk) Delete(key []byte) {
	k := string(key)
	d.change(k, func() { delete(d.values, k) })
}

func (d *disk) Clear(prefix []byte) {
	p := string(prefix)
	d.pending = append(d.pending, func() { maps.DeleteFunc(d.values, func(k string, _ []byte) bool { return strings.HasPrefix(k, p) }) })
}

// save saves a space, unless the commit is to fail.
func (d *disk) save(t testing.TB, s *Space, failure error) {
	t.Helper()
	d.pending, d.seen = nil, map[string]bool{}
	err := s.Save(d, func() error {
		for _, apply := range d.pending {
			if failure == nil {
				apply()
			}
		}
		return failure
	})
	if !errors.Is(err, failure) || err == nil && s.Changed() {
		t.Fatalf("the save gives %v, and leaves changes: %v", err, s.Changed())
	}
}

// twin is a structure beside its naive model.
type twin interface {
	open(s *Space)
	// step does something to both, and compares them.
	step(t *testing.T, random *rand.Rand)
	// keep and restore remember the model at a save, and go back to that.
	keep()
	restore()
}

// exercise takes a twin through saves, failed saves, evictions and reopenings.
func exercise(t *testing.T, steps int, create func(seed uint64) twin) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, d, w := rand.New(rand.NewPCG(seed, 1)), newDisk(), create(seed)
			s := New(d)
			w.open(s)
			w.keep()
			for range steps {
				w.step(t, random)
				switch n := random.IntN(40); {
				case n < 4:
					d.save(t, s, nil)
					w.keep()
					if n < 2 {
						s.Evict()
					}
					if size := s.Size(); n < 2 && size != 0 {
						t.Fatalf("an eviction leaves %d bytes", size)
					}
				case n == 4:
					d.save(t, s, errors.New("the disk is full"))
					s.Evict()
				case n == 5:
					s = New(d)
					w.open(s)
					w.restore()
				case n < 20 && s.Size() < 0, s.Err() != nil:
					t.Fatalf("it has the size %d and the error %v", s.Size(), s.Err())
				}
			}
		})
	}
}

func TestNamesKeepStructuresApart(t *testing.T) {
	d := newDisk()
	s := New(d)
	NewCell[[]string](s, "a").Set([]string{"x"})
	for _, name := range []string{"t", "te"} {
		v, _ := NewTable(s, name, texts).Edit([]byte("e"))
		*v = name
	}
	NewTable(s, "t", texts).Clear()
	d.save(t, s, nil)
	s = New(d)
	if got := NewCell[[]string](s, "a").Get(); !slices.Equal(got, []string{"x"}) || NewTable(s, "t", texts).Len() != 0 || *NewTable(s, "te", texts).Get([]byte("e")) != "te" {
		t.Errorf("the store has %q", d.values)
	}
	if NewCell[int](s, "t"); s.Err() == nil {
		t.Error("a cell has a table's name")
	}
}

func TestAValueThatIsBadOrMissingFailsTheSpace(t *testing.T) {
	for name, spoil := range map[string]func(values map[string][]byte){
		"cell":     func(values map[string][]byte) { values["\x01cc"] = []byte{0xc1} },
		"count":    func(values map[string][]byte) { values["\x01tn"] = nil },
		"index":    func(values map[string][]byte) { values["\x01li\x00\x00\x00\x00\x00\x00\x00\x00"] = []byte{2, 0, 2} },
		"block":    func(values map[string][]byte) { values["\x01lb\x00\x00\x00\x00\x00\x00\x00\x00"] = []byte{0} },
		"no block": func(values map[string][]byte) { delete(values, "\x01lb\x00\x00\x00\x00\x00\x00\x00\x00") },
	} {
		d := newDisk()
		s := New(d)
		NewTimeline(s, "l", rowTypes).Push(changesOf([]row{{at: 1}}))
		d.save(t, s, nil)
		spoil(d.values)
		s = New(d)
		NewCell[int](s, "c")
		NewTable(s, "t", texts)
		NewTimeline(s, "l", rowTypes).Pop(nil, 5)
		clear(d.seen)
		if err := s.Save(d, nil); !errors.Is(err, errDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
