// Package sqlsplit turns a query into blocks of joins that joinplan can order
// and place, and a plan for those blocks into fragments of SQL.
//
// It never evaluates SQL, and understands as little of it as it can. From each
// SELECT it takes only what it is sure of: the tables, and the conditions whose
// every name it can resolve. The rest, the top, stays in the user's own words
// for DuckDB to bind.
//
// # A query
//
// Take visits, with a shard at each of two nodes, and a small table of wards at
// the node that is asked:
//
//	SELECT name, avg(cost) FROM visits JOIN wards USING (ward) WHERE cost > 10 GROUP BY ALL
//
// [Split] makes one block of it. Each column gets an id that no other has, and
// the top reads the join through a view that gives the user's names back:
//
//	leaf       visits (ward#2, cost#4), filtered by cost#4 > 10
//	leaf       wards (ward#5, name#6)
//	predicate  ward#2 = ward#5
//	top        SELECT name, avg(cost) FROM (SELECT name#6 AS name, cost#4 AS cost FROM join#8) GROUP BY ALL
//
// The rule [Early] then finds that visits has few wards, and puts in its place a
// leaf that groups each shard by ward#2 and yields the states of avg. [Query.Plan]
// gives the block to joinplan, and writes the steps that come back as three
// fragments. At each shard one scans, filters and groups. At the requester one
// unites their pieces, joins wards, and runs the top, which merges the states.
//
// The files in testdata show this for each kind of query and each rule.
//
// # Phases
//
// Package resolve has told tables from CTEs, and the query binds. [Split] then
// depends on the catalog alone, so its result can be kept:
//
//  1. Find the literals that some member may not see (package secret). Every later
//     phase asks secrecy before it moves an expression to the shards.
//  2. Rewrite the tree (package rewrite, then pushdownRule).
//  3. Build a draft of each SELECT (builder). As a rule it is a join of leaves under
//     a top. One that cannot be taken apart runs whole, over filtered inputs.
//  4. Apply the rules that move work to the shards (a type in each rule_*.go).
//  5. Assemble the draft into a block (assembler): print its SQL, prune its shards,
//     and estimate its rows (estimator). The block is bound again and must yield the
//     types that the SELECT did. If not, phase 3 tries a plainer draft.
//
// Phases 3 to 5 run once for each nested block, from the inside out. [Query.Plan]
// depends on the state of the cluster:
//
//  6. Describe the blocks to joinplan (planner), which orders and places their steps.
//  7. Write the steps as fragments (emitter), a new one wherever rows cross a link
//     or are read twice.
//
// After a run, [Plan.Learn] turns the fragments' true sizes into better estimates.
//
// # Placeholders
//
// A block's SQL is printed once, before there is a plan. So wherever it reads rows
// that a plan supplies, it has a made-up name such as join#8, a placeholder, which
// the emitter replaces with a subquery. The # is a separator that is in no text of
// the user's, and so neither is a placeholder.
package sqlsplit
