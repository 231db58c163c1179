package state

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
)

var texts = Codec[string]{
	Encode: func(buf []byte, v *string) []byte { return append(buf, *v...) },
	Decode: func(data []byte, v *string) error { *v = string(data); return nil },
	Size:   func(v *string) int { return len(*v) },
}

type tableTwin struct {
	*Table[string]
	keys        int
	model, kept map[string]string
}

func (w *tableTwin) open(s *Space) { w.Table = NewTable(s, "t", texts) }
func (w *tableTwin) keep()         { w.kept = maps.Clone(w.model) }
func (w *tableTwin) restore()      { w.model = maps.Clone(w.kept) }

func (w *tableTwin) touch(t *testing.T, random *rand.Rand, key string) {
	want, has := w.model[key]
	switch random.IntN(4) {
	case 0:
		if got := w.Get([]byte(key)); (got != nil) != has || has && *got != want {
			t.Fatalf("%q is wrong", key)
		}
	case 1:
		w.Delete([]byte(key))
		delete(w.model, key)
	default:
		v, isNew := w.Edit([]byte(key))
		if isNew == has || *v != want {
			t.Fatalf("%q is %q, want %q", key, *v, want)
		}
		*v = fmt.Sprint(random.IntN(1000))
		w.model[key] = *v
	}
}

func (w *tableTwin) step(t *testing.T, random *rand.Rand) {
	anyKey := func() string { return fmt.Sprint(random.IntN(w.keys))[1:] }
	switch n := random.IntN(60); {
	case n == 0:
		w.Clear()
		clear(w.model)
	case n < 6:
		// Each key that is there throughout is given once, with the value that it has then.
		unseen, seen := maps.Clone(w.model), map[string]bool{}
		for key, v := range w.All() {
			if want, has := w.model[key]; !has || *v != want || seen[key] {
				t.Fatalf("%q is given wrongly", key)
			}
			seen[key] = true
			delete(unseen, key)
			other := anyKey()
			if _, has := w.model[other]; has {
				w.touch(t, random, other)
			}
			if n == 1 {
				w.Delete([]byte(key))
				delete(w.model, key)
			}
		}
		for key := range unseen {
			if _, has := w.model[key]; has {
				t.Fatalf("%q is not given", key)
			}
		}
	default:
		for range random.IntN(w.keys / 10) {
			w.touch(t, random, anyKey())
		}
	}
	if w.Len() != len(w.model) {
		t.Fatalf("it has %d keys, want %d", w.Len(), len(w.model))
	}
}

func TestATableAgreesWithAMap(t *testing.T) {
	exercise(t, 600, func(seed uint64) twin { return &tableTwin{keys: []int{30, 1500}[seed%2], model: map[string]string{}} })
}

func TestATableUsesTheDiskOnlyWhenItMust(t *testing.T) {
	d := newDisk()
	s := New(d)
	table, key := NewTable(s, "t", texts), []byte("key 5")
	for i := range 1000 {
		table.Edit(fmt.Append(nil, "key ", i))
	}
	d.save(t, s, nil)
	d.reads, d.written = 0, 0
	before := s.Size()
	if allocs := testing.AllocsPerRun(100, func() {
		v, _ := table.Edit(key)
		*v = "seven b"
		table.Get(key[:3])
		s.Size()
	}); allocs != 0 || s.Size() != before+7 {
		t.Errorf("an edit allocates %v times, and adds %d bytes", allocs, s.Size()-before)
	}
	if d.save(t, s, nil); d.reads != 0 || d.written > 30 {
		t.Errorf("it made %d reads, and wrote %d bytes", d.reads, d.written)
	}
	s.Evict()
	for range table.All() {
		if s.Size() != 0 {
			t.Fatal("All fills the cache")
		}
	}
}

func TestKeysThatComeAndGoLeaveNothing(t *testing.T) {
	s := Memory()
	table := NewTable(s, "t", texts)
	for i := range 5000 {
		table.Edit(fmt.Append(nil, i))
	}
	for i := range 5000 {
		table.Delete(fmt.Append(nil, i))
	}
	if s.Size() != 0 || s.Changed() || cap(table.cache.dirty) > 128 || len(table.cache.slots) > 128 {
		t.Errorf("it keeps %d bytes, and room for %d keys", s.Size(), len(table.cache.slots))
	}
}

func BenchmarkEdit(b *testing.B) {
	s := Memory()
	table, key := NewTable(s, "t", texts), make([]byte, 9)
	for i := 0; b.Loop(); i++ {
		binary.LittleEndian.PutUint64(key, uint64(i*7919%10_000))
		table.Edit(key)
		if i%1000 == 0 {
			s.Size()
		}
	}
}
