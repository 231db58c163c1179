package query

import (
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

// Explanation is a plan, and for an analysis what became of it.
type Explanation struct {
	// Fragments come each after those that it reads. The last yields the answer.
	Fragments []Explained
	Estimated time.Duration
	// Measured is zero unless the query was run.
	Measured time.Duration
	// Exact says that the search left no plan out.
	Exact bool
	// Continuous says that it is a continuous query's. What reads a stream then has no estimates.
	Continuous bool `msgpack:",omitempty"`
	Warnings   []string
	// Pass and Provenance are as in a [Result], for a bearer.
	Pass       exchange.Pass       `msgpack:"-"`
	Provenance exchange.Provenance `msgpack:"-"`
}

// Explained is one fragment.
type Explained struct {
	*sqlsplit.Fragment
	Node     string
	RuledOut []RuledOut
	// Detours are the transfers of its output that are expected to pass through a third node.
	Detours  []Detour
	Measured *Measurement
}

// Detour is a transfer to one node through another.
type Detour struct {
	To, Via string
}

// RuledOut is a node that may not see a fragment's output, and so could not have run it.
type RuledOut struct {
	Node, Why string
}

// RuleOut lists the nodes that fall short of a label, other than the one that holds its data.
func RuleOut(snap discovery.Snapshot, label privacy.Label, holder string) (out []RuledOut) {
	for _, n := range snap.Nodes {
		if why := label.Shortfall(n.Member); why != "" && n.Member.Name != holder {
			out = append(out, RuledOut{Node: n.Member.Name, Why: why})
		}
	}
	return out
}

// Measurement is what one fragment did.
type Measurement struct {
	Fragment int   `msgpack:"f"`
	Rows     int64 `msgpack:"r"`
	Bytes    int64 `msgpack:"b"`
	// Ready is when its output was, from the start of the query.
	Ready time.Duration `msgpack:"t"`
}
