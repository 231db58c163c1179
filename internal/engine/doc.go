// Package engine is the node's DuckDB: it binds queries and runs fragments. In the
// daemon, it and the packages below it are the only cgo.
//
// An engine has two instances. The [Binder] is sealed off from files and holds only
// empty stubs, so any text may be given to it. The worker holds the data, and is given
// only text that the binder has shown to read its declared inputs and nothing else:
//
//	Fragment --Check--> Checked --Run--> Piece
//
// A fragment's inputs are other pieces, and scans of the node's shards. The engine knows
// nothing of where a shard's rows come from: a loader puts them in its [Store], or
// leaves them in files, and lends them to a query as a [Source].
//
// Continuous queries have a third instance, the [Evaluator], which is sealed too. It works out scalar
// expressions over rows that Go holds, in statements that stay open (statements.go, package direct).
//
// The worker's statements share memory_limit by a budget (budget.go), and what does not fit
// spills to the scratch folder (spill.go). A fragment that runs out of memory
// all the same is run again alone (run.go, gather.go).
package engine
