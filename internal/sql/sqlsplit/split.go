package sqlsplit

import (
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqlsplit/rewrite"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/privacy"
)

// Options are what a split depends on, beside the query and the catalog.
type Options struct {
	Off Rules
	// Proven reports whether a pair is known to hold. A plan that relies on one
	// must run on the very rows that proved it: see Scan.Relies.
	Proven func(Pair) bool
	// Cells chooses, by Read.Use, the tables to read as cells if the query allows that.
	Cells []int
	// Members are all that could be sites. The split keeps literals from those that fall short of them.
	Members []privacy.Member
}

// Query is a statement that is split into blocks. It is immutable, and stays
// valid for as long as the catalog does.
type Query struct {
	// Asked holds each pair on which the split turned, and whether it was proven.
	Asked map[Pair]bool
	// Reads lists what the query needs of the shards.
	Reads []*Read
	// Wide says that the query's lineage is wanted but unknown, so that Reads may
	// have columns which do not shape the answer.
	Wide bool

	root      *block
	off       Rules
	outsiders secret.Members
	// ignoresFacts says that the plan must neither use nor add to what runs have
	// shown, since that depends on a literal which one of its sites may not see.
	ignoresFacts bool
}

// Split splits a query that came from package resolve, and that binds. The tables
// are from [catalog.Catalog.WithCells] if the options choose any cells.
func Split(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect, opts Options) (*Query, error) {
	q, err := split(query, tables, d, opts, nil)
	if err != nil {
		return nil, err
	}
	// Only a split shows which columns are read, and so whether there are outsiders.
	if outsiders := outsidersOf(q.root, query, tables, opts.Members); len(outsiders) > 0 {
		opts.Off = ^Rules(0)
		q, err = split(query, tables, d, opts, outsiders)
		if err != nil {
			return nil, err
		}
	}
	if err := typeConflict(q.root); err != nil {
		return nil, err
	}
	return q, nil
}

func split(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect, opts Options, outsiders secret.Members) (*Query, error) {
	query, literals := secret.Find(query, tables, opts.Members)
	b := newBuilder(query, tables, dialect.NewBinder(d), opts, literals, outsiders)

	query = rewrite.NarrowExists(query)
	lineageKnown := true
	if slices.ContainsFunc(resolve.Tables(query, tables), (*catalog.Table).Guarded) {
		query = rewrite.NumberUses(query)
		if len(opts.Cells) > 0 {
			query = rewrite.OverCells(query, opts.Cells, tables, b.binder)
		}
		query, lineageKnown = rewrite.NoteUnread(query, tables, d, b.names.separator)
	}
	query = rewrite.InlineCTEs(query, b.binder, b.names.separator)

	root, err := b.build(query)
	if err != nil {
		return nil, err
	}
	return &Query{
		Asked: b.locality.asked, Reads: gatherReads(root), Wide: !lineageKnown,
		root: root, off: opts.Off, outsiders: outsiders, ignoresFacts: b.secrecy.reachesBarred(root, opts.Members),
	}, nil
}

// typeConflict reports a column that is read, and whose shards disagree on its type.
func typeConflict(root *block) error {
	for l := range root.scans() {
		for _, c := range l.stored() {
			if why := l.table.Conflicts[c.index]; why != "" {
				return fault.New(fault.Invalid, "%s", why).
					Fix("Give it one type, with `type` under [tables.%s.columns.%s] in a node's edged.toml. If a few odd values made it text, `edged status` on that node shows one.", l.name, c.Name)
			}
		}
	}
	return nil
}
