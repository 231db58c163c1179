package vector

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestMergeEqualsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	run := func() Changes {
		c, nulls := NewChanges([]Type{Bigint, Varchar}), random.IntN(2) == 0
		for at := int64(0); random.IntN(8) > 0; at += random.Int64N(3) {
			n := random.IntN(1000)
			number, text := Value{Int: int64(n)}, Value{Text: strconv.Itoa(n)}
			if nulls && n%3 == 0 {
				text = Value{Null: true}
			}
			c.Columns[0].Append(number)
			c.Columns[1].Append(text)
			c.At, c.Diff, c.Rows = append(c.At, at), append(c.Diff, int64(n+1)), c.Rows+1
		}
		return c
	}
	for range 200 {
		a, b := run(), run()
		want := a.Slice(0, a.Rows)
		want.Extend(b)
		want = want.Sorted()
		got := NewArena().Merge(a, b)
		same := got.Rows == want.Rows && slices.Equal(got.At, want.At) && slices.Equal(got.Diff, want.Diff)
		for i := 0; same && i < got.Rows; i++ {
			same = bytes.Equal(got.AppendRow(nil, i), want.AppendRow(nil, i))
		}
		if !same {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}
