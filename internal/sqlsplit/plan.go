package sqlsplit

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// Placement says where a shard can be read now, and under which label.
type Placement struct {
	Copies []catalog.Copy
	Label  privacy.Label
}

// Plan is a query as fragments, each after those whose output it reads. The
// last yields the result at the requester.
type Plan struct {
	Fragments []*Fragment
	// Time is the estimated response time.
	Time time.Duration
	// Exact says that the search left no plan out.
	Exact bool
}

// planner holds what maps a joinplan problem back to the query.
type planner struct {
	sites  []joinplan.Site
	placed map[*catalog.Part]Placement
	blocks map[*joinplan.Block]*block
	leaves map[*joinplan.Relation]*leaf
	parts  map[*joinplan.Relation][]*catalog.Part
	keys   map[*joinplan.Key]*key
}

// Plan finds the fastest permitted plan in the cluster that p describes. A shard
// that is not placed is left out of the answer. Its errors are joinplan's.
func (q *Query) Plan(p joinplan.Problem, placed map[*catalog.Part]Placement) (*Plan, error) {
	pl := &planner{
		sites: p.Sites, placed: placed,
		blocks: map[*joinplan.Block]*block{}, leaves: map[*joinplan.Relation]*leaf{},
		parts: map[*joinplan.Relation][]*catalog.Part{}, keys: map[*joinplan.Key]*key{},
	}
	p.Query = pl.block(q.root)
	steps, err := joinplan.Search(p)
	if err != nil {
		return nil, err
	}
	return &Plan{Fragments: pl.cut(steps, p.Requester), Time: steps.Time, Exact: steps.Exact}, nil
}

func (pl *planner) block(b *block) *joinplan.Block {
	out := &joinplan.Block{
		Relations: make([]joinplan.Relation, len(b.leaves)), Inputs: make([]joinplan.Relation, len(b.inputs)), Rows: b.rows,
	}
	pl.blocks[out] = b
	indexes := func(leaves ...*leaf) (list []int) {
		for _, l := range leaves {
			list = append(list, slices.Index(b.leaves, l))
		}
		return list
	}
	for i, l := range b.leaves {
		pl.relation(&out.Relations[i], l)
		if l.attach != nil {
			out.Relations[i].Attach = &joinplan.Attach{Needs: indexes(l.attach.needs...), Fanout: l.attach.fanout}
		}
	}
	for i, l := range b.inputs {
		pl.relation(&out.Inputs[i], l)
	}
	for _, p := range b.predicates {
		keys := make([]joinplan.Key, len(p.keys))
		for i, k := range p.keys {
			keys[i] = joinplan.Key{From: indexes(k.from)[0], To: indexes(k.to)[0]}
			keys[i].FromDistinct, keys[i].Domain = k.counts()
			for _, t := range k.terms {
				keys[i].Width += t.width
			}
			pl.keys[&keys[i]] = k
		}
		out.Predicates = append(out.Predicates, joinplan.Predicate{Relations: indexes(p.leaves...), Selectivity: p.selectivity, Keys: keys})
	}
	for _, c := range b.columns {
		out.Width += width(c, b.rows)
	}
	if b.partial != nil {
		out.Partial = &joinplan.Partial{Rows: min(b.partial.rows, mostRows), Width: b.partial.width}
	}
	return out
}

func (pl *planner) relation(r *joinplan.Relation, l *leaf) {
	pl.leaves[r], r.Name = l, l.name
	for _, c := range l.travelling() {
		r.Columns = append(r.Columns, joinplan.Column{Width: c.width(), Output: c.output, Predicates: c.readers})
	}
	if l.block != nil {
		r.Block = pl.block(l.block)
		r.Block.Rows = l.rows()
		return
	}
	for _, part := range l.parts {
		place, ok := pl.placed[part]
		if !ok {
			continue
		}
		rows := float64(part.Rows()) * unblur
		shard := joinplan.Shard{Name: part.Name, Label: place.Label, Scanned: rows, Rows: max(rows*l.selectivity, 1)}
		for _, cp := range place.Copies {
			shard.Copies = append(shard.Copies, slices.IndexFunc(pl.sites, func(s joinplan.Site) bool { return s.Member.Name == cp.Node }))
		}
		r.Shards, pl.parts[r] = append(r.Shards, shard), append(pl.parts[r], part)
	}
}
