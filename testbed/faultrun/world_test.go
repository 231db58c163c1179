package faultrun

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed"
)

const hub, clinic, north, south, kiosk = "hub", "clinic", "north", "south", "kiosk"

var (
	nodes  = []string{hub, clinic, north, south, kiosk}
	levels = map[string]privacy.Level{hub: 2, clinic: 2, north: 1}
	// calm is slow enough that faults meet transfers under way.
	calm = testbed.Shape{Delay: 10 * time.Millisecond, Rate: 10e6}
)

const orderCount, customerCount, partCount, patientCount = 120_000, 2000, 500, 800

// The rows of each table, by their IDs.
type (
	order struct {
		customer, part, amount int
		// note does not compress.
		note uint64
	}
	tables struct {
		orders               []order
		region, weight, ward []int
	}
)

// shard holds the rows of a table whose IDs leave the remainder, divided by its number of shards.
type shard struct {
	table             string
	remainder, shards int
	replica           string
	level             privacy.Level
	nodes             []string
}

var shards = []shard{
	{"orders", 0, 2, "east", 0, []string{north, clinic}},
	{"orders", 1, 2, "west", 0, []string{south, kiosk}},
	{"customers", 0, 1, "all", 0, []string{hub, south, north}},
	{"parts", 0, 2, "", 0, []string{north}},
	{"parts", 1, 2, "", 0, []string{kiosk}},
	{"patients", 0, 1, "", 2, []string{clinic}},
}

func newTables(random *rand.Rand) *tables {
	column := func(rows, values int) (c []int) {
		for range rows {
			c = append(c, random.IntN(values))
		}
		return c
	}
	d := &tables{region: column(customerCount, 7), weight: column(partCount, 50), ward: column(patientCount, 5)}
	for range orderCount {
		d.orders = append(d.orders, order{random.IntN(customerCount), random.IntN(partCount), random.IntN(1000), random.Uint64()})
	}
	return d
}

func (d *tables) csv(s shard) string {
	var text strings.Builder
	if s.table == "orders" {
		text.WriteString("id,customer,part,amount,note\n")
		for id := s.remainder; id < orderCount; id += s.shards {
			o := d.orders[id]
			fmt.Fprintf(&text, "%d,%d,%d,%d,n%x\n", id, o.customer, o.part, o.amount, o.note)
		}
		return text.String()
	}
	header, values := "customer,region", d.region
	switch s.table {
	case "parts":
		header, values = "part,weight", d.weight
	case "patients":
		header, values = "customer,ward", d.ward
	}
	fmt.Fprintln(&text, header)
	for id := s.remainder; id < len(values); id += s.shards {
		fmt.Fprintf(&text, "%d,%d\n", id, values[id])
	}
	return text.String()
}

// topology writes the tables' files, and returns the cluster that holds them.
func (d *tables) topology(t *testing.T) testbed.Topology {
	topology := testbed.Topology{Default: calm, Dir: t.TempDir()}
	config := map[string]string{}
	for _, s := range shards {
		file := fmt.Sprint(s.table, s.remainder, ".csv")
		must(t, os.WriteFile(filepath.Join(topology.Dir, file), []byte(d.csv(s)), 0o600))
		for _, node := range s.nodes {
			config[node] += fmt.Sprintf("[tables.%s]\npath = %q\nlevel = %d\n", s.table, file, s.level)
			if s.replica != "" {
				config[node] += fmt.Sprintf("replica = %q\n", s.replica)
			}
		}
	}
	for _, node := range nodes {
		topology.Nodes = append(topology.Nodes, testbed.Node{
			Name: node, Level: levels[node], Disk: 64 << 20, Config: "memory_limit = '170MiB'\n" + config[node] + jobConfig(node) + streamConfig(node),
		})
	}
	return topology
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
