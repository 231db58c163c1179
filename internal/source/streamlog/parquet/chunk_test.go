package parquet

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
)

// That DuckDB reads the files is tested where the two meet, in package shards.

var types = []vector.Type{vector.Bigint, {Name: "DATE"}, vector.Double, {Name: "UUID", Form: vector.Wide}, vector.Varchar}

// randomVector has integers of so many bits.
func randomVector(random *rand.Rand, t vector.Type, rows, bits int) vector.Vector {
	v, withNulls := vector.Vector{Type: t}, random.IntN(2) == 0
	for range rows {
		n := int64(random.Uint64() >> (64 - bits))
		value := vector.Value{Int: n, Float: random.NormFloat64(), Wide: vector.Int128{Hi: n, Lo: random.Uint64()}, Text: strings.Repeat("é", random.IntN(bits+1))}
		if t.Name == "DATE" {
			value.Int = int64(int32(n))
		}
		if withNulls && random.IntN(3) == 0 {
			value = vector.Value{Null: true}
		}
		v.Append(value)
	}
	return v
}

func TestChunksOfEveryWidthAndLengthDecodeOntoOneVector(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, typ := range types {
		for bits := range 65 {
			got, want := vector.Vector{Type: typ}, vector.Vector{Type: typ}
			for _, rows := range []int{1, 2, 33, 34, 128, 129, 130, 1 + random.IntN(1000)} {
				v := randomVector(random, typ, rows, bits)
				want.Extend(&v)
				if err := Decode(&got, NewEncoder().Encode(&v), rows); err != nil {
					t.Fatalf("%d of %s with %d bits: %v", rows, typ.Name, bits, err)
				}
			}
			if !slices.Equal(got.Nulls, want.Nulls) || !slices.Equal(got.Ints, want.Ints) || !slices.Equal(got.Floats, want.Floats) ||
				!slices.Equal(got.Wides, want.Wides) || !slices.Equal(got.Texts, want.Texts) {
				t.Fatalf("%s with %d bits has changed", typ.Name, bits)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for i, typ := range types {
		v := randomVector(rand.New(rand.NewPCG(1, 2)), typ, 5, 9)
		c := NewEncoder().Encode(&v)
		f.Add(c.Data, uint16(c.Raw), uint8(i), uint16(5))
	}
	f.Fuzz(func(t *testing.T, data []byte, raw uint16, typ uint8, rows uint16) {
		v := vector.Vector{Type: types[int(typ)%len(types)]}
		if Decode(&v, Chunk{Data: data, Raw: int(raw)}, int(rows)) == nil && (v.Len() != int(rows) || v.Nulls != nil && len(v.Nulls) != v.Len()) {
			t.Errorf("it has %d values, want %d", v.Len(), rows)
		}
	})
}
