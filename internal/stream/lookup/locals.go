package lookup

import (
	"fmt"
	"iter"

	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// local is a table that a statement has at the home.
type local struct {
	name    string
	columns []catalog.Column
	rows    iter.Seq2[vector.Batch, error]
	// count is about how many those are.
	count int64
}

// instantsTable returns [plan.InstantsTable], given now() for each.
func instantsTable(now []int64) local {
	numbers := make([]int64, len(now))
	for i := range numbers {
		numbers[i] = int64(i)
	}
	rows := vector.Batch{Columns: []vector.Vector{{Type: vector.Bigint, Ints: numbers}, {Type: vector.TimestampTZ, Ints: now}}, Rows: len(now)}
	return local{
		name:    plan.InstantsTable,
		columns: []catalog.Column{{Name: plan.InstantColumn, Type: vector.Bigint.Name}, {Name: plan.NowColumn, Type: vector.TimestampTZ.Name}},
		rows:    func(yield func(vector.Batch, error) bool) { yield(rows, nil) },
		count:   int64(len(now)),
	}
}

// withLocals returns a statement that may read some tables until release.
func (c cluster) withLocals(sql string, locals []local, o Options) (st coordinator.Statement, release func()) {
	st = o.statement(sql)
	// What a few rows show is no guide to the next.
	st.Off.Learning = true
	var copies []catalog.Copy
	var releases []func()
	for _, l := range locals {
		input, release := c.Engine.Batches(l.name, l.columns, l.rows)
		releases = append(releases, release)
		st.Locals = append(st.Locals, query.LocalTable{Input: input, Provenance: o.Provenance})
		shard := catalog.Shard{Table: l.name, Policy: catalog.Policy{Label: o.Provenance.Label}, Columns: input.Columns(), Rows: roundUp(l.count)}
		for i := range shard.Columns {
			shard.Columns[i].Distinct = shard.Rows / sizeStep
		}
		copies = append(copies, catalog.Copy{Node: c.Node, Shard: shard})
	}
	st.Overlay = &coordinator.Overlay{Key: fmt.Sprint(copies), Apply: func(tables catalog.Catalog) catalog.Catalog {
		return append(catalog.Merge(copies, nil), tables...)
	}}
	return st, func() {
		for _, release := range releases {
			release()
		}
	}
}

// The planner is told of sizes in large steps, so that a query is seldom split anew.
const sizeStep, largestSize = 16, 1 << 40

func roundUp(rows int64) uint64 {
	rounded := int64(sizeStep)
	for rounded < min(rows, largestSize) {
		rounded *= sizeStep
	}
	return uint64(rounded)
}
