package api

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// Table is all the shards of one name.
type Table struct {
	Name    string   `json:"name"`
	Columns []Column `json:"columns"`
	Shards  []Shard  `json:"shards"`
	// Warnings tell of shards that are unavailable or that disagree.
	Warnings []string `json:"warnings,omitempty"`
}

// Shard is one node's part of a table.
type Shard struct {
	Node    string `json:"node"`
	Replica string `json:"replica,omitempty"`
	Stream  bool   `json:"stream,omitempty"`
	// State is "ready", "unavailable", "missing" from its node's config, or "down" if its node is.
	State string `json:"state"`
	Label Label  `json:"label"`
	// Hidden says that the asker falls short of the label, and is shown no count, and no column but those of its rules.
	Hidden     bool          `json:"hidden,omitempty"`
	RowsApprox uint64        `json:"rows_approx"`
	Columns    []ShardColumn `json:"columns"`
	Releases   []Release     `json:"releases,omitempty"`
}

// Access is a label, and the members that satisfy it.
type Access struct {
	Label   Label    `json:"label"`
	Readers []string `json:"readers"`
}

// ShardColumn is a column of a shard, and who may read it.
type ShardColumn struct {
	Column
	Access
}

// Release is a release rule, and who may have its cells.
type Release struct {
	Aggregates []string `json:"aggregates"`
	By         []string `json:"by"`
	MinRows    int      `json:"min_rows"`
	Unit       string   `json:"unit,omitempty"`
	Access
}

// Tables implements [Service].
func (d Data) Tables(ctx context.Context) ([]Table, error) {
	snap, all, err := d.Queries.Tables(ctx, d.bearer)
	tables := make([]Table, len(all))
	for i, t := range all {
		tables[i] = tableOf(t, snap)
	}
	return tables, err
}

func tableOf(t *catalog.Table, snap discovery.Snapshot) Table {
	table := Table{Name: t.Name, Columns: columnsOf(t.Columns)}
	table.Columns = slices.DeleteFunc(table.Columns, func(c Column) bool { return c.Name == catalog.Placeholder })
	for _, column := range slices.Sorted(maps.Keys(t.Conflicts)) {
		table.Warnings = append(table.Warnings, t.Conflicts[column])
	}
	for _, part := range t.Parts {
		if mismatch := part.Mismatch(); mismatch != "" {
			table.Warnings = append(table.Warnings, mismatch)
		}
		for _, cp := range part.Copies {
			shard := shardOf(cp, part.Policy(cp.Node), snap.Members())
			if n, _ := snap.Node(cp.Node); !n.Alive {
				shard.State = "down"
			} else if cp.Problem != "" {
				shard.State = "unavailable"
				if cp.Missing != catalog.Declared {
					shard.State = "missing"
				}
				table.Warnings = append(table.Warnings, fmt.Sprintf("table %s is unavailable on node %s: %s", t.Name, cp.Node, cp.Problem))
			}
			table.Shards = append(table.Shards, shard)
		}
	}
	return table
}

func shardOf(cp catalog.Copy, policy catalog.Policy, members []pki.Certificate) Shard {
	access := func(label privacy.Label) Access {
		a := Access{Label(label), []string{}}
		for _, m := range members {
			if label.Admits(m.Member()) {
				a.Readers = append(a.Readers, m.Name())
			}
		}
		return a
	}
	shard := Shard{Node: cp.Node, Replica: cp.Replica, Stream: cp.Stream, State: "ready", Label: Label(policy.Label), RowsApprox: cp.Rows, Columns: []ShardColumn{}}
	if cp.Hidden {
		shard.Hidden, shard.RowsApprox = true, 0
	}
	for _, c := range cp.Columns {
		shard.Columns = append(shard.Columns, ShardColumn{Column{c.Name, c.Type}, access(policy.Of(c.Name))})
	}
	for _, r := range policy.Releases {
		rule := Release{By: append([]string{}, r.By...), MinRows: r.MinRows, Unit: r.Unit, Access: access(r.Label)}
		for _, a := range r.Aggregates {
			rule.Aggregates = append(rule.Aggregates, a.String())
		}
		shard.Releases = append(shard.Releases, rule)
	}
	return shard
}
