package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// rota decides which node a client asks next.
type rota struct {
	// entry, if set, is the only node to ask until it hands the query on.
	self, entry string
	// able is nil until a node has said which ones may coordinate. The rest would fall
	// short too, and need not see the query's text.
	able []string
	// confidants, unless it is nil, has the only nodes that are to see the text. If optional is
	// set, the others may once none of those is left.
	confidants        []string
	optional, settled bool
	// asked holds the nodes that did not settle the question, and reasons why not.
	asked, reasons []string
}

func (r *rota) wants(n discovery.Node) bool {
	name := n.Member.Name
	switch {
	case !n.Offer.SQL || name == r.self || slices.Contains(r.asked, name):
		return false
	case r.confidants != nil && !slices.Contains(r.confidants, name):
		return false
	case r.able != nil:
		return slices.Contains(r.able, name)
	}
	return r.entry == "" || name == r.entry
}

// confide chooses the nodes that are cleared for all that the requester could be asking about, if there are any.
// A node that the user names is asked regardless.
func (r *rota) confide(w want, text string, requester privacy.Member, snap discovery.Snapshot) {
	switch {
	case r.entry != "" || r.settled:
	case w == wantTables:
		// Only such a node can show the requester every column that it may see.
		r.confidants, r.optional = confidants(func(string) bool { return true }, requester, snap), true
	default:
		// A condition on _node may be there to step round the very shards whose labels rule the others out.
		r.confidants = confidants(func(table string) bool { return mayName(text, table) }, requester, snap)
		r.optional = identifiers(text)[catalog.NodeColumn]
	}
}

// settle lets any node be asked from now on, and reports whether that is allowed and new.
func (r *rota) settle() bool {
	if r.confidants == nil || !r.optional {
		return false
	}
	r.confidants, r.settled = nil, true
	return true
}

// next returns the nearest wanted node that is alive.
func (r *rota) next(snap discovery.Snapshot) (name string, found bool) {
	nodes := slices.DeleteFunc(slices.Clone(snap.Nodes), func(n discovery.Node) bool { return !n.Alive || !r.wants(n) })
	if len(nodes) == 0 {
		return "", false
	}
	return slices.MinFunc(nodes, func(a, b discovery.Node) int {
		return cmp.Compare(snap.Link(r.self, a.Member.Name).RTT, snap.Link(r.self, b.Member.Name).RTT)
	}).Member.Name, true
}

func (r *rota) passOver(name, why string) {
	r.asked, r.reasons = append(r.asked, name), append(r.reasons, name+" "+why)
}

func (r *rota) handOn(name string, able []string) {
	r.passOver(name, "may not see all that the query reads")
	r.able = able
}

// failure says why no node is left.
func (r *rota) failure(snap discovery.Snapshot) error {
	reasons := slices.Clone(r.reasons)
	for _, n := range snap.Nodes {
		if r.wants(n) && n.Problem != "" {
			reasons = append(reasons, n.Member.Name+" cannot be used, as "+n.Problem)
		} else if r.wants(n) {
			reasons = append(reasons, n.Member.Name+" is down")
		}
	}
	if len(reasons) == 0 {
		return fault.New(fault.Unreachable, "%s has no SQL engine, and knows of no node that has one", r.self).
			Fix("Add an arm64 or amd64 node to the cluster, with a build of edged that has cgo.")
	}
	e := fault.New(fault.Unreachable, "no node can run the query for %s: %s", r.self, strings.Join(reasons, "; "))
	if r.entry != "" && r.able == nil {
		return e.Fix("Try again, or leave out --node.")
	}
	return e.Fix("Check those nodes with `edged peers`, bring one back, and try again.")
}
