package sqlsplit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

const (
	// textRows is the most rows that are worth making into text before they
	// travel, which saves the requester a statement.
	textRows = 5000
	// A step that is read twice is run twice, and not stored, if it has at most
	// repeatSteps steps at its site that scan at most repeatRows rows.
	repeatSteps = 5
	repeatRows  = 200_000
)

// Fragment is one statement at one site.
type Fragment struct {
	Site int
	// SQL reads Scans and Pieces by their names, and no other table. With none,
	// the fragment's output is its one piece, as it is.
	SQL    string
	Scans  []Scan
	Pieces []Piece
	// Text says that the output is the answer, with each value printed.
	Text bool
	// Does lists its steps in words, from the first to run.
	Does []string

	// Rows, Bytes and Ready are estimates of its output, and Label what the
	// planner expects the site to find.
	Rows, Bytes float64
	Ready       time.Duration
	Label       privacy.Label

	step *joinplan.Step
}

// Scan is a fragment's read of its site's own shard.
type Scan struct {
	Name, Table string
	Columns     []string
	// Schema is the shard's as the plan knew it.
	Schema uint64
	// Relies says that the fragment is right only for the rows that proved the query's pairs.
	Relies bool
	// Rule, if set, is the ID of the release rule whose cells are read, whole, in place of the rows.
	Rule string `msgpack:",omitempty"`
}

// Piece is a fragment's read of an earlier one's output.
type Piece struct {
	Name     string
	Fragment int
}

type cutter struct {
	*planner
	plan    *Plan
	readers map[*joinplan.Step]int
	made    map[*joinplan.Step]int
}

// cut makes a fragment of each step whose output leaves its site or is read twice.
func (pl *planner) cut(plan *Plan, root *joinplan.Step, requester int) {
	c := &cutter{planner: pl, plan: plan, readers: map[*joinplan.Step]int{}, made: map[*joinplan.Step]int{}}
	c.count(root)
	id := c.fragment(root)
	last := plan.Fragments[id]
	last.Text = root.Site == requester || root.Rows <= textRows || !portable(pl.blocks[root.Block].columns...)
	if root.Site == requester {
		return
	}
	delivery := &Fragment{Site: requester, Text: true, Does: []string{"deliver"}, Rows: root.Rows, Bytes: root.Bytes, Ready: plan.Time, Label: root.Label}
	if sql := delivery.read(id); !last.Text {
		delivery.SQL = sql
	}
	plan.Fragments = append(plan.Fragments, delivery)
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
		f := &Fragment{Site: step.Site, Rows: step.Rows, Bytes: step.Bytes, Ready: step.Ready, Label: step.Label, step: step}
		f.SQL = c.sql(step, f)
		c.made[step], c.plan.Fragments = len(c.plan.Fragments), append(c.plan.Fragments, f)
	}
	return c.made[step]
}

// input returns the query by which fragment f gets a step's rows.
func (c *cutter) input(step *joinplan.Step, f *Fragment) string {
	// A Bloom filter is read twice by its one reader.
	once := c.readers[step] == 1 && (step.Op != joinplan.OpKeys || !c.hashed[step.Key])
	if steps, rows := c.effort(step, f.Site); step.Site == f.Site && (once || steps <= repeatSteps && rows <= repeatRows) {
		return c.sql(step, f)
	}
	rows := f.read(c.fragment(step))
	if step.Op == joinplan.OpScan {
		if r := c.shardOf(step, f); r.outsider {
			return r.restore(c.leaves[step.Relation], rows)
		}
	}
	return rows
}

// effort returns the steps and the scanned rows that it takes to run a step
// again at a site. They are past any limit if it might give other rows.
func (c *cutter) effort(step *joinplan.Step, site int) (steps int, rows float64) {
	if step.Site != site {
		return 0, 0
	}
	switch step.Op {
	case joinplan.OpScan:
		if c.leaves[step.Relation].table != nil {
			return 1, step.Relation.Shards[step.Shard].Scanned
		}
	case joinplan.OpJoin, joinplan.OpUnion:
		// A subquery may sum floats, whose last digit can change from run to run.
		if l := c.attachedIn(step); l != nil && l.attach.join == "" {
			break
		}
		steps = 1
		for _, in := range step.Inputs {
			s, r := c.effort(in, site)
			steps, rows = steps+s, rows+r
		}
		return steps, rows
	}
	return repeatSteps + 1, 0
}

func (f *Fragment) read(fragment int) string {
	// The user's CTEs all have our mark in their names, so none can hide this one.
	piece := Piece{Name: "piece" + strconv.Itoa(fragment+1), Fragment: fragment}
	if !slices.Contains(f.Pieces, piece) {
		f.Pieces = append(f.Pieces, piece)
	}
	return "SELECT * FROM " + piece.Name
}

func (f *Fragment) note(does string) {
	if does != "" {
		f.Does = append(f.Does, does)
	}
}

func (c *cutter) sql(step *joinplan.Step, f *Fragment) (sql string) {
	b, l := c.blocks[step.Block], c.leaves[step.Relation]
	if step.Op == joinplan.OpReduce {
		return c.reduce(step, f)
	}
	in := make([]string, len(step.Inputs))
	for i, input := range step.Inputs {
		in[i] = c.input(input, f)
	}
	var does string
	switch step.Op {
	case joinplan.OpScan:
		sql = c.shardOf(step, f).rows(l, false)
	case joinplan.OpPartial:
		sql, does = b.fillJoin(b.partial.shard, in[0]), b.partial.does
	case joinplan.OpUnion:
		sql, does = "("+strings.Join(in, ") UNION ALL (")+")", fmt.Sprintf("unite %d shards of %s", len(in), l.name)
		if len(in) == 0 {
			sql = stub(l.travelling())
		}
	case joinplan.OpKeys:
		sql, does = c.keys[step.Key].take(in[0], c.hashed[step.Key]), "take keys for "+c.keys[step.Key].to.name
	case joinplan.OpJoin:
		relations, applied := joinedBy(step, step.Block)
		var leaves []*leaf
		for _, r := range relations {
			leaves = append(leaves, c.leaves[r])
		}
		sql, does = b.join(in[0], in[1], joining{leaves, c.attachedIn(step), step.Predicates, applied})
	case joinplan.OpFinish:
		sql, does = c.finish(step, in), b.finish
	}
	f.note(does)
	return sql
}

func (c *cutter) shardOf(step *joinplan.Step, f *Fragment) *shardReader {
	node, asks := c.sites[step.Site].Member.Name, step.Site == c.requester
	return &shardReader{fragment: f, placed: c.placed, node: node, asks: asks, outsider: !asks && c.outsiders.has(node), parts: c.shards[step.Relation][step.Shard]}
}

// reduce applies a key filter, as near to the scan as it can.
func (c *cutter) reduce(step *joinplan.Step, f *Fragment) string {
	k, hashed, rows := c.keys[step.Key], c.hashed[step.Key], step.Inputs[0]
	filter := c.input(step.Inputs[1], f)
	apply := func(rows string) string {
		if c.plan.Hashes = c.plan.Hashes || hashed; hashed {
			f.note("filter by hashed keys of " + k.from.name)
		} else {
			f.note("filter by keys of " + k.from.name)
		}
		return k.reduce(rows, filter, hashed)
	}
	if rows.Op != joinplan.OpScan {
		return apply(c.input(rows, f))
	}
	r := c.shardOf(rows, f)
	r.target, r.reduce = k.innermost(), apply
	return r.rows(k.to, false)
}

// joinedBy returns the relations that a step of a block has joined, and the predicates that it has applied.
func joinedBy(step *joinplan.Step, of *joinplan.Block) (relations []*joinplan.Relation, applied []int) {
	if step.Op != joinplan.OpJoin || step.Block != of {
		return []*joinplan.Relation{step.Relation}, nil
	}
	applied = slices.Clone(step.Predicates)
	for _, in := range step.Inputs {
		more, done := joinedBy(in, of)
		relations, applied = append(relations, more...), append(applied, done...)
	}
	return relations, applied
}

// attachedIn returns the attached leaf that a step joins, or nil.
func (c *cutter) attachedIn(step *joinplan.Step) *leaf {
	if step.Op != joinplan.OpJoin {
		return nil
	}
	if second, _ := joinedBy(step.Inputs[1], step.Block); len(second) == 1 && second[0].Attach != nil {
		return c.leaves[second[0]]
	}
	return nil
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
	if l := c.leaves[step.Relation]; l != nil {
		return l.over(rows, l.where)
	}
	var names, list []string
	for i, col := range b.columns {
		names = append(names, "c"+strconv.Itoa(i))
		if list = append(list, names[i]); !sqltype.Of(col.Type).Storable() {
			list[i] = fmt.Sprintf("CAST(%s AS VARCHAR) AS %[1]s", names[i])
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS result(%s)", selectList(list), rows, selectList(names))
}
