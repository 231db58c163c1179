package testbed

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
)

// Two nodes have a copy of the table. The near one stays alive when its link is cut,
// but only by way of the far one.
func TestThePlannerCostsARelayedPath(t *testing.T) {
	testenv.Long(t)
	needSQL(t)
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, "t.csv", "n\n"+strings.Repeat("1\n", 100))
	const replica = `tables.t = { path = "t.csv", replica = "one" }`
	c := up(t, Topology{
		Dir: dir, Default: Shape{Delay: 200 * time.Millisecond, Rate: 2e6}, Links: []Link{{"asker", "near", Shape{Delay: 2 * time.Millisecond, Rate: 20e6}}},
		Nodes: []Node{{Name: "asker"}, {Name: "near", Config: replica}, {Name: "far", Config: replica}},
	}, Options{})
	client, err := api.NewClient(c.Dir("asker"))
	must(t, err)
	reads := func(site, relay string) func() bool {
		return func() bool {
			plan, err := client.Explain(t.Context(), api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: "FROM t"}})
			must(t, err)
			peers, err := client.Peers(t.Context())
			must(t, err)
			return plan.Fragments[0].Site == site && slices.ContainsFunc(peers, func(p api.Peer) bool { return p.Name == "near" && p.Alive && p.Relay == relay })
		}
	}
	eventually(t, "the near copy is read", reads("near", ""))
	must(t, c.Cut("asker", "near"))
	eventually(t, "the far copy is read", reads("far", "far"))
	must(t, c.Heal("asker", "near"))
	eventually(t, "the near copy is read again", reads("near", ""))
}
