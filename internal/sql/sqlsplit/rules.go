package sqlsplit

import "github.com/edged/edged/privacy"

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

// Key names a column of a table.
type Key struct{ Table, Column string }

// Pair is the claim that no value of either column, NULL included, is on more
// than one node. The two may be the same.
type Pair [2]Key

// Options are what a split depends on, beside the query and the catalog.
type Options struct {
	Off Rules
	// Proven reports whether a pair is known to hold. A plan that relies on one
	// must run on the very rows that proved it: see Scan.Relies.
	Proven func(Pair) bool
	// Cells chooses, by Read.Use, the tables to read as cells if the query allows that.
	Cells []int
	// Members are all that could be sites. The split keeps literals from those that fall short of them.
	Members []privacy.Member
	// outsiders are those that a first split found.
	outsiders members
}

func (s *splitter) uses(rule Rules) bool { return s.Off&rule == 0 }
