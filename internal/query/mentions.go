package query

import (
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// A member with no engine cannot parse its query. This is what it can tell from the text.

// identifiers returns the words and the quoted names of a text, folded.
func identifiers(text string) map[string]bool {
	words := map[string]bool{}
	for _, token := range sqltree.Tokens(text) {
		words[sqltree.Fold(strings.Trim(token, `"`))] = true
	}
	return words
}

// mayName reports whether a text has a name anywhere, in any quotes.
func mayName(text, name string) bool {
	bare := strings.NewReplacer(`"`, "", "'", "")
	return strings.Contains(sqltree.Fold(bare.Replace(text)), sqltree.Fold(bare.Replace(name)))
}

// tablesNamed returns the folded names of the cluster's tables that are among a text's identifiers.
func tablesNamed(text string, snap discovery.Snapshot) (names []string) {
	words := identifiers(text)
	for _, n := range snap.Nodes {
		for _, t := range n.Offer.Tables {
			if name := sqltree.Fold(t.Name); words[name] && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// clearedAsWell reports whether m satisfies each label on the named tables that the requester does.
func clearedAsWell(tables []discovery.Table, named []string, m, requester privacy.Member) bool {
	return !slices.ContainsFunc(tables, func(t discovery.Table) bool {
		return slices.ContainsFunc(named, func(name string) bool { return sqltree.Same(name, t.Name) }) &&
			slices.ContainsFunc(t.Labels, func(l privacy.Label) bool { return l.Admits(requester) && !l.Admits(m) })
	})
}

// confidants returns the nodes that run SQL and may see a query's text. Its literals
// take the labels of the columns that they are compared with, and those may be any that the requester can read.
func confidants(mentioned func(table string) bool, requester privacy.Member, snap discovery.Snapshot) (names []string) {
	var tables []discovery.Table
	var named []string
	for _, n := range snap.Nodes {
		for _, t := range n.Offer.Tables {
			if len(t.Labels) > 0 && mentioned(t.Name) {
				tables, named = append(tables, t), append(named, t.Name)
			}
		}
	}
	for _, n := range snap.Nodes {
		if n.Offer.SQL && clearedAsWell(tables, named, n.Member, requester) {
			names = append(names, n.Member.Name)
		}
	}
	return names
}
