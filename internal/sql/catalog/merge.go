package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Copy is a shard at the node that offers it.
type Copy struct {
	Node string
	Shard
}

// Part is one shard of a table, with all its copies.
type Part struct {
	// Name is the value of NodeColumn: the replica name, or else the owner's.
	Name   string
	Copies []Copy
}

// Table is all the shards of one name.
type Table struct {
	Name  string
	Parts []*Part
	// Columns unite the shards' columns by name. There are none while no shard
	// can be read.
	Columns []Column
	// Conflicts explains, by index, each column whose types do not unite.
	Conflicts map[int]string

	// Source is set if this is a table of cells, whose last columns hold the Measures.
	Source   *Table              `msgpack:"-"`
	Measures []release.Aggregate `msgpack:"-"`
}

// Catalog is the cluster's tables, sorted by name.
type Catalog []*Table

// Table returns the named table, or nil.
func (c Catalog) Table(name string) *Table {
	if i := slices.IndexFunc(c, func(t *Table) bool { return sqltree.Same(t.Name, name) }); i >= 0 {
		return c[i]
	}
	return nil
}

// Parts groups copies into tables and shards. It leaves the columns to [Merge].
func Parts(copies []Copy) Catalog {
	copies = slices.SortedStableFunc(slices.Values(copies), func(a, b Copy) int {
		return cmp.Or(cmp.Compare(sqltree.Fold(a.Table), sqltree.Fold(b.Table)),
			cmp.Compare(a.part(), b.part()), cmp.Compare(a.Replica, b.Replica), cmp.Compare(a.Node, b.Node))
	})
	var c Catalog
	for i, cp := range copies {
		if i == 0 || !sqltree.Same(copies[i-1].Table, cp.Table) {
			c = append(c, &Table{Name: cp.Table})
		}
		t := c[len(c)-1]
		// Only a shared replica name makes copies: a replica that is named after
		// a node is not that node's own shard.
		if len(t.Parts) == 0 || cp.Replica == "" || cp.Replica != copies[i-1].Replica {
			t.Parts = append(t.Parts, &Part{Name: cp.part()})
		}
		part := t.Parts[len(t.Parts)-1]
		part.Copies = append(part.Copies, cp)
	}
	return c
}

func (c Copy) part() string { return cmp.Or(c.Replica, c.Node) }

// Merge groups copies into tables and unites their columns. common returns the
// type that holds the values of two others, if there is one.
func Merge(copies []Copy, common func(a, b string) (string, bool)) Catalog {
	c := Parts(copies)
	for _, t := range c {
		t.unite(common)
	}
	return c
}

func (t *Table) unite(common func(a, b string) (string, bool)) {
	t.Conflicts = map[int]string{}
	var firsts []string // for each column, where its type came from
	for _, part := range t.Parts {
		for _, cp := range part.Copies {
			for _, col := range cp.Columns {
				i := Find(t.Columns, col.Name)
				if i < 0 {
					i = len(t.Columns)
					t.Columns = append(t.Columns, Column{Name: col.Name, Type: Untyped})
					firsts = append(firsts, "")
				}
				have, here := &t.Columns[i], fmt.Sprintf("%s on node %s", col.Type, cp.Node)
				switch {
				case col.Type == Untyped || col.Blank || col.Type == have.Type || t.Conflicts[i] != "":
				case have.Type == Untyped:
					have.Type, firsts[i] = col.Type, here
				default:
					if typ, ok := common(have.Type, col.Type); ok && unites(have.Type, typ) && unites(col.Type, typ) {
						have.Type = typ
					} else {
						t.Conflicts[i] = fmt.Sprintf("column %s of table %s is %s but %s", have.Name, t.Name, firsts[i], here)
					}
				}
			}
		}
	}
	for i := range t.Columns {
		col := &t.Columns[i]
		if col.Type == Untyped {
			col.Type = "VARCHAR"
		}
		col.Distinct = t.distinct(col.Name)
	}
}

func unites(from, to string) bool { return sqltype.Unites(sqltype.Of(from), sqltype.Of(to)) }

// distinct guesses a column's values across shards: those of a key add up, and
// those of a category repeat.
func (t *Table) distinct(column string) uint64 {
	var keys, categories uint64
	for _, part := range t.Parts {
		cp := part.Copies[0]
		if i := Find(cp.Columns, column); i >= 0 && cp.Columns[i].Distinct*8 > cp.Rows {
			keys += cp.Columns[i].Distinct
		} else if i >= 0 {
			categories = max(categories, cp.Columns[i].Distinct)
		}
	}
	return max(keys, categories, 1)
}

// Rows returns the rounded row count of the largest copy.
func (p *Part) Rows() (rows uint64) {
	for _, cp := range p.Copies {
		rows = max(rows, cp.Rows)
	}
	return rows
}

// HeldBy reports whether a node has a copy.
func (p *Part) HeldBy(node string) bool {
	return slices.ContainsFunc(p.Copies, func(cp Copy) bool { return cp.Node == node })
}

// IsStream reports whether some shard is a stream's.
func (t *Table) IsStream() bool { return t.anyCopy(func(cp Copy) bool { return cp.Stream }) }
