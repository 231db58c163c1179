package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// shownRefusals is how many forbidden labels a refusal spells out.
const shownRefusals = 4

// Refusal is the error for a requester that falls short of labels.
type Refusal struct {
	words     *fault.Error
	Obstacles []Obstacle
}

func (r *Refusal) Error() string { return r.words.Error() }
func (r *Refusal) Unwrap() error { return r.words }

// Obstacle is one label that a member falls short of.
type Obstacle struct {
	// Column is empty unless the label is a column's.
	Node, Table, Column string
	Label               privacy.Label
	// Why says how the member falls short.
	Why string
}

// obstacle has the words for one: which it is, and how its owner would admit the member.
type obstacle struct {
	Obstacle
	cause, change string
}

// obstacles lists, each once, the labels that keep m, which goes by the title, from making the accesses.
func obstacles(denied []access, m privacy.Member, title string) (found []obstacle) {
	for _, a := range denied {
		for _, cp := range a.Part.Copies {
			kind := map[bool]string{false: "table", true: "stream"}[cp.Stream]
			// add reports whether the label is one.
			add := func(what, section, column string, label privacy.Label) bool {
				why := label.Shortfall(m)
				cause := fmt.Sprintf("%s%s %s on node %s is labelled %v, and %s %s", what, kind, a.Table.Name, cp.Node, label, title, why)
				if why != "" && !slices.ContainsFunc(found, func(o obstacle) bool { return o.cause == cause }) {
					found = append(found, obstacle{
						Obstacle{cp.Node, a.Table.Name, column, label, title + " " + why},
						cause, fmt.Sprintf("have %s %s under %s", cp.Node, edits(label, m), section),
					})
				}
				return why != ""
			}
			if a.rule != nil {
				add("the release of ", "[[tables."+cp.Table+".release]]", "", a.under(cp.Policy))
				continue
			}
			whole := add("", "["+kind+"s."+cp.Table+"]", "", cp.Label)
			for _, c := range cp.Labelled {
				// A column that only has its table's label would say nothing new.
				if isRead := slices.ContainsFunc(a.Sources(), func(name string) bool { return sqltree.Same(name, c.Column) }); isRead &&
					(!whole || c.Label.Level > cp.Label.Level || len(c.Label.Allow) > 0) {
					add("column "+c.Column+" of ", "["+kind+"s."+cp.Table+".columns."+c.Column+"]", c.Column, c.Label)
				}
			}
		}
	}
	return found
}

// edits returns those by which an owner would have a label admit m.
func edits(label privacy.Label, m privacy.Member) string {
	var list []string
	if m.Level < label.Level {
		list = append(list, fmt.Sprintf("set level = %d", m.Level))
	}
	if _, excluded := label.Excluding(m); excluded {
		list = append(list, fmt.Sprintf("add %q to allow", m.Name))
	}
	return strings.Join(list, " and ")
}

// spell returns the first few obstacles' causes, and their changes.
func spell(found []obstacle) (causes, changes string) {
	var a, b []string
	for _, o := range found[:min(len(found), shownRefusals)] {
		a, b = append(a, o.cause), append(b, o.change)
	}
	if more := len(found) - shownRefusals; more > 0 {
		a, b = append(a, fmt.Sprintf("and %d more", more)), append(b, "likewise for the rest")
	}
	return strings.Join(a, "; "), strings.Join(b, ", and ")
}

// refusal says what the requester may not read, by which label, and what would
// change that. It is nil if there is nothing.
func refusal(q *sqlsplit.Query, all []access, requester privacy.Member, bearer exchange.Bearer, snap discovery.Snapshot) error {
	denied := forbidden(all, requester)
	if len(denied) == 0 {
		return nil
	}
	found := obstacles(denied, requester, bearer.Title(requester.Name))
	var options, columns []string
	refused := &Refusal{}
	for _, o := range found {
		columns, refused.Obstacles = append(columns, o.Column), append(refused.Obstacles, o.Obstacle)
	}
	if columns = united(columns, nil); !slices.Contains(columns, "") && len(columns) > 0 {
		option := "neither select, filter, join, group nor sort by " + strings.Join(columns, " or ")
		if q.Wide {
			option += " (in this form of query, a * counts as all columns)"
		}
		options = append(options, option)
	}
	for _, a := range denied {
		for _, r := range a.offers(requester) {
			options = append(options, fmt.Sprintf("ask of %s only what its release rule gives: %v", a.Table.Name, r))
		}
	}
	options = united(options, nil)
	options = options[:min(len(options), shownRefusals)]
	level := levelFor(denied, requester)
	if node, isNode := snap.Node(requester.Name); !bearer.IsOwner() && level > requester.Level && level <= node.Member.Level {
		options = append(options, fmt.Sprintf("use a token from `edged token --level %d`", level))
	} else if !isNode { // A user is judged alike at every node, so it has nowhere else to ask.
		if level > requester.Level {
			options = append(options, fmt.Sprintf("have a holder of the cluster key run `edged member set %s --level %d`", requester.Name, level))
		}
	} else if nodes := able(all, snap); len(nodes) > 0 {
		options = append(options, "ask at "+strings.Join(nodes[:min(len(nodes), shownRefusals)], " or "))
	}
	if condition := avoiding(denied, requester); condition != "" {
		options = append(options, "leave those shards out with WHERE "+condition)
	}
	causes, changes := spell(found)
	refused.words = fault.New(fault.Refused, "refused: %s", causes).Fix("To permit it, %s.", strings.Join(append(options, changes), "; or "))
	return refused
}

// levelFor returns the least level at which m could make the accesses, or its own if none would do.
func levelFor(denied []access, m privacy.Member) privacy.Level {
	for raised := m; raised.Level <= privacy.MaxLevel; raised.Level++ {
		if len(forbidden(denied, raised)) == 0 {
			return raised.Level
		}
	}
	return m.Level
}

// able lists the nodes that run SQL and that, with the members, may make every access.
func able(all []access, snap discovery.Snapshot, members ...privacy.Member) (names []string) {
	for _, n := range snap.Nodes {
		if n.Offer.SQL && len(forbidden(all, append(slices.Clip(members), n.Member)...)) == 0 {
			names = append(names, n.Member.Name)
		}
	}
	return names
}

// avoiding returns a condition that leaves out the forbidden shards, if they are
// of one table and it has others.
func avoiding(denied []access, m privacy.Member) string {
	first := *denied[0].Read
	var names []string
	for _, a := range denied {
		if a.Table != first.Table {
			return ""
		}
		names = append(names, sqltree.Literal(a.Part.Name))
	}
	if !slices.ContainsFunc(first.Table.Parts, func(p *catalog.Part) bool {
		first.Part = p
		return access{Read: &first}.admits(m)
	}) {
		return ""
	}
	return fmt.Sprintf("%s NOT IN (%s)", catalog.NodeColumn, strings.Join(united(names, nil), ", "))
}

// unfit says that this node may not coordinate a query that its requester may ask.
type unfit struct {
	refusal *fault.Error
	// able lists the nodes that may.
	able []string
}

func (u *unfit) Error() string { return u.refusal.Error() }
func (u *unfit) Unwrap() error { return u.refusal }

// leastObstacles returns those of the node that comes closest to coordinating, since
// to admit the one that happened to be asked may take far more.
func leastObstacles(all []access, requester, asked privacy.Member, snap discovery.Snapshot) []obstacle {
	of := func(m privacy.Member) (found []obstacle, levelsShort privacy.Level) {
		denied := forbidden(all, requester, m)
		for _, a := range denied {
			for _, cp := range a.Part.Copies {
				levelsShort = max(levelsShort, a.label(cp.Node).Level-m.Level)
			}
		}
		return obstacles(denied, m, m.Name), levelsShort
	}
	least, leastShort := of(asked)
	for _, n := range snap.Nodes {
		found, short := of(n.Member)
		if n.Offer.SQL && len(found) > 0 && cmp.Or(cmp.Compare(short, leastShort), cmp.Compare(len(found), len(least))) < 0 {
			least, leastShort = found, short
		}
	}
	return least
}

// unfitness returns nil if every shard has a copy that both members may read.
func unfitness(all []access, requester, coordinator privacy.Member, snap discovery.Snapshot) error {
	if len(forbidden(all, requester, coordinator)) == 0 {
		return nil
	}
	return newUnfit(leastObstacles(all, requester, coordinator, snap), able(all, snap, requester))
}

func newUnfit(found []obstacle, able []string) error {
	causes, changes := spell(found)
	u := &unfit{fault.New(fault.Refused, "refused: no node that runs SQL may see all that the query reads: %s", causes).Fix("To permit it, %s.", changes), able}
	if len(u.able) == 0 {
		return &setback{err: u}
	}
	return u
}
