package vector

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestOrderIsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 255, 256, 5000} {
		for _, shift := range []int{0, 1, 30, 54, 55, 63} {
			keys := make([]int64, count)
			for i := range keys {
				keys[i] = int64(random.Uint64()) >> shift
			}
			want := All(count)
			slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(keys[a], keys[b]) })
			if !slices.Equal(Order(keys), want) {
				t.Errorf("%d keys of %d bits are out of order", count, 64-shift)
			}
		}
	}
}

func TestKeysAreThoseOfAppendKeyInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	b := Batch{Columns: []Vector{{Type: Varchar}}, Rows: 300}
	for range b.Rows {
		b.Columns[0].Append(Value{Text: strings.Repeat("x", []int{0, 3, 5000}[random.IntN(3)])})
	}
	keys := b.Keys()
	for _, row := range append(All(b.Rows), 7, 299, 0, 150, 149) {
		if got := keys.Of(int(row)); !slices.Equal(got, b.AppendKey(nil, int(row))) {
			t.Fatalf("row %d has the key %.20q", row, got)
		}
	}
}

func TestAnArenaLendsNoMemoryTwice(t *testing.T) {
	a := NewArena()
	defer a.Release()
	var lent [][]int64
	for _, count := range []int{1, 0, 3, 100, 7, mostLent, 5} {
		// One more than its room, too.
		lent = append(lent, append(Lend[int64](a, count), slices.Repeat([]int64{int64(count)}, count+count%2)...))
	}
	for _, values := range lent {
		if len(values) > 0 && slices.Min(values) != slices.Max(values) {
			t.Errorf("the %d values of one have been overwritten", len(values))
		}
	}
}
