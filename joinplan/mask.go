package joinplan

import (
	"iter"
	"math/bits"
)

// mask is a set of sites, or of a block's relations.
type mask uint64

func bit(i int) mask { return 1 << (uint(i) & 63) }

func maskOf(indexes []int) (m mask) {
	for _, i := range indexes {
		m |= bit(i)
	}
	return m
}

func (m mask) has(i int) bool     { return m&bit(i) != 0 }
func (m mask) within(o mask) bool { return m&^o == 0 }
func (m mask) single() bool       { return m&(m-1) == 0 }
func (m mask) first() int         { return bits.TrailingZeros64(uint64(m)) }
func (m mask) count() int         { return bits.OnesCount64(uint64(m)) }

func (m mask) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := m; rest != 0; rest &= rest - 1 {
			if !yield(rest.first()) {
				return
			}
		}
	}
}
