package sqlsplit

import (
	"math"
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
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

	mapping *mapping
	// learns says that it was made from facts, and so may add to them.
	learns bool
}

// Plan finds the fastest permitted plan in the cluster that p describes. A shard
// that is not placed is left out of the answer. facts may be nil. Its errors are joinplan's.
func (q *Query) Plan(p joinplan.Problem, placed map[*Read]Placement, facts Facts) (*Plan, error) {
	if q.ignoresFacts {
		facts = nil
	}
	t := topology{sites: p.Sites, requester: p.Requester, placed: placed, outsiders: q.outsiders}
	pl := &planner{topology: t, facts: facts, mayHash: !q.off.has(HashedKeys), mapping: newMapping()}
	p.Query = pl.block(q.root)
	p.NoKeyFilters = q.off.has(KeyFilters)
	search := joinplan.Search
	if q.off.has(Blocks) {
		search = searchAtRequester
	}
	found, err := search(p)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Time: found.Time, Exact: found.Exact, mapping: pl.mapping, learns: facts != nil}
	plan.Fragments, plan.Hashes = emit(found, t, pl.mapping)
	return plan, nil
}

// searchAtRequester finds a plan that finishes at the requester, if the links allow one. It
// tells the search that the answer is too wide to send, and then restores the true estimates.
func searchAtRequester(p joinplan.Problem) (*joinplan.Plan, error) {
	width := p.Query.Width
	p.Query.Width = mostRows
	found, err := joinplan.Search(p)
	p.Query.Width = width
	if err != nil {
		return nil, err
	}
	root := found.Root
	root.Bytes = root.Rows * max(width, 1)
	if root.Site != p.Requester {
		link := p.Links[root.Site][p.Requester]
		// Capped, since an estimate of rows can be past what a Duration holds.
		sending := min(root.Bytes/link.Rate*float64(time.Second), math.MaxInt64/4)
		found.Time = min(root.Ready, math.MaxInt64/2) + p.Overhead + link.RTT/2 + time.Duration(sending)
	}
	return found, nil
}

// topology is the sites of one plan, and where its shards are.
type topology struct {
	sites     []joinplan.Site
	requester int
	placed    map[*Read]Placement
	outsiders secret.Members
}

// sitesOf returns the sites of barred members. The requester's has the query's text in any case.
func (t topology) sitesOf(barred secret.Members) (sites []int) {
	for i, site := range t.sites {
		if i != t.requester && barred.Has(site.Member.Name) {
			sites = append(sites, i)
		}
	}
	return sites
}

// copiesAt returns the sites of some nodes. There may be no room among the sites for every copy.
func (t topology) copiesAt(nodes []string) (sites []int) {
	for _, node := range nodes {
		if i := slices.IndexFunc(t.sites, func(s joinplan.Site) bool { return s.Member.Name == node }); i >= 0 {
			sites = append(sites, i)
		}
	}
	return sites
}

// placement returns where a sharded leaf can read all that it needs of a part.
func (t topology) placement(l *leaf, part *catalog.Part) (all Placement) {
	for _, read := range l.readsOf(part) {
		all = Placement{Nodes: t.placed[read].Nodes, Label: all.Label.Join(t.placed[read].Label)}
	}
	return all
}

// mapping leads from the parts of a joinplan problem back to those of the query.
type mapping struct {
	blocks map[*joinplan.Block]*block
	leaves map[*joinplan.Relation]*leaf
	// shards has the parts of each of a relation's shards.
	shards map[*joinplan.Relation][][]*catalog.Part
	keys   map[*joinplan.Key]*keyFilter
	// hashed holds the keys that travel as a Bloom filter.
	hashed map[*joinplan.Key]bool
	// assumedRows and corrections are the estimates that the plan was made with.
	assumedRows map[*joinplan.Relation]float64
	corrections map[*predicate]float64
}

func newMapping() *mapping {
	return &mapping{
		blocks:      map[*joinplan.Block]*block{},
		leaves:      map[*joinplan.Relation]*leaf{},
		shards:      map[*joinplan.Relation][][]*catalog.Part{},
		keys:        map[*joinplan.Key]*keyFilter{},
		hashed:      map[*joinplan.Key]bool{},
		assumedRows: map[*joinplan.Relation]float64{},
		corrections: map[*predicate]float64{},
	}
}

// planner describes blocks to joinplan, with facts in the place of estimates where it has any.
type planner struct {
	topology
	// facts is nil if the plan is to be made without any.
	facts   Facts
	mayHash bool
	mapping *mapping
}

// known returns a fact's value, or the guess if there is none.
func (pl *planner) known(signature string, guess float64) float64 {
	if pl.facts == nil {
		return guess
	}
	if f, ok := pl.facts.Get(signature); ok {
		return f.Value
	}
	return guess
}

func (pl *planner) rows(l *leaf) float64 { return pl.known(l.signature, l.rows()) }

func (pl *planner) block(b *block) *joinplan.Block {
	out := &joinplan.Block{
		Relations: make([]joinplan.Relation, len(b.leaves)),
		Inputs:    make([]joinplan.Relation, len(b.inputs)),
		Rows:      pl.known(b.signature, b.rows),
		Barred:    pl.sitesOf(b.barred),
	}
	pl.mapping.blocks[out] = b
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
		out.Partial = &joinplan.Partial{Rows: pl.known(b.partialSignature(), min(b.partial.rows, mostRows)), Width: b.partial.width}
		// A partial's rows may show what the top asked of them.
		barred := pl.sitesOf(b.barred.With(b.leaves[0].barredFromRows()))
		for i := range out.Relations[0].Shards {
			out.Relations[0].Shards[i].Barred = barred
		}
	}
	return out
}

func (pl *planner) predicate(b *block, p *predicate) joinplan.Predicate {
	correction := pl.known(p.signature, 1)
	if p.undoes != nil {
		correction = 1 / pl.known(p.undoes.signature, 1)
	}
	pl.mapping.corrections[p] = correction

	// The mapping points into keys, so that has room for a second source of each from the start.
	keys := make([]joinplan.Key, 0, 2*len(p.keys))
	add := func(key joinplan.Key, k *keyFilter, hashed bool) {
		keys = append(keys, key)
		added := &keys[len(keys)-1]
		pl.mapping.keys[added], pl.mapping.hashed[added] = k, hashed
	}
	for _, k := range p.keys {
		key, hashed := pl.key(b, p, k)
		add(key, k, hashed)
	}
	for i, k := range p.keys {
		if key, ok := pl.fromSource(k, keys[i]); ok {
			add(key, k, pl.mapping.hashed[&keys[i]])
		}
	}
	return joinplan.Predicate{Relations: b.indexes(p.leaves...), Selectivity: p.selectivity * correction, Keys: keys, Barred: pl.sitesOf(p.barred)}
}

// key describes a key filter, and reports whether it is to travel as a Bloom filter.
func (pl *planner) key(b *block, p *predicate, k *keyFilter) (key joinplan.Key, hashed bool) {
	var keyWidth, targetBytes float64
	for _, t := range k.terms {
		keyWidth += t.width
	}
	for _, c := range k.to.travelling() {
		targetBytes += c.width() * pl.rows(k.to)
	}
	key = joinplan.Key{
		From: slices.Index(b.leaves, k.from), To: slices.Index(b.leaves, k.to), Domain: k.domain() / max(p.boost, 1),
		FromDistinct: k.present(pl.rows(k.from)), Width: pl.known(k.widthSignature(p), keyWidth),
	}
	// A Bloom filter is smaller, and lets a share of the other rows through.
	if pl.mayHash && k.hashable() && key.FromDistinct*(key.Width-2*hashWidth) > targetBytes/hashSlots {
		key.Width = hashWidth
		return key, true
	}
	return key, false
}

// fromSource returns a key as it is when taken from its filter's second source. Two copies
// of a shard may differ, so the keys and the rows must have only one to come from.
func (pl *planner) fromSource(k *keyFilter, key joinplan.Key) (joinplan.Key, bool) {
	l := k.source
	if l == nil || slices.ContainsFunc(l.parts, func(part *catalog.Part) bool { return len(part.Copies) > 1 }) {
		return key, false
	}
	key.Source = &joinplan.Relation{}
	names, _ := l.storedNames()
	pl.addShards(key.Source, l, func(part *catalog.Part) Placement {
		return Placement{Nodes: pl.placement(k.from, part).Nodes, Label: part.Copies[0].Of(names...)}
	})
	pl.addColumns(key.Source, l)
	key.FromDistinct = (&keyFilter{from: l, terms: k.terms}).present(pl.rows(l))
	return key, true
}

func (pl *planner) relation(r *joinplan.Relation, l *leaf) {
	pl.addColumns(r, l)
	if l.sharded() {
		pl.addShards(r, l, func(part *catalog.Part) Placement { return pl.placement(l, part) })
		return
	}
	r.Block = pl.block(l.block)
	r.Block.Rows = pl.rows(l)
	r.Block.Barred = pl.sitesOf(l.block.barred.With(l.barredFromRows()))
}

// addColumns gives a relation its leaf's name and columns.
func (pl *planner) addColumns(r *joinplan.Relation, l *leaf) {
	rows := pl.rows(l)
	pl.mapping.leaves[r], pl.mapping.assumedRows[r] = l, rows
	r.Name = l.name
	var guess float64
	for _, c := range l.travelling() {
		bytes := width(c.Column, rows)
		r.Columns = append(r.Columns, joinplan.Column{Width: bytes, Output: c.output, Predicates: c.readers})
		guess += bytes
	}
	if len(r.Columns) == 0 {
		return
	}
	// A run shows only the width of a whole row.
	scale := pl.known(l.widthSignature(), guess) / guess
	for i := range r.Columns {
		r.Columns[i].Width *= scale
	}
}

// addShards gives a relation those of its leaf's shards that are placed.
func (pl *planner) addShards(r *joinplan.Relation, l *leaf, place func(*catalog.Part) Placement) {
	var allScanned float64
	barred := pl.sitesOf(l.barredFromRows().With(pl.outsiders))
	for _, parts := range l.shards() {
		shard := joinplan.Shard{Name: parts[0].Name, Barred: barred}
		for _, part := range parts {
			allScanned += float64(part.Rows()) * unblur
		}
		parts = slices.DeleteFunc(parts, func(part *catalog.Part) bool { return place(part).Nodes == nil })
		if len(parts) == 0 {
			continue
		}
		for _, part := range parts {
			shard.Scanned += float64(part.Rows()) * unblur
			shard.Label = shard.Label.Join(place(part).Label)
		}
		shard.Copies = pl.copiesAt(place(parts[0]).Nodes)
		r.Shards = append(r.Shards, shard)
		pl.mapping.shards[r] = append(pl.mapping.shards[r], parts)
	}
	for i := range r.Shards {
		shard, rows := &r.Shards[i], pl.rows(l)
		// A holder that is barred from a filter sends what that would have dropped.
		if !slices.ContainsFunc(shard.Copies, func(site int) bool { return !slices.Contains(barred, site) }) {
			rows = l.total()
		}
		shard.Rows = max(rows*shard.Scanned/max(allScanned, 1), 1)
	}
}
