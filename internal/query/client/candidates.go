package client

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// candidates is the nodes that may yet be asked to coordinate one query.
type candidates struct {
	// entry, if set, is the only candidate until it names others.
	self, entry string
	// eligible is nil until a node has said which ones satisfy the query's labels. The
	// rest would fall short too, and need not see its text.
	eligible []string
	// cleared, unless it is nil, has the only nodes that may see the text. If optional is
	// set, the others may once none of those is left, and relaxed says that it has come to that.
	cleared           []string
	optional, relaxed bool
	// skipped holds the nodes that were asked in vain, and reasons why.
	skipped, reasons []string
}

func (c *candidates) includes(n discovery.Node) bool {
	name := n.Member.Name
	switch {
	case !n.Offer.SQL || name == c.self || slices.Contains(c.skipped, name):
		return false
	case c.cleared != nil && !slices.Contains(c.cleared, name):
		return false
	case c.eligible != nil:
		return slices.Contains(c.eligible, name)
	}
	return c.entry == "" || name == c.entry
}

// restrict keeps the nodes that are cleared for all that the requester could be asking
// about, if there are any. A node that the user names is asked regardless.
func (c *candidates) restrict(want protocol.Want, text string, requester privacy.Member, snap discovery.Snapshot) {
	if c.entry != "" || c.relaxed {
		return
	}
	if want == protocol.WantTables {
		// Only such a node can show the requester every column that it may see.
		c.cleared = clearedNodes(func(string) bool { return true }, requester, snap)
		c.optional = true
		return
	}
	c.cleared = clearedNodes(func(table string) bool { return mayName(text, table) }, requester, snap)
	// A condition on _node may be there to leave out the very shards whose labels rule the others out.
	c.optional = query.Identifiers(text)[catalog.NodeColumn]
}

func (c *candidates) canRelax() bool { return c.cleared != nil && c.optional }

// relax undoes restrict, for good.
func (c *candidates) relax() { c.cleared, c.relaxed = nil, true }

// nearest returns the nearest candidate that is alive.
func (c *candidates) nearest(snap discovery.Snapshot) (name string, found bool) {
	nodes := slices.DeleteFunc(slices.Clone(snap.Nodes), func(n discovery.Node) bool { return !n.Alive || !c.includes(n) })
	if len(nodes) == 0 {
		return "", false
	}
	return slices.MinFunc(nodes, func(a, b discovery.Node) int {
		return cmp.Compare(snap.Link(c.self, a.Member.Name).RTT, snap.Link(c.self, b.Member.Name).RTT)
	}).Member.Name, true
}

func (c *candidates) skip(name, why string) {
	c.skipped = append(c.skipped, name)
	c.reasons = append(c.reasons, name+" "+why)
}

// redirect skips a node that falls short of a label, in favour of those that it says do not.
func (c *candidates) redirect(name string, eligible []string) {
	c.skip(name, "may not see all that the query reads")
	c.eligible = eligible
}

// failure says why no candidate is left.
func (c *candidates) failure(snap discovery.Snapshot) error {
	reasons := slices.Clone(c.reasons)
	for _, n := range snap.Nodes {
		switch {
		case !c.includes(n):
		case n.Problem != "":
			reasons = append(reasons, n.Member.Name+" cannot be used, as "+n.Problem)
		default:
			reasons = append(reasons, n.Member.Name+" is down")
		}
	}
	if len(reasons) == 0 {
		return fault.New(fault.Unreachable, "%s has no SQL engine, and knows of no node that has one", c.self).
			Fix("Add an arm64 or amd64 node to the cluster, with a build of edged that has cgo.")
	}
	e := fault.New(fault.Unreachable, "no node can run the query for %s: %s", c.self, strings.Join(reasons, "; "))
	if c.entry != "" && c.eligible == nil {
		return e.Fix("Try again, or leave out --node.")
	}
	return e.Fix("Check those nodes with `edged peers`, bring one back, and try again.")
}
