package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/joinplan"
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

// emitter writes a plan's steps as SQL. A step becomes a subquery of its reader,
// unless its output leaves its site or is read twice. Then it starts a fragment.
type emitter struct {
	topology
	mapping *mapping

	readers map[*joinplan.Step]int
	// emitted has the index of the fragment that a step has started.
	emitted   map[*joinplan.Step]int
	fragments []*Fragment
	hashes    bool
}

// emit returns the fragments of a plan, and whether any uses a Bloom filter.
func emit(plan *joinplan.Plan, t topology, m *mapping) (fragments []*Fragment, hashes bool) {
	e := &emitter{topology: t, mapping: m, readers: map[*joinplan.Step]int{}, emitted: map[*joinplan.Step]int{}}
	root := plan.Root
	e.countReaders(root)
	id := e.fragment(root)
	last := e.fragments[id]
	last.Text = root.Site == e.requester || root.Rows <= textRows || !portable(m.blocks[root.Block].columns...)
	if root.Site == e.requester {
		return e.fragments, e.hashes
	}
	delivery := &Fragment{Site: e.requester, Text: true, Does: []string{"deliver"}, Rows: root.Rows, Bytes: root.Bytes, Ready: plan.Time, Label: root.Label}
	sql := delivery.read(id)
	if !last.Text {
		delivery.SQL = sql
	}
	return append(e.fragments, delivery), e.hashes
}

func (e *emitter) countReaders(step *joinplan.Step) {
	e.readers[step]++
	if e.readers[step] > 1 {
		return
	}
	for _, in := range step.Inputs {
		e.countReaders(in)
	}
}

// fragment returns the index of the fragment that yields a step's rows.
func (e *emitter) fragment(step *joinplan.Step) int {
	if id, ok := e.emitted[step]; ok {
		return id
	}
	f := &Fragment{Site: step.Site, Rows: step.Rows, Bytes: step.Bytes, Ready: step.Ready, Label: step.Label, step: step}
	f.SQL = e.sql(step, f) // This emits the fragments that it reads.
	e.emitted[step] = len(e.fragments)
	e.fragments = append(e.fragments, f)
	return e.emitted[step]
}

// input returns the query by which fragment f gets a step's rows.
func (e *emitter) input(step *joinplan.Step, f *Fragment) string {
	if step.Site == f.Site && e.inlines(step) {
		return e.sql(step, f)
	}
	rows := f.read(e.fragment(step))
	if step.Op == joinplan.OpScan {
		if r := e.shardReader(step, f); r.outsider {
			return r.restoreTypes(e.mapping.leaves[step.Relation], rows)
		}
	}
	return rows
}

// inlines reports whether a step is written out for each of its readers at its own site.
func (e *emitter) inlines(step *joinplan.Step) bool {
	// A Bloom filter is read twice by its one reader.
	if e.readers[step] == 1 && (step.Op != joinplan.OpKeys || !e.mapping.hashed[step.Key]) {
		return true
	}
	steps, rows := e.costToRepeat(step, step.Site)
	return steps <= repeatSteps && rows <= repeatRows
}

// costToRepeat returns the steps and the scanned rows that it takes to run a step
// again at a site. They are past any limit if it might give other rows.
func (e *emitter) costToRepeat(step *joinplan.Step, site int) (steps int, rows float64) {
	const never = repeatSteps + 1
	switch {
	case step.Site != site:
		return 0, 0
	case step.Op == joinplan.OpScan && e.mapping.leaves[step.Relation].table != nil:
		return 1, step.Relation.Shards[step.Shard].Scanned
	case step.Op != joinplan.OpJoin && step.Op != joinplan.OpUnion:
		return never, 0
	}
	// A subquery may sum floats, whose last digit can change from run to run.
	if l := e.attachedIn(step); l != nil && l.joinKind() == subqueryJoin {
		return never, 0
	}
	steps = 1
	for _, in := range step.Inputs {
		moreSteps, moreRows := e.costToRepeat(in, site)
		steps += moreSteps
		rows += moreRows
	}
	return steps, rows
}

// sql returns the query of a step inside fragment f, and adds to f what that reads and does.
func (e *emitter) sql(step *joinplan.Step, f *Fragment) string {
	if step.Op == joinplan.OpReduce {
		return e.reduce(step, f)
	}
	in := make([]string, len(step.Inputs))
	for i, input := range step.Inputs {
		in[i] = e.input(input, f)
	}
	b, l := e.mapping.blocks[step.Block], e.mapping.leaves[step.Relation]
	switch step.Op {
	case joinplan.OpScan:
		return e.shardReader(step, f).rows(l, false)
	case joinplan.OpPartial:
		f.note(b.partial.does)
		return fillOne(b.partial.shard, b.placeholder, in[0])
	case joinplan.OpUnion:
		f.note(fmt.Sprintf("unite %d shards of %s", len(in), l.name))
		if len(in) == 0 {
			return stub(l.travelling())
		}
		return "(" + strings.Join(in, ") UNION ALL (") + ")"
	case joinplan.OpKeys:
		k := e.mapping.keys[step.Key]
		f.note("take keys for " + k.to.name)
		return k.keysSQL(in[0], e.mapping.hashed[step.Key])
	case joinplan.OpJoin:
		j := e.joinStep(step)
		f.note(j.does())
		return j.sql(in[0], in[1])
	default:
		f.note(b.does)
		return e.finish(step, in)
	}
}

func (e *emitter) shardReader(scan *joinplan.Step, f *Fragment) *shardReader {
	node, isRequester := e.sites[scan.Site].Member.Name, scan.Site == e.requester
	return &shardReader{
		fragment: f, placed: e.placed, parts: e.mapping.shards[scan.Relation][scan.Shard],
		node: node, isRequester: isRequester, outsider: !isRequester && e.outsiders.Has(node),
	}
}

// reduce applies a key filter, as near to the scan as it can.
func (e *emitter) reduce(step *joinplan.Step, f *Fragment) string {
	k, hashed := e.mapping.keys[step.Key], e.mapping.hashed[step.Key]
	keys := e.input(step.Inputs[1], f)
	apply := func(rows string) string {
		if hashed {
			e.hashes = true
			f.note("filter by hashed keys of " + k.from.name)
		} else {
			f.note("filter by keys of " + k.from.name)
		}
		return k.reduceSQL(rows, keys, hashed)
	}
	rows := step.Inputs[0]
	if rows.Op != joinplan.OpScan {
		return apply(e.input(rows, f))
	}
	r := e.shardReader(rows, f)
	r.target, r.reduce = k.innermost(), apply
	return r.rows(k.to, false)
}

func (e *emitter) joinStep(step *joinplan.Step) joinStep {
	relations, applied := joinedBy(step, step.Block)
	j := joinStep{block: e.mapping.blocks[step.Block], attached: e.attachedIn(step), predicates: step.Predicates, applied: applied}
	for _, r := range relations {
		j.leaves = append(j.leaves, e.mapping.leaves[r])
	}
	return j
}

// joinedBy returns the relations that a step of a block has joined, and the predicates that it has applied.
func joinedBy(step *joinplan.Step, of *joinplan.Block) (relations []*joinplan.Relation, applied []int) {
	if step.Op != joinplan.OpJoin || step.Block != of {
		return []*joinplan.Relation{step.Relation}, nil
	}
	applied = slices.Clone(step.Predicates)
	for _, in := range step.Inputs {
		more, done := joinedBy(in, of)
		relations = append(relations, more...)
		applied = append(applied, done...)
	}
	return relations, applied
}

// attachedIn returns the attached leaf that a step joins, or nil.
func (e *emitter) attachedIn(step *joinplan.Step) *leaf {
	if step.Op != joinplan.OpJoin {
		return nil
	}
	if second, _ := joinedBy(step.Inputs[1], step.Block); len(second) == 1 && second[0].Attach != nil {
		return e.mapping.leaves[second[0]]
	}
	return nil
}

// finish returns a block's top over the queries of its join, if it has one, and of its inputs.
func (e *emitter) finish(step *joinplan.Step, in []string) string {
	b := e.mapping.blocks[step.Block]
	top, joined := b.top, ""
	if len(b.leaves) > 0 {
		joined, in = in[0], in[1:]
		if isPartial(step.Inputs[0]) {
			top = b.partial.top
		}
	}
	rows := b.fill(top, joined, in)
	if l := e.mapping.leaves[step.Relation]; l != nil {
		return l.overBlock(rows, l.where)
	}
	return answerSQL(rows, b.columns)
}

// isPartial reports whether a step yields the shards' halves of a top.
func isPartial(step *joinplan.Step) bool {
	if step.Op == joinplan.OpUnion && len(step.Inputs) > 0 {
		step = step.Inputs[0]
	}
	return step.Op == joinplan.OpPartial
}
