package access

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// maxShown is how many obstacles, remedies or nodes a refusal spells out.
const maxShown = 4

// obstacle has the words for one: which it is, and how its owner would admit the member.
type obstacle struct {
	query.Obstacle
	cause, change string
}

// obstacles lists, each once, the labels that keep m from taking the paths. The words call m by the title.
func obstacles(denied []Path, m privacy.Member, title string) (found []obstacle) {
	for _, p := range denied {
		for _, cp := range p.Part.Copies {
			for _, o := range obstaclesAt(p, cp, m, title) {
				if !slices.ContainsFunc(found, func(other obstacle) bool { return other.cause == o.cause }) {
					found = append(found, o)
				}
			}
		}
	}
	return found
}

// obstaclesAt lists those that one copy's owner has set.
func obstaclesAt(p Path, cp catalog.Copy, m privacy.Member, title string) (found []obstacle) {
	kind := "table"
	if cp.Stream {
		kind = "stream"
	}
	check := func(what, section, column string, label privacy.Label) {
		if why := label.Shortfall(m); why != "" {
			found = append(found, obstacle{
				Obstacle: query.Obstacle{Node: cp.Node, Table: p.Table.Name, Column: column, Label: label, Why: title + " " + why},
				cause:    fmt.Sprintf("%s%s %s on node %s is labelled %v, and %s %s", what, kind, p.Table.Name, cp.Node, label, title, why),
				change:   fmt.Sprintf("have %s %s under %s", cp.Node, edits(label, m), section),
			})
		}
	}
	if p.Rule != nil {
		check("the release of ", "[[tables."+cp.Table+".release]]", "", p.LabelUnder(cp.Policy))
		return found
	}
	check("", "["+kind+"s."+cp.Table+"]", "", cp.Label)
	tableDenied := len(found) > 0
	for _, c := range cp.Labelled {
		isRead := slices.ContainsFunc(p.Sources(), func(name string) bool { return sqltree.Same(name, c.Column) })
		// A column that only has its table's label would say nothing new.
		stricter := c.Label.Level > cp.Label.Level || len(c.Label.Allow) > 0
		if isRead && (!tableDenied || stricter) {
			declared := c.Column
			if catalog.Find(cp.HiddenColumns(), c.Column) >= 0 {
				declared = cp.Time
			}
			check("column "+c.Column+" of ", "["+kind+"s."+cp.Table+".columns."+declared+"]", c.Column, c.Label)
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

// summarize returns the first few obstacles' causes, and the changes that would remove them.
func summarize(found []obstacle) (causes, changes string) {
	var causeList, changeList []string
	for _, o := range firstFew(found) {
		causeList = append(causeList, o.cause)
		changeList = append(changeList, o.change)
	}
	if more := len(found) - maxShown; more > 0 {
		causeList = append(causeList, fmt.Sprintf("and %d more", more))
		changeList = append(changeList, "likewise for the rest")
	}
	return strings.Join(causeList, "; "), strings.Join(changeList, ", and ")
}

func firstFew[T any](list []T) []T { return list[:min(len(list), maxShown)] }
