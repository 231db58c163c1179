package vector

import "sync"

// Arena lends memory to rows that die together, such as those between the operators of one step. The next
// step has the same memory again, which spares the collector and is still in the processor's cache.
// A nil arena lends from the heap.
type Arena struct {
	bools  slab[bool]
	rows   slab[int32]
	ints   slab[int64]
	floats slab[float64]
	wides  slab[Int128]
	texts  slab[string]
}

type element interface {
	bool | int32 | int64 | float64 | Int128 | string
}

// slab has lent its elements up to its length.
type slab[T any] []T

// mostLent is the most elements of one type that an arena keeps, so that a huge step leaves nothing huge behind.
const mostLent = 1 << 19

func (s *slab[T]) lend(count int) []T {
	if len(*s)+count > cap(*s) {
		size := 2 * (cap(*s) + count)
		if size > mostLent {
			return make([]T, 0, count)
		}
		*s = make([]T, 0, size)
	}
	start := len(*s)
	*s = (*s)[:start+count]
	return (*s)[start : start : start+count]
}

var arenas = sync.Pool{New: func() any { return new(Arena) }}

// NewArena returns one that must be released.
func NewArena() *Arena { return arenas.Get().(*Arena) }

// Release takes back all that it has lent, of which nothing may be used again. The texts themselves stay good.
func (a *Arena) Release() {
	clear(a.texts)
	*a = Arena{a.bools[:0], a.rows[:0], a.ints[:0], a.floats[:0], a.wides[:0], a.texts[:0]}
	arenas.Put(a)
}

// Lend returns an empty slice with room for so many. That room is not zeroed.
func Lend[T element](a *Arena, count int) []T {
	if a != nil {
		for _, s := range [...]any{&a.ints, &a.texts, &a.floats, &a.rows, &a.bools, &a.wides} {
			if own, ok := s.(*slab[T]); ok {
				return own.lend(count)
			}
		}
	}
	return make([]T, 0, count)
}

// Vector returns an empty one with room for so many values.
func (a *Arena) Vector(t Type, count int) Vector {
	v := Vector{Type: t}
	switch t.Form {
	case Int:
		v.Ints = Lend[int64](a, count)
	case Float:
		v.Floats = Lend[float64](a, count)
	case Wide:
		v.Wides = Lend[Int128](a, count)
	case Text:
		v.Texts = Lend[string](a, count)
	}
	return v
}

// Changes returns none, with room for so many.
func (a *Arena) Changes(types []Type, count int) Changes {
	c := Changes{Batch{Columns: make([]Vector, len(types))}, Lend[int64](a, count), Lend[int64](a, count)}
	for i, t := range types {
		c.Columns[i] = a.Vector(t, count)
	}
	return c
}

// Take returns a copy of some of a batch's rows.
func (a *Arena) Take(b Batch, rows []int32) Batch {
	taken := Batch{make([]Vector, len(b.Columns)), len(rows)}
	for i := range b.Columns {
		taken.Columns[i] = b.Columns[i].take(a, rows)
	}
	return taken
}
