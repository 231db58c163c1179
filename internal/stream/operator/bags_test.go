package operator

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/edged/edged/internal/stream/state"
)

func TestBagsAgreeWithAMap(t *testing.T) {
	for seed := range 3 {
		d, store := newDice(seed, 0), newDisk()
		b := bags{room: func() *state.Space { return store.space }}
		var root page
		want := map[item]int64{}
		add := func(it item, diff int64) {
			if had := b.add(&root, it, diff); had != want[it] {
				t.Fatalf("%v had %d copies, and not %d", it, had, want[it])
			}
			want[it] += diff
			if want[it] == 0 {
				delete(want, it)
			}
		}
		for round := range 16 {
			// It grows to three levels, and then shrinks from one end or all over.
			for i := range 2000 * (1 - round/8) {
				n := []int{d.IntN(20_000), round*2000 + i, -round*2000 - i}[seed]
				add(item{uint64(n / 3), strconv.Itoa(n % 3)}, 1+d.Int64N(3))
			}
			for i, it := range slices.SortedFunc(maps.Keys(want), item.compare) {
				if round == 15 || round >= 8 && (seed == 1 && i < 1800 || seed != 1 && d.oneIn(2)) {
					add(it, -want[it])
				}
			}
			store.spill(t)
			requireSameBag(t, &b, &root, want)
		}
		if b.err != nil || b.pages.Len() != 0 {
			t.Fatalf("%d pages are left: %v", b.pages.Len(), b.err)
		}
	}
}

func requireSameBag(t *testing.T, b *bags, root *page, want map[item]int64) {
	items := slices.SortedFunc(maps.Keys(want), item.compare)
	got := slices.Collect(b.after(root, 0))
	if len(got) != len(items) || b.pages.Len() > len(items)/(minEntries-1) {
		t.Fatalf("has %d items in %d pages, and not %d", len(got), b.pages.Len(), len(items))
	}
	var before int64
	for i, it := range items {
		if got[i] != (entry{it, want[it]}) || b.before(root, it) != before {
			t.Fatalf("has %v after %d, and not %v after %d", got[i], b.before(root, it), it, before)
		}
		before += want[it]
		for last := range b.after(root, before-1) {
			if last != (entry{it, 1}) {
				t.Fatalf("has %v at %d, and not %v", last, before, it)
			}
			break
		}
	}
	if root.total != before || len(items) > 0 && (b.edge(root, false) != items[0] || b.edge(root, true) != items[len(items)-1]) {
		t.Fatalf("has a wrong total or edge: %d, and not %d", root.total, before)
	}
}
