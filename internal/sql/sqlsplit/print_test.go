//go:build cgo

package sqlsplit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/joinplan"
)

// outline builds indented text.
type outline struct {
	strings.Builder
	depth int
}

func (o *outline) line(format string, args ...any) {
	fmt.Fprintf(o, "%s%s\n", strings.Repeat("  ", o.depth), fmt.Sprintf(format, args...))
}

func (o *outline) indented(write func()) {
	o.depth++
	write()
	o.depth--
}

// sql writes a statement as it is, but for a line break around each subquery of one that is long.
func (o *outline) sql(prefix, text string) {
	const width = 110
	if len(prefix+text)+2*o.depth <= width {
		o.line("%s%s", prefix, text)
		return
	}
	// depth counts the open brackets of the subquery that began at start. text[:written] is done.
	var depth, start, written int
	for at, token := range sqltree.Tokens(text) {
		switch {
		case depth == 0 && token == "(" && strings.HasPrefix(text[at+1:], "SELECT "):
			depth, start = 1, at+1
		case depth > 0 && token == "(":
			depth++
		case depth > 1 && token == ")":
			depth--
		case depth == 1 && token == ")":
			depth = 0
			if at-start > width/3 {
				o.line("%s%s", prefix, text[written:start])
				o.indented(func() { o.sql("", text[start:at]) })
				prefix, written = "", at
			}
		}
	}
	o.line("%s%s", prefix, text[written:])
}

// printQuery shows a query's blocks, and what they ask of the catalog.
func printQuery(q *Query) string {
	var o outline
	o.block(q.root)
	var reads []string
	for _, r := range q.Reads {
		read := fmt.Sprintf("%s(%s)", r.Table.Name, strings.Join(r.Columns, ", "))
		if r.Cells {
			read += fmt.Sprintf(" as cells with %v", r.Measures)
		}
		reads = append(reads, read)
	}
	o.line("reads %s", cmp.Or(strings.Join(slices.Compact(reads), ", "), "nothing"))
	for _, pair := range slices.SortedFunc(maps.Keys(q.Asked), func(a, b Pair) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		o.line("asked whether %s.%s and %s.%s keep to one node: %v", pair[0].Table, pair[0].Column, pair[1].Table, pair[1].Column, q.Asked[pair])
	}
	if q.Wide {
		o.line("its lineage is unknown")
	}
	if len(q.outsiders) > 0 {
		o.line("outsiders: %v", q.outsiders)
	}
	if q.ignoresFacts {
		o.line("learns nothing")
	}
	return o.String()
}

func barredNote(barred []string) string {
	if len(barred) == 0 {
		return ""
	}
	return fmt.Sprintf("   -- kept from %v", barred)
}

func (o *outline) block(b *block) {
	o.line("block of %.0f rows%s", b.rows, strings.TrimSuffix(": "+b.does, ": "))
	o.indented(func() {
		for _, l := range b.leaves {
			o.leaf("leaf", l)
		}
		for _, p := range b.predicates {
			o.predicate(p)
		}
		for _, l := range b.inputs {
			o.leaf("input", l)
		}
		o.sql("top ", b.top+barredNote(b.barred))
		if p := b.partial; p != nil {
			o.sql("or at each shard ", p.shard)
			o.sql("and then ", p.top)
		}
	})
}

func (o *outline) leaf(role string, l *leaf) {
	head := role + " " + l.name
	if l.placeholder != "" {
		head += " as " + sqltree.Ident(l.placeholder)
	}
	if l.sharded() {
		var shards []string
		for _, parts := range l.shards() {
			shards = append(shards, parts[0].Name)
		}
		head += fmt.Sprintf(" at %v", shards)
	}
	if a := l.attach; a != nil {
		var needs []string
		for _, other := range a.needs {
			needs = append(needs, other.name)
		}
		head += fmt.Sprintf(", %s joined after %v", a.kind, needs)
	}
	var columns []string
	for _, c := range l.travelling() {
		columns = append(columns, c.id)
	}
	o.line("%s: %.0f rows of (%s)", head, l.rows(), strings.Join(columns, ", "))
	o.indented(func() {
		for i, filter := range l.where {
			o.line("filter %s%s", filter, barredNote(l.barred[i]))
		}
		if l.block != nil {
			o.block(l.block)
		}
	})
}

func (o *outline) predicate(p *predicate) {
	prefix := "predicate "
	if p.on != nil {
		prefix = "predicate on " + p.on.name + " "
	}
	o.sql(prefix, p.sql+barredNote(p.barred))
	var filters []string
	for _, k := range p.keys {
		filter := k.from.name + " to " + k.to.name
		if k.source != nil {
			filter += " (also from a scan without its labelled columns)"
		}
		filters = append(filters, filter)
	}
	if len(filters) > 0 {
		o.indented(func() { o.line("keys may go from %s", strings.Join(filters, ", and from ")) })
	}
}

// printPlan shows each fragment. Fragment n is read as the table piece<n>.
func printPlan(p *Plan, sites []joinplan.Site) string {
	var o outline
	for i, f := range p.Fragments {
		head := fmt.Sprintf("fragment %d at %s: %s -> %.0f rows, %.5g kB", i+1, sites[f.Site].Member.Name, cmp.Or(strings.Join(f.Does, "; "), "select"), f.Rows, math.Round(f.Bytes/100)/10)
		if !f.Label.Public() {
			head += ", " + f.Label.String()
		}
		if f.Text {
			head += ", as text"
		}
		o.line("%s", head)
		o.indented(func() { o.fragment(f) })
	}
	o.line("answered in %.0f ms", p.Time.Seconds()*1000)
	if p.Hashes {
		o.line("the sites must hash alike")
	}
	return o.String()
}

func (o *outline) fragment(f *Fragment) {
	var inputs []string
	for _, scan := range f.Scans {
		input := fmt.Sprintf("%s = %s(%s)", scan.Name, scan.Table, strings.Join(scan.Columns, ", "))
		if scan.Rule != "" {
			input += " as released"
		}
		if scan.Relies {
			input += " as proven"
		}
		inputs = append(inputs, input)
	}
	for _, piece := range f.Pieces {
		inputs = append(inputs, fmt.Sprint("piece", piece.Fragment+1))
	}
	if len(inputs) > 0 {
		o.line("reads %s", strings.Join(inputs, ", "))
	}
	for _, scan := range f.Scans {
		if scan.Times != "" {
			o.line("times of %s: %s", scan.Name, scan.Times)
		}
	}
	if f.SQL != "" {
		o.sql("", f.SQL)
	}
}
