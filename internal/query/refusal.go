package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/sqlsplit"
	"github.com/edged/edged/internal/sqltree"
	"github.com/edged/edged/privacy"
)

// shownRefusals is how many forbidden shards a refusal spells out.
const shownRefusals = 4

// mayRead reports whether a shard has a copy that all the members may read.
func mayRead(read sqlsplit.Read, members ...privacy.Member) bool {
	return slices.ContainsFunc(read.Part.Copies, func(cp catalog.Copy) bool {
		label := read.Part.Label(cp.Node)
		return !slices.ContainsFunc(members, func(m privacy.Member) bool { return !label.Admits(m) })
	})
}

// refusal says which shards the requester may not read, by which rule, and what
// would change that. It is nil if there are none.
func refusal(reads []sqlsplit.Read, requester privacy.Member, snap discovery.Snapshot) error {
	var causes, changes []string
	var forbidden []sqlsplit.Read
	for _, read := range reads {
		if mayRead(read, requester) {
			continue
		}
		forbidden = append(forbidden, read)
		for _, cp := range read.Part.Copies {
			if why := cp.Label.Shortfall(requester); why != "" {
				causes = append(causes, fmt.Sprintf("table %s on node %s is labelled %v, and %s %s", read.Table.Name, cp.Node, cp.Label, requester.Name, why))
				changes = append(changes, change(cp, requester))
			}
		}
	}
	if len(forbidden) == 0 {
		return nil
	}
	if more := len(causes) - shownRefusals; more > 0 {
		causes = append(causes[:shownRefusals], fmt.Sprintf("and %d more shards", more))
		changes = append(changes[:shownRefusals], "likewise for the rest")
	}
	var options []string
	if nodes := permitted(reads, snap); len(nodes) > 0 {
		options = append(options, "ask at "+strings.Join(nodes, " or "))
	}
	if condition := avoiding(forbidden, requester); condition != "" {
		options = append(options, "leave those shards out with WHERE "+condition)
	}
	options = append(options, strings.Join(changes, ", and "))
	return fault.New(fault.Refused, "refused: %s", strings.Join(causes, "; ")).Fix("To permit it, %s.", strings.Join(options, "; or "))
}

// change returns the edit by which an owner would admit m to its copy.
func change(cp catalog.Copy, m privacy.Member) string {
	var edits []string
	if m.Level < cp.Label.Level {
		edits = append(edits, fmt.Sprintf("set level = %d", m.Level))
	}
	if _, excluded := cp.Label.Excluding(m); excluded {
		edits = append(edits, fmt.Sprintf("add %q to allow", m.Name))
	}
	return fmt.Sprintf("have %s %s under [tables.%s]", cp.Node, strings.Join(edits, " and "), cp.Table)
}

// permitted lists the nodes that may read every shard.
func permitted(reads []sqlsplit.Read, snap discovery.Snapshot) (names []string) {
	for _, n := range snap.Nodes {
		if n.Offer.SQL && !slices.ContainsFunc(reads, func(read sqlsplit.Read) bool { return !mayRead(read, n.Member) }) {
			names = append(names, n.Member.Name)
		}
	}
	return names[:min(len(names), shownRefusals)]
}

// avoiding returns a condition that leaves out the forbidden shards, if they are
// of one table and it has others.
func avoiding(forbidden []sqlsplit.Read, m privacy.Member) string {
	t := forbidden[0].Table
	var names []string
	for _, read := range forbidden {
		if read.Table != t {
			return ""
		}
		names = append(names, sqltree.Literal(read.Part.Name))
	}
	if !slices.ContainsFunc(t.Parts, func(p *catalog.Part) bool { return mayRead(sqlsplit.Read{Table: t, Part: p}, m) }) {
		return ""
	}
	return fmt.Sprintf("%s NOT IN (%s)", catalog.NodeColumn, strings.Join(names, ", "))
}
