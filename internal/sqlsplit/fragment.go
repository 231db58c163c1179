package sqlsplit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/sqltree"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// Fragment is one statement at one site.
type Fragment struct {
	Site int
	// SQL reads Scans and Pieces by their names, and no other table.
	SQL    string
	Scans  []Scan
	Pieces []Piece
	// Does lists its steps in words, from the first to run.
	Does []string

	// Rows, Bytes and Ready are estimates of its output, and Label what the
	// planner expects the site to find.
	Rows, Bytes float64
	Ready       time.Duration
	Label       privacy.Label
}

// Scan is a fragment's read of its site's own shard.
type Scan struct {
	Name, Table string
	Columns     []string
	// Schema is the shard's as the plan knew it.
	Schema uint64
}

// Piece is a fragment's read of an earlier one's output.
type Piece struct {
	Name     string
	Fragment int
}

type cutter struct {
	*planner
	fragments []*Fragment
	readers   map[*joinplan.Step]int
	made      map[*joinplan.Step]int
}

// cut makes a fragment of each step whose output leaves its site or is read twice.
func (pl *planner) cut(plan *joinplan.Plan, requester int) []*Fragment {
	c := &cutter{planner: pl, readers: map[*joinplan.Step]int{}, made: map[*joinplan.Step]int{}}
	c.count(plan.Root)
	root := plan.Root
	last := c.fragment(root)
	if root.Site == requester {
		return c.fragments
	}
	delivery := &Fragment{Site: requester, Does: []string{"deliver"}, Rows: root.Rows, Bytes: root.Bytes, Ready: plan.Time, Label: root.Label}
	delivery.SQL = delivery.read(last)
	return append(c.fragments, delivery)
}

func (c *cutter) count(step *joinplan.Step) {
	if c.readers[step]++; c.readers[step] == 1 {
		for _, in := range step.Inputs {
			c.count(in)
		}
	}
}

func (c *cutter) fragment(step *joinplan.Step) int {
	if _, ok := c.made[step]; !ok {
		f := &Fragment{Site: step.Site, Rows: step.Rows, Bytes: step.Bytes, Ready: step.Ready, Label: step.Label}
		f.SQL = c.sql(step, f)
		c.made[step], c.fragments = len(c.fragments), append(c.fragments, f)
	}
	return c.made[step]
}

// input returns the query by which fragment f gets a step's rows.
func (c *cutter) input(step *joinplan.Step, f *Fragment) string {
	if step.Site == f.Site && c.readers[step] == 1 {
		return c.sql(step, f)
	}
	return f.read(c.fragment(step))
}

func (f *Fragment) read(fragment int) string {
	// The user's CTEs all have our mark in their names, so none can hide this one.
	piece := Piece{Name: "piece" + strconv.Itoa(fragment+1), Fragment: fragment}
	if !slices.Contains(f.Pieces, piece) {
		f.Pieces = append(f.Pieces, piece)
	}
	return "SELECT * FROM " + piece.Name
}

func (c *cutter) sql(step *joinplan.Step, f *Fragment) (sql string) {
	in := make([]string, len(step.Inputs))
	for i, input := range step.Inputs {
		in[i] = c.input(input, f)
	}
	b, l := c.blocks[step.Block], c.leaves[step.Relation]
	var does string
	switch step.Op {
	case joinplan.OpScan:
		sql, does = c.scan(step, f), "scan "+l.name
	case joinplan.OpPartial:
		sql, does = b.fillJoin(b.partial.shard, in[0]), b.partial.does
	case joinplan.OpUnion:
		sql, does = "("+strings.Join(in, ") UNION ALL (")+")", fmt.Sprintf("unite %d shards of %s", len(in), l.name)
		if len(in) == 0 {
			sql = stub(l.travelling())
		}
	case joinplan.OpKeys:
		sql, does = c.keys[step.Key].take(in[0]), "take keys for "+c.keys[step.Key].to.name
	case joinplan.OpReduce:
		sql, does = c.keys[step.Key].reduce(in[0], in[1]), "filter by keys of "+c.keys[step.Key].from.name
	case joinplan.OpJoin:
		sql, does = c.join(step, in[0], in[1])
	case joinplan.OpFinish:
		sql, does = c.finish(step, in), b.finish
	}
	if does != "" {
		f.Does = append(f.Does, does)
	}
	return sql
}

func ids(columns []*column) (list []string) {
	for _, c := range columns {
		list = append(list, sqltree.Ident(c.id))
	}
	return list
}

// filtered returns the leaf's rows, given a query of the columns that it reads.
func (l *leaf) filtered(rows string) string {
	if len(l.where) == 0 {
		return rows
	}
	return fmt.Sprintf("SELECT %s FROM (%s)%s", selectList(ids(l.travelling())), rows, clause("WHERE", l.where))
}

// scan reads a shard as its table: by column name, and in the table's types.
func (c *cutter) scan(step *joinplan.Step, f *Fragment) string {
	l, part := c.leaves[step.Relation], c.parts[step.Relation][step.Shard]
	own := part.Copies[slices.IndexFunc(part.Copies, func(cp catalog.Copy) bool { return cp.Node == c.sites[step.Site].Member.Name })]
	scan := Scan{Name: "shard" + strconv.Itoa(len(f.Scans)+1), Table: own.Table, Schema: own.Schema()}
	var list []string
	for _, col := range l.read() {
		value := sqltree.Literal(part.Name)
		if col.index >= 0 {
			value = fmt.Sprintf("CAST(NULL AS %s)", col.Type)
			if i := catalog.Find(own.Columns, l.table.Columns[col.index].Name); i >= 0 && own.Columns[i].Type != catalog.Untyped {
				scan.Columns, value = append(scan.Columns, own.Columns[i].Name), sqltree.Ident(own.Columns[i].Name)
				if own.Columns[i].Type != col.Type {
					value = fmt.Sprintf("CAST(%s AS %s)", value, col.Type)
				}
			}
		}
		list = append(list, value+" AS "+sqltree.Ident(col.id))
	}
	f.Scans = append(f.Scans, scan)
	return l.filtered(fmt.Sprintf("SELECT %s FROM %s", selectList(list), scan.Name))
}

func (k *key) take(rows string) string {
	var list []string
	for i, t := range k.terms {
		list = append(list, fmt.Sprintf("%s AS key%d", t.fromSQL, i))
	}
	return fmt.Sprintf("SELECT DISTINCT %s FROM (%s)", selectList(list), rows)
}

// reduce compares as the join will, so keys of different types and NULL keys fare the same.
func (k *key) reduce(rows, keys string) string {
	var conditions []string
	for i, t := range k.terms {
		conditions = append(conditions, fmt.Sprintf("(%s) %s keys.key%d", t.toSQL, t.operator, i))
	}
	return fmt.Sprintf("SELECT * FROM (%s) SEMI JOIN (%s) AS keys%s", rows, keys, clause("ON", conditions))
}

// joined returns the leaves that a step of a block has joined, and the predicates that it has applied.
func (c *cutter) joined(step *joinplan.Step, of *joinplan.Block) (leaves []*leaf, applied []int) {
	if step.Op != joinplan.OpJoin || step.Block != of {
		return []*leaf{c.leaves[step.Relation]}, nil
	}
	applied = slices.Clone(step.Predicates)
	for _, in := range step.Inputs {
		more, done := c.joined(in, of)
		leaves, applied = append(leaves, more...), append(applied, done...)
	}
	return leaves, applied
}

func (c *cutter) join(step *joinplan.Step, left, right string) (sql, does string) {
	leaves, applied := c.joined(step, step.Block)
	var needed []*column
	for _, l := range leaves {
		needed = append(needed, l.having(func(col *column) bool {
			return col.output || slices.ContainsFunc(col.readers, func(p int) bool { return !slices.Contains(applied, p) })
		})...)
	}
	var attached *leaf
	second, _ := c.joined(step.Inputs[1], step.Block)
	if len(second) == 1 && second[0].attach != nil {
		attached = second[0]
	}
	var on, where []string
	for _, i := range step.Predicates {
		if p := c.blocks[step.Block].predicates[i]; p.on == attached {
			on = append(on, p.sql)
		} else {
			where = append(where, p.sql)
		}
	}
	if len(on) == 0 {
		on = []string{"true"}
	}
	head := fmt.Sprintf("SELECT %s FROM (%s)", selectList(ids(needed)), left)
	kind := "INNER"
	if attached != nil {
		kind = attached.attach.join
	}
	if kind == "" {
		return head + strings.Replace(clause("WHERE", on), sqltree.Ident(attached.hole), "("+right+")", 1) + clause("AND", where), "filter by subquery on " + attached.name
	}
	does = strings.TrimPrefix(strings.ToLower(kind)+" join", "inner ")
	return fmt.Sprintf("%s %s JOIN (%s)%s%s", head, kind, right, clause("ON", on), clause("WHERE", where)), does
}

func (c *cutter) finish(step *joinplan.Step, in []string) string {
	b := c.blocks[step.Block]
	top, joined := b.top, ""
	if len(b.leaves) > 0 {
		joined, in = in[0], in[1:]
		if first := step.Inputs[0]; first.Op == joinplan.OpPartial || first.Op == joinplan.OpUnion && len(first.Inputs) > 0 && first.Inputs[0].Op == joinplan.OpPartial {
			top = b.partial.top
		}
	}
	rows := b.fill(top, joined, in)
	// A block's columns go by position: its own names may repeat.
	if l := c.leaves[step.Relation]; l != nil {
		return l.filtered(fmt.Sprintf("SELECT %s FROM (%s) AS block(%s)", selectList(ids(l.read())), rows, selectList(ids(l.columns))))
	}
	var names, list []string
	for i, col := range b.columns {
		names = append(names, "c"+strconv.Itoa(i))
		if list = append(list, names[i]); !catalog.Portable(col.Type) {
			list[i] = fmt.Sprintf("CAST(%s AS VARCHAR) AS %[1]s", names[i])
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS result(%s)", selectList(list), rows, selectList(names))
}
