package sqlsplit

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

// Placement says where a shard can be read now, and under which label.
type Placement struct {
	Nodes []string
	Label privacy.Label
	// Rule, if set, is the one whose cells must stand in for the rows.
	Rule *release.Rule
}

// Plan is a query as fragments, each after those whose output it reads. The
// last yields the result at the requester. It is immutable.
type Plan struct {
	Fragments []*Fragment
	// Time is the estimated response time.
	Time time.Duration
	// Exact says that the search left no plan out.
	Exact bool
	// Hashes says that the sites must all have the same hash function.
	Hashes bool

	planner *planner
}

// planner holds what maps a joinplan problem back to the query.
type planner struct {
	sites     []joinplan.Site
	requester int
	placed    map[*Read]Placement
	// facts is nil if the plan is to be made without any.
	facts     Facts
	off       Rules
	outsiders members

	blocks map[*joinplan.Block]*block
	leaves map[*joinplan.Relation]*leaf
	shards map[*joinplan.Relation][][]*catalog.Part
	keys   map[*joinplan.Key]*key
	hashed map[*joinplan.Key]bool
	// assumed and factors are the rows and the corrections that the plan was made with.
	assumed map[*joinplan.Relation]float64
	factors map[*predicate]float64
}

// Plan finds the fastest permitted plan in the cluster that p describes. A shard
// that is not placed is left out of the answer. Its errors are joinplan's.
func (q *Query) Plan(p joinplan.Problem, placed map[*Read]Placement, facts Facts) (*Plan, error) {
	if q.blind {
		facts = nil
	}
	pl := &planner{
		sites: p.Sites, requester: p.Requester, placed: placed, facts: facts, off: q.off, outsiders: q.outsiders,
		blocks: map[*joinplan.Block]*block{}, leaves: map[*joinplan.Relation]*leaf{}, shards: map[*joinplan.Relation][][]*catalog.Part{},
		keys: map[*joinplan.Key]*key{}, hashed: map[*joinplan.Key]bool{},
		assumed: map[*joinplan.Relation]float64{}, factors: map[*predicate]float64{},
	}
	p.Query, p.NoKeyFilters = pl.block(q.root), q.off&KeyFilters != 0
	if q.off&Blocks != 0 {
		p.Query.Width = mostRows // so that the answer is not worth sending
	}
	steps, err := joinplan.Search(p)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Time: steps.Time, Exact: steps.Exact, planner: pl}
	pl.cut(plan, steps.Root, p.Requester)
	return plan, nil
}

func (pl *planner) block(b *block) *joinplan.Block {
	out := &joinplan.Block{
		Relations: make([]joinplan.Relation, len(b.leaves)), Inputs: make([]joinplan.Relation, len(b.inputs)), Rows: pl.known(b.signature, b.rows),
		Barred: pl.sitesOf(b.barred),
	}
	pl.blocks[out] = b
	for i, l := range b.leaves {
		pl.relation(&out.Relations[i], l)
		if l.attach != nil {
			out.Relations[i].Attach = &joinplan.Attach{Needs: b.indexes(l.attach.needs...), Fanout: l.attach.fanout}
		}
	}
	for i, l := range b.inputs {
		pl.relation(&out.Inputs[i], l)
	}
	for _, p := range b.predicates {
		out.Predicates = append(out.Predicates, pl.predicate(b, p))
	}
	for _, c := range b.columns {
		out.Width += width(c, out.Rows)
	}
	if b.partial != nil {
		out.Partial = &joinplan.Partial{Rows: pl.known(b.signature+"partial", min(b.partial.rows, mostRows)), Width: b.partial.width}
		// Its rows may show what it was asked.
		for i := range out.Relations[0].Shards {
			out.Relations[0].Shards[i].Barred = pl.sitesOf(b.barred.with(b.leaves[0].barredFromRows()))
		}
	}
	return out
}

func (b *block) indexes(leaves ...*leaf) (list []int) {
	for _, l := range leaves {
		list = append(list, slices.Index(b.leaves, l))
	}
	return list
}

func (pl *planner) predicate(b *block, p *predicate) joinplan.Predicate {
	if pl.factors[p] = pl.known(p.signature, 1); p.undoes != nil {
		pl.factors[p] = 1 / pl.known(p.undoes.signature, 1)
	}
	out := joinplan.Predicate{Relations: b.indexes(p.leaves...), Selectivity: p.selectivity * pl.factors[p], Keys: make([]joinplan.Key, len(p.keys), 2*len(p.keys))}
	out.Barred = pl.sitesOf(p.barred)
	for i, k := range p.keys {
		var exact, target float64
		for _, t := range k.terms {
			exact += t.width
		}
		for _, c := range k.to.travelling() {
			target += c.width() * pl.rows(k.to)
		}
		key := &out.Keys[i]
		*key = joinplan.Key{
			From: b.indexes(k.from)[0], To: b.indexes(k.to)[0], Domain: k.domain() / max(p.boost, 1),
			FromDistinct: k.present(pl.rows(k.from)), Width: pl.known(k.signature(p), exact),
		}
		// A Bloom filter is smaller, and lets a share of the other rows through.
		if pl.off&HashedKeys == 0 && k.hashable() && key.FromDistinct*(key.Width-2*hashWidth) > target/hashSlots {
			key.Width, pl.hashed[key] = hashWidth, true
		}
		pl.keys[key] = k
	}
	for i, k := range p.keys {
		if bare, ok := pl.bareKey(k, out.Keys[i]); ok {
			out.Keys = append(out.Keys, bare)
			key := &out.Keys[len(out.Keys)-1]
			pl.keys[key], pl.hashed[key] = k, pl.hashed[&out.Keys[i]]
		}
	}
	return out
}

// bareKey returns a key as it is when taken from its bare leaf. Two copies of a
// shard may differ, so the keys and the rows must have only one to come from.
func (pl *planner) bareKey(k *key, from joinplan.Key) (joinplan.Key, bool) {
	l := k.bare
	if l == nil || slices.ContainsFunc(l.parts, func(part *catalog.Part) bool { return len(part.Copies) > 1 }) {
		return from, false
	}
	from.Source = &joinplan.Relation{}
	names, _ := l.storedNames()
	pl.sharded(from.Source, l, func(part *catalog.Part) Placement {
		return Placement{Nodes: pl.placement(k.from, part).Nodes, Label: part.Copies[0].Of(names...)}
	})
	pl.describe(from.Source, l)
	from.FromDistinct = (&key{from: l, terms: k.terms}).present(pl.rows(l))
	return from, true
}

// placement returns where a sharded leaf can read all that it needs of a part.
func (pl *planner) placement(l *leaf, part *catalog.Part) (all Placement) {
	for _, read := range l.readsOf(part) {
		all = Placement{Nodes: pl.placed[read].Nodes, Label: all.Label.Join(pl.placed[read].Label)}
	}
	return all
}

func (pl *planner) relation(r *joinplan.Relation, l *leaf) {
	if pl.describe(r, l); l.sharded() {
		pl.sharded(r, l, func(part *catalog.Part) Placement { return pl.placement(l, part) })
		return
	}
	r.Block = pl.block(l.block)
	r.Block.Rows, r.Block.Barred = pl.rows(l), pl.sitesOf(l.block.barred.with(l.barredFromRows()))
}

// describe gives a relation its leaf's name and columns.
func (pl *planner) describe(r *joinplan.Relation, l *leaf) {
	pl.leaves[r], pl.assumed[r], r.Name = l, pl.rows(l), l.name
	var guess float64
	for _, c := range l.travelling() {
		r.Columns = append(r.Columns, joinplan.Column{Width: width(c.Column, pl.rows(l)), Output: c.output, Predicates: c.readers})
		guess += width(c.Column, pl.rows(l))
	}
	for i := range r.Columns {
		r.Columns[i].Width *= pl.known(l.widthSignature(), guess) / guess
	}
}

// sharded gives a relation its leaf's shards.
func (pl *planner) sharded(r *joinplan.Relation, l *leaf, place func(*catalog.Part) Placement) {
	var scanned float64
	barred := pl.sitesOf(l.barredFromRows().with(pl.outsiders))
	for _, parts := range l.shards() {
		shard := joinplan.Shard{Name: parts[0].Name, Barred: barred}
		for _, part := range parts {
			scanned += float64(part.Rows()) * unblur
		}
		parts = slices.DeleteFunc(parts, func(part *catalog.Part) bool { return place(part).Nodes == nil })
		if len(parts) == 0 {
			continue
		}
		for _, part := range parts {
			shard.Scanned, shard.Label = shard.Scanned+float64(part.Rows())*unblur, shard.Label.Join(place(part).Label)
		}
		for _, node := range place(parts[0]).Nodes {
			// There may be no room among the sites for every copy.
			if site := slices.IndexFunc(pl.sites, func(s joinplan.Site) bool { return s.Member.Name == node }); site >= 0 {
				shard.Copies = append(shard.Copies, site)
			}
		}
		r.Shards, pl.shards[r] = append(r.Shards, shard), append(pl.shards[r], parts)
	}
	for i := range r.Shards {
		shard, rows := &r.Shards[i], pl.rows(l)
		// A holder that is barred from a filter sends what that would have dropped.
		if !slices.ContainsFunc(shard.Copies, func(site int) bool { return !slices.Contains(barred, site) }) {
			rows = l.total()
		}
		shard.Rows = max(rows*shard.Scanned/max(scanned, 1), 1)
	}
}
