package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/internal/ordered"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// CheckRequester returns a [*query.Refusal] unless the requester may take every path.
// If wide is set, the query is of a form in which a * reads all columns.
func (who Parties) CheckRequester(paths []Path, wide bool, snap discovery.Snapshot) error {
	denied := forbidden(paths, who.Requester)
	if len(denied) == 0 {
		return nil
	}
	found := obstacles(denied, who.Requester, who.Bearer.Title(who.Requester.Name))
	remedies := slices.Concat(rewrites(denied, found, wide, who.Requester), who.otherClearances(paths, denied, snap))
	if condition := avoiding(denied, who.Requester); condition != "" {
		remedies = append(remedies, "leave those shards out with WHERE "+condition)
	}
	causes, changes := summarize(found)
	refusal := &query.Refusal{Fault: fault.New(fault.Refused, "refused: %s", causes).Fix("To permit it, %s.", strings.Join(append(remedies, changes), "; or "))}
	for _, o := range found {
		refusal.Obstacles = append(refusal.Obstacles, o.Obstacle)
	}
	return refusal
}

// rewrites lists the ways to ask for less: without some columns, or only what a release rule gives.
func rewrites(denied []Path, found []obstacle, wide bool, requester privacy.Member) (remedies []string) {
	var columns []string
	for _, o := range found {
		columns = ordered.Add(columns, o.Column)
	}
	if len(columns) > 0 && !slices.Contains(columns, "") {
		remedy := "neither select, filter, join, group nor sort by " + strings.Join(columns, " or ")
		if wide {
			remedy += " (in this form of query, a * counts as all columns)"
		}
		remedies = append(remedies, remedy)
	}
	for _, p := range denied {
		for _, r := range p.rulesFor(requester) {
			remedies = ordered.Add(remedies, fmt.Sprintf("ask of %s only what its release rule gives: %v", p.Table.Name, r))
		}
	}
	return firstFew(remedies)
}

// otherClearances lists the ways to ask the same query with a clearance that would do.
func (who Parties) otherClearances(paths, denied []Path, snap discovery.Snapshot) []string {
	level := leastLevel(denied, who.Requester)
	higher := level > who.Requester.Level
	node, isNode := snap.Node(who.Requester.Name)
	switch {
	case higher && !who.Bearer.IsOwner() && level <= node.Member.Level:
		return []string{fmt.Sprintf("use a token from `edged token --level %d`", level)}
	case higher && !isNode:
		return []string{fmt.Sprintf("have a holder of the cluster key run `edged member set %s --level %d`", who.Requester.Name, level)}
	case !isNode:
		return nil // A user is judged alike at every node, so it has nowhere else to ask.
	}
	if nodes := eligible(paths, snap); len(nodes) > 0 {
		return []string{"ask at " + strings.Join(firstFew(nodes), " or ")}
	}
	return nil
}

// leastLevel returns the least level at which m could take the paths, or its own if none would do.
func leastLevel(denied []Path, m privacy.Member) privacy.Level {
	for raised := m; raised.Level <= privacy.MaxLevel; raised.Level++ {
		if len(forbidden(denied, raised)) == 0 {
			return raised.Level
		}
	}
	return m.Level
}

// avoiding returns a condition that leaves out the forbidden shards, if they are
// of one table and it has others.
func avoiding(denied []Path, m privacy.Member) string {
	table := denied[0].Table
	var names []string
	for _, p := range denied {
		if p.Table != table {
			return ""
		}
		names = ordered.Add(names, sqltree.Literal(p.Part.Name))
	}
	for _, part := range table.Parts {
		other := *denied[0].Read
		other.Part = part
		if (Path{Read: &other}).admits(m) {
			return fmt.Sprintf("%s NOT IN (%s)", catalog.NodeColumn, strings.Join(names, ", "))
		}
	}
	return ""
}
