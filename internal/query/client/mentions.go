package client

import (
	"slices"
	"strings"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/access"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// A member with no engine cannot parse its query. This is what it can tell from the text.

// mayName reports whether a text has a name anywhere, in any quotes.
func mayName(text, name string) bool {
	bare := strings.NewReplacer(`"`, "", "'", "")
	return strings.Contains(sqltree.Fold(bare.Replace(text)), sqltree.Fold(bare.Replace(name)))
}

// tablesNamed returns the folded names of the cluster's tables that are among a text's identifiers.
func tablesNamed(text string, snap discovery.Snapshot) (names []string) {
	words := query.Identifiers(text)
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

// clearedNodes returns the nodes that run SQL and may see a query's text. Its literals
// take the labels of the columns that they are compared with, and those may be any that the requester can read.
func clearedNodes(mentioned func(table string) bool, requester privacy.Member, snap discovery.Snapshot) (names []string) {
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
		if n.Offer.SQL && access.ClearedAsWell(tables, named, n.Member, requester) {
			names = append(names, n.Member.Name)
		}
	}
	return names
}
