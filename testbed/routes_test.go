package testbed

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/privacy"
)

// The table has noiseRows rows, which no compression brings under noiseBytes.
const noiseRows, noiseBytes = 12_000, 90_000

type rowCount int

func (*rowCount) Head(api.Head) error { return nil }

func (n *rowCount) Row([]*string) error {
	*n++
	return nil
}

// triangle has a labelled table on far, and returns a function that reads all of
// it at near and reports whether it came through middle.
func triangle(t *testing.T, direct Shape, middle privacy.Level) (c *Cluster, detoured func() bool) {
	needSQL(t)
	t.Parallel()
	dir, noise := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	text.WriteString("n\n")
	for range noiseRows {
		fmt.Fprintln(&text, noise.Int64())
	}
	write(t, dir, "t.csv", text.String())
	c = up(t, Topology{
		Dir: dir, Default: Shape{Delay: 10 * time.Millisecond, Rate: 8e6}, Links: []Link{{"near", "far", direct}},
		Nodes: []Node{{Name: "near", Level: 1}, {Name: "middle", Level: middle}, {Name: "far", Level: 1, Config: `tables.t.path = "t.csv"`}},
	}, Options{})
	client, err := api.NewClient(c.Dir("near"))
	must(t, err)
	return c, func() bool {
		straight, around := link(t, c, "far", "near").Bytes, link(t, c, "middle", "near").Bytes
		var rows rowCount
		must(t, client.Query(t.Context(), api.QueryRequest{SQL: "FROM t"}, &rows))
		if rows != noiseRows {
			t.Fatalf("got %d rows", rows)
		}
		return link(t, c, "far", "near").Bytes-straight < noiseBytes && link(t, c, "middle", "near").Bytes-around >= noiseBytes
	}
}

func TestDataMovesOffALinkThatSlows(t *testing.T) {
	testenv.Long(t)
	c, detoured := triangle(t, Shape{Delay: 10 * time.Millisecond, Rate: 10e6}, 1)
	eventually(t, "the direct link is used", func() bool { return !detoured() })
	must(t, c.SetLink("near", "far", Shape{Delay: 10 * time.Millisecond, Rate: 1e6}))
	eventually(t, "the detour is used", detoured)
	client, err := api.NewClient(c.Dir("near"))
	must(t, err)
	eventually(t, "explain shows the detour", func() bool {
		plan, err := client.Explain(t.Context(), api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: "FROM t"}})
		must(t, err)
		return slices.Contains(plan.Fragments[0].Detours, api.Detour{To: "near", Via: "middle"})
	})

	// Losing the relay costs time, and not the answer.
	must(t, c.Kill("middle"))
	if detoured() {
		t.Error("the rows came through a dead node")
	}
}

func TestNoDetourThroughANodeBelowTheLabel(t *testing.T) {
	testenv.Long(t)
	_, detoured := triangle(t, Shape{Delay: 100 * time.Millisecond, Rate: 1e6}, 0)
	for range 6 {
		if detoured() {
			t.Fatal("labelled rows came through a node that may not see them")
		}
	}
}
