package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/bench/tpch"
)

func TestShuffleDealsTheSameLinksToOtherPairs(t *testing.T) {
	qualities := func(l layout) (list []string) {
		for _, k := range l.links {
			list = append(list, fmt.Sprint(k.rtt, k.mbit))
		}
		return slices.Sorted(slices.Values(list))
	}
	standard, shuffled := newLayout(Silos, 0), newLayout(Silos, 7)
	if slices.Equal(standard.links, shuffled.links) || !slices.Equal(qualities(standard), qualities(shuffled)) {
		t.Errorf("%v is no shuffle of %v", shuffled.links, standard.links)
	}
	if !slices.Equal(shuffled.links, newLayout(Fleet, 7).links) {
		t.Error("one seed gave two shuffles")
	}
}

func TestReach(t *testing.T) {
	for _, c := range []struct {
		layout, sql string
		want        time.Duration
	}{
		{Silos, "FROM supplier", 0},
		{Silos, "SELECT o_orders FROM partsupp, nation", 20 * ms},
		{Silos, "FROM orders", 40 * ms},
		{Fleet, "FROM orders", 60 * ms},
		{Fleet, "FROM partsupp, nation", 0},
	} {
		if got := newLayout(c.layout, 0).reach(tpch.Query{SQL: c.sql}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestFleetCoordinatorIsTheBestLinkedHolderOrTheClient(t *testing.T) {
	if got := newLayout(Fleet, 0).coordinators(); !slices.Equal(got, []site{2, 5}) {
		t.Errorf("got %v", got)
	}
}
