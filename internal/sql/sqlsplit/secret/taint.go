package secret

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
)

// taint is what a value is made from, as far as labels go.
type taint struct {
	// short holds the members that fall short of its columns.
	short Members
	// literals are those that have not been compared yet.
	literals []*sqltree.Node
}

// merge returns the taint of a value that is made from others.
func merge(taints ...taint) (all taint) {
	seen := map[*sqltree.Node]bool{}
	for _, o := range taints {
		all.short = all.short.With(o.short)
		for _, literal := range o.literals {
			if !seen[literal] {
				seen[literal] = true
				all.literals = append(all.literals, literal)
			}
		}
	}
	return all
}

// relation is the columns of a query, or of an item of FROM.
type relation struct {
	alias  string
	names  []string
	taints []taint
	// unnamed is the taints of further columns, which could have any name.
	unnamed []taint
	// unordered says that the columns' positions are not known.
	unordered bool
}

func (r relation) all() taint { return merge(slices.Concat(r.taints, r.unnamed)...) }

// opaque returns the relation with its names and positions forgotten, so that any column may be any other.
func (r relation) opaque() relation {
	return relation{alias: r.alias, unnamed: []taint{r.all()}, unordered: true}
}

// named returns the taints of the columns that are sure to have a name.
func (r relation) named(name string) (found []taint) {
	for i, own := range r.names {
		if sqltree.Same(own, name) {
			found = append(found, r.taints[i])
		}
	}
	return found
}

func (r relation) column(name string) taint { return merge(append(r.named(name), r.unnamed...)...) }

// beside returns the columns of both relations.
func (r relation) beside(other relation) relation {
	return relation{
		names: slices.Concat(r.names, other.names), taints: slices.Concat(r.taints, other.taints),
		unnamed: slices.Concat(r.unnamed, other.unnamed), unordered: r.unordered || other.unordered,
	}
}

func (r relation) renamed(names []string) relation {
	if len(names) > 0 && r.unordered {
		return r.opaque()
	}
	r.names = slices.Clone(r.names)
	copy(r.names, names)
	return r
}

// frame is what the names in one query can mean.
type frame struct {
	items []relation
	// aliases are the select list's.
	aliases relation
	ctes    []relation
	outer   *frame
}

// everything returns the taint of all the columns in reach.
func (f *frame) everything() (all taint) {
	for ; f != nil; f = f.outer {
		all = merge(all, joined(f.items).all())
	}
	return all
}

func joined(items []relation) (all relation) {
	for _, item := range items {
		all = all.beside(item)
	}
	return all
}

// lookup returns the taint of a dotted name.
func (f *frame) lookup(names []string) taint {
	var maybe []taint
	for at := f; at != nil; at = at.outer {
		found := at.aliases.named(names[0])
		for _, item := range at.items {
			found = append(found, item.named(names[0])...)
			maybe = append(maybe, item.unnamed...)
		}
		for _, item := range at.items {
			if len(names) > 1 && sqltree.Same(item.alias, names[0]) && len(item.named(names[1]))+len(item.unnamed) > 0 {
				return item.column(names[1])
			}
		}
		if len(found) > 0 {
			return merge(append(found, maybe...)...)
		}
	}
	// A whole row, a lambda's parameter, or a name that DuckDB made up.
	return f.everything()
}

func (f *frame) cte(name string) relation {
	for ; f != nil; f = f.outer {
		for _, cte := range slices.Backward(f.ctes) {
			if sqltree.Same(cte.alias, name) {
				return cte
			}
		}
	}
	return relation{}.opaque()
}

// withParameters returns the frame inside a lambda, whose parameters could stand for anything.
func (f *frame) withParameters(names []string) *frame {
	inner := &frame{outer: f, aliases: relation{names: names}}
	for range names {
		inner.aliases.taints = append(inner.aliases.taints, f.everything())
	}
	return inner
}

// star returns the columns of * or t.*, and perhaps some that it leaves out.
func (f *frame) star(star, q *sqltree.Node) relation {
	items := f.items
	if alias := star.Text("relation_name"); alias != "" {
		items = slices.DeleteFunc(slices.Clone(items), func(item relation) bool { return !sqltree.Same(item.alias, alias) })
	}
	if len(items) == 0 {
		return relation{taints: []taint{f.everything()}}.opaque()
	}
	out := joined(items)
	merged, natural := sqltree.MergedNames(q.Get("from_table"))
	out.unordered = out.unordered || natural || q.Get("from_table").Contains(sqltree.HidesRight) ||
		len(merged)+len(star.Items("exclude_list"))+len(star.Items("qualified_exclude_list")) > 0
	return out
}
