// Package sqlsplit turns a query into blocks of joins that joinplan can order
// and place, and a plan for those blocks into fragments of SQL.
//
// It never evaluates SQL, and understands as little of it as it can. From each
// SELECT it takes only what it is sure of: the tables, and the conditions whose
// every name it can resolve. The rest, the top, stays in the user's own words
// for DuckDB to bind. So
//
//	SELECT w.name, avg(cost) FROM visits v JOIN wards w USING (ward)
//	WHERE cost > 10 GROUP BY ALL
//
// becomes two leaves, one of them filtered, a predicate between them, and the top
//
//	SELECT name, avg(cost) FROM <the join> GROUP BY ALL
//
// The phases are:
//
//  1. Resolve: tell tables from CTEs, and give _node to the SELECTs that name it.
//  2. Narrow: where columns have labels, note those that do not shape the answer,
//     and read a table's cells in place of its rows if that is asked for. Note
//     too the literals that some member may not see.
//  3. Split: make a block of each SELECT. One that cannot be taken apart runs
//     whole, over inputs that are filtered and pruned. Each block is bound again
//     and must yield the types that the original did, or a plainer way is tried.
//     Rules then move work towards the shards.
//  4. Plan: estimate, ask joinplan, and cut its steps into fragments where data
//     crosses a link.
package sqlsplit

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Query is a statement that is split into blocks. It is immutable, and stays
// valid for as long as the catalog does.
type Query struct {
	root      *block
	off       Rules
	outsiders members
	// blind says that what runs have shown must not sway the plan, as it depends on a literal that a site may not see.
	blind bool
	// Asked holds each pair on which the split turned, and whether it was proven.
	Asked map[Pair]bool
	// Reads lists what the query needs of the shards.
	Reads []*Read
	// Wide says that the query's lineage is wanted but unknown, so that Reads may
	// have columns which do not shape the answer.
	Wide bool
}

type splitter struct {
	binder *dialect.Binder
	Options
	asked   map[Pair]bool
	catalog catalog.Catalog
	// mark is in every name that we make, and in no text of the user's.
	mark  string
	names int
	// numbers matches what makes those names unique.
	numbers *regexp.Regexp
	// declared holds every folded name that the query or its tables define.
	declared map[string]bool
	// whole forbids blocks, as a collation does: a type does not show one, so it
	// would be lost wherever a value was cut off from its consumer.
	whole bool

	// secrets has the members that are barred from each.
	secrets []members

	columns map[string]*column
	// A query may be met again when its parent falls back to a plainer split.
	blocks map[*sqltree.Node]*block
}

// Split splits a query that came from Resolve, and that binds. The tables are from
// [catalog.Catalog.WithCells] if the options choose any cells.
func Split(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect, opts Options) (*Query, error) {
	s := &splitter{
		binder: dialect.NewBinder(d), Options: opts, asked: map[Pair]bool{}, catalog: tables, mark: "#",
		whole:   opts.Off&Blocks != 0 || query.Contains(func(n *sqltree.Node) bool { return n.Class() == "COLLATE" }),
		columns: map[string]*column{},
		blocks:  map[*sqltree.Node]*block{},
	}
	asked := query
	s.declared = resolve.Declared(query, s.catalog)
	query = s.markSecrets(query)
	// A secret can be taken for one of our names only if it has their quotes.
	text := sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		if isSecret(n) && !strings.Contains(n.Text("literal", "text"), `"`) {
			return sqltree.Null()
		}
		return n
	}).JSON()
	for _, t := range resolve.Tables(query, tables) {
		text += fmt.Sprint(t.Name, t.Columns)
		for _, part := range t.Parts {
			text += part.Name
		}
	}
	for strings.Contains(text, s.mark) {
		s.mark += "#"
	}
	query, narrowed := narrowExists(query), true
	if slices.ContainsFunc(resolve.Tables(query, tables), (*catalog.Table).Guarded) {
		if query = numberUses(query); len(opts.Cells) > 0 {
			query = s.overCells(query)
		}
		query, narrowed = s.narrow(query)
	}
	if query = s.inlineCTEs(query); s.uses(Pushdown) && !s.whole {
		query = s.pushDown(query)
	}
	root, err := s.block(query)
	if err != nil {
		return nil, err
	}
	if opts.outsiders == nil {
		if opts.outsiders = s.outsidersOf(root, asked); opts.outsiders != nil {
			opts.Off = ^Rules(0)
			return Split(asked, tables, d, opts)
		}
	}
	return &Query{root: root, outsiders: opts.outsiders, off: opts.Off, blind: s.exposed(root), Asked: s.asked, Reads: root.gatherReads(), Wide: !narrowed}, root.conflict()
}

// unique returns a name that nothing else has, and that recalls base.
func (s *splitter) unique(base string) string {
	s.names++
	return base + s.mark + strconv.Itoa(s.names)
}

// block splits a closed query in the finest way that keeps its types.
func (s *splitter) block(query *sqltree.Node) (*block, error) {
	if b := s.blocks[query]; b != nil {
		return b, nil
	}
	want := s.binder.Columns(query)
	if want == nil {
		_, err := dialect.Describe(s.binder, query)
		return nil, fmt.Errorf("the query does not bind once it is rewritten: %w", err)
	}
	ways := []func(*sqltree.Node) *draft{s.asRewrittenJoin, s.asJoin, s.overBlocks, s.overScans}
	if s.whole {
		ways = ways[3:]
	}
	var err error
	for _, way := range ways {
		if d := way(query); d != nil {
			if s.blocks[query], err = s.seal(d, want); err == nil {
				return s.blocks[query], nil
			}
		}
	}
	return nil, fmt.Errorf("the query cannot be split: %w", err)
}
