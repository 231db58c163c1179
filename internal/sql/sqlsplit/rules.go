package sqlsplit

// Rules is a set of rewrites. None changes an answer, and each can be switched off to show that.
type Rules uint

// The rules.
const (
	// Blocks takes a query apart at all. Without it, every table goes to the requester.
	Blocks Rules = 1 << iota
	// Pushdown copies conditions into derived tables and the branches of set operations.
	Pushdown
	// Transitive passes equalities and constants along the join graph.
	Transitive
	// KeyFilters sends a join's keys ahead, so that only matching rows travel.
	KeyFilters
	// HashedKeys sends a Bloom filter in place of wide keys.
	HashedKeys
	// Partials has each shard start on an aggregate, a DISTINCT or a LIMIT over its table.
	Partials
	// Early does the same below a join.
	Early
	// Shardwise joins and groups within each shard, where a key is proven not to span two.
	Shardwise
)

func (r Rules) has(rule Rules) bool { return r&rule != 0 }
