package vector

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf8"
)

func TestChangesSurviveEncoding(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for round := range 500 {
		c := randomChanges(r, []int{0, 1, 2, 9, 300}[round%5])
		data := c.Encode([]byte("x"))[1:]
		got, err := DecodeChanges(someTypes, data)
		if err != nil || !slices.Equal(linesOf(t, got), linesOf(t, c)) {
			t.Fatalf("round %d differs: %v", round, err)
		}
		for _, damaged := range [][]byte{data[:len(data)-1], data[:len(data)/2], append(data, 0)} {
			if _, err := DecodeChanges(someTypes, damaged); !errors.Is(err, ErrMalformed) {
				t.Fatalf("%d bytes for %d give %v", len(damaged), len(data), err)
			}
		}
	}
}

func TestRowsThatAreAllAlikeSurviveEncoding(t *testing.T) {
	const rows = 5000
	for _, columns := range [][]Vector{nil, {Repeat(Varchar, Value{}, rows), Repeat(Double, Value{Float: 1.5}, rows)}} {
		c := Changes{Batch{columns, rows}, make([]int64, rows), slices.Repeat([]int64{1}, rows)}
		got, err := DecodeChanges(c.Types(), c.Encode(nil))
		if err != nil || !slices.Equal(linesOf(t, got), linesOf(t, c)) {
			t.Errorf("%d columns differ: %v", len(columns), err)
		}
	}
}

// readings are those of 100 stations, ten milliseconds apart.
func readings(rows int) Changes {
	r := rand.New(rand.NewPCG(5, 5))
	c := NewChanges([]Type{Varchar, Double, Bigint})
	for row := range int64(rows) {
		c.Columns[0].Append(Value{Text: fmt.Sprint("station-", 100+r.IntN(100))})
		c.Columns[1].Append(Value{Float: float64(r.IntN(1000)) / 10})
		c.Columns[2].Append(Value{Int: 1e6 + row})
		c.At, c.Diff = append(c.At, 1.7e15+row*10_000), append(c.Diff, 1)
	}
	c.Rows = rows
	return c
}

func TestTheEncodingIsCompact(t *testing.T) {
	for rows, most := range map[int]int{0: 1, 1: 40, 10_000: 80_000} {
		if size := len(readings(rows).Encode(nil)); size > most {
			t.Errorf("%d rows take %d bytes", rows, size)
		}
	}
}

// Checkpoints hold this form.
func TestTheEncodingStaysTheSame(t *testing.T) {
	c := Changes{Batch{[]Vector{
		{Type: Bigint, Ints: []int64{1, 0, -3, 4}, Nulls: []bool{false, true, false, false}},
		{Type: Double, Floats: []float64{0.5, 1, 1.5, 2}},
		{Type: hugeint, Wides: []Int128{Widen(-1), {}, {}, {2, 0}}},
		{Type: Varchar, Texts: []string{"a", "bc", "a", "a"}},
	}, 4}, []int64{1000, 1001, 1002, 1003}, []int64{1, 1, 1, 1}}
	want := "04" + "02d00f020202" + "0002" + "010201020508" + "0002010a141e28" + "0001010000000100000004" + "00020102046162630100020000"
	if got := fmt.Sprintf("%x", c.Encode(nil)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestWhatDuckDBCouldNotTakeIsRefused(t *testing.T) {
	one := func(v Vector) Changes {
		return Changes{Batch{[]Vector{v}, v.Len()}, make([]int64, v.Len()), make([]int64, v.Len())}
	}
	for name, c := range map[string]Changes{
		"bytes that are no UTF-8":     one(Vector{Type: Varchar, Texts: []string{"\xff"}}),
		"a letter split between rows": one(Vector{Type: Varchar, Texts: []string{"é"[:1], "é"[1:]}}),
		"a time before midnight":      one(Vector{Type: Type{"TIME", Int}, Ints: []int64{-1}}),
	} {
		if _, err := DecodeChanges(c.Types(), c.Encode(nil)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := DecodeChanges(nil, append(binary.AppendUvarint(nil, 1<<30), constant, 0, constant, 0)); !errors.Is(err, ErrMalformed) {
		t.Errorf("a billion rows in nine bytes give %v", err)
	}
}

func FuzzDecodeChanges(f *testing.F) {
	r := rand.New(rand.NewPCG(6, 6))
	for rows := range 16 {
		f.Add(randomChanges(r, rows).Encode(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := DecodeChanges(someTypes, data)
		if err != nil {
			return
		}
		if c.Rows > 2*len(data) || slices.ContainsFunc(c.Columns[3].Texts, func(s string) bool { return !utf8.ValidString(s) }) {
			t.Fatalf("%d bytes give %d rows, with the texts %q", len(data), c.Rows, c.Columns[3].Texts)
		}
		again, err := DecodeChanges(someTypes, c.Encode(nil))
		if err != nil || !slices.Equal(linesOf(t, again), linesOf(t, c)) {
			t.Fatalf("the rows do not survive: %v", err)
		}
	})
}

func BenchmarkEncoding(b *testing.B) {
	for _, rows := range []int{1, 1 << 16} {
		c := readings(rows)
		data := c.Encode(nil)
		b.Run(fmt.Sprint("encode ", rows), func(b *testing.B) {
			for b.Loop() {
				c.Encode(data[:0])
			}
			b.ReportMetric(float64(len(data))/float64(rows), "bytes/row")
		})
		b.Run(fmt.Sprint("decode ", rows), func(b *testing.B) {
			for b.Loop() {
				_, _ = DecodeChanges(c.Types(), data)
			}
		})
	}
}
