// Package tpch is the benchmark's workload, derived from TPC-H: its data, its
// queries with their parameters, and the judging of answers.
package tpch

import (
	"regexp"
	"slices"
)

// Tables names the tables.
var Tables = []string{"customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"}

// Keys has the columns of each table's primary key, and then of each foreign key that is no prefix of another key.
var Keys = map[string][]string{
	"customer": {"c_custkey", "c_nationkey"},
	"lineitem": {"l_orderkey, l_linenumber", "l_partkey, l_suppkey", "l_suppkey"},
	"nation":   {"n_nationkey", "n_regionkey"},
	"orders":   {"o_orderkey", "o_custkey"},
	"part":     {"p_partkey"},
	"partsupp": {"ps_partkey, ps_suppkey", "ps_suppkey"},
	"region":   {"r_regionkey"},
	"supplier": {"s_suppkey", "s_nationkey"},
}

// ShardKeys has the column by whose ranges a table can be sharded, so that an order's lines lie with it.
var ShardKeys = map[string]string{"orders": "o_orderkey", "lineitem": "l_orderkey"}

// Quarters is the number of shards of a sharded table.
const Quarters = 4

// Shard is a table, or a quarter of one.
type Shard struct {
	Table string
	// Quarter counts from 1, and is 0 for the whole table.
	Quarter int
}

// Query is one of the 22, with its parameters in place.
type Query struct {
	Number int
	SQL    string
}

var word = regexp.MustCompile(`\w+`)

// Reads reports whether the query names the table.
func (q Query) Reads(table string) bool { return slices.Contains(word.FindAllString(q.SQL, -1), table) }
