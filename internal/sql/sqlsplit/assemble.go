package sqlsplit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

// assembler turns drafts into blocks.
type assembler struct {
	binder    *dialect.Binder
	names     *namer
	columns   *columnIndex
	estimator *estimator
	secrecy   *secrecy
	locality  *locality
	keys      *keyRule
	// partials is nil if that rule is off.
	partials *partialsRule
}

// assemble prints a draft, and checks that it yields the wanted types, if any are
// given. It then adds all that the planner needs to know of the block.
func (a *assembler) assemble(d *draft, want []catalog.Column) (*block, error) {
	b := &d.block
	a.noteReaders(b)
	a.noteSecrets(d)
	if err := a.print(d); err != nil {
		return nil, err
	}
	columns, err := bindTop(a.binder, b, b.top, stub(b.joined()), want)
	if err != nil {
		return nil, err
	}
	b.columns = columns
	for _, l := range b.allLeaves() {
		a.prune(l)
	}
	a.estimator.estimate(d)
	a.sign(b)
	for _, p := range b.predicates {
		for _, k := range p.keys {
			k.source = a.keys.sourceOf(k)
		}
	}
	if a.partials != nil {
		b.partial = a.partials.of(d)
	}
	a.locality.noteOrigins(d)
	return b, nil
}

// noteReaders tells each column which filters and predicates read it.
func (a *assembler) noteReaders(b *block) {
	for _, l := range b.allLeaves() {
		for _, c := range a.columns.in(sqltree.List(l.filters...)) {
			c.filtered = true
		}
	}
	for i, p := range b.predicates {
		for _, c := range a.columns.in(p.expr) {
			c.readers = append(c.readers, i)
		}
	}
}

// noteSecrets records who may not see the top, each filter and each predicate.
func (a *assembler) noteSecrets(d *draft) {
	d.barred = d.barred.With(a.secrecy.barredFrom(d.tree))
	for _, l := range d.allLeaves() {
		l.barred = make([]secret.Members, len(l.filters))
		for i, f := range l.filters {
			l.barred[i] = a.secrecy.barredFrom(f)
		}
	}
	for _, p := range d.predicates {
		p.barred = a.secrecy.barredFrom(p.expr)
	}
}

// print gives each of the draft's trees its text.
func (a *assembler) print(d *draft) error {
	var out dialect.Printer
	out.Query(d.tree, &d.top)
	for _, l := range d.allLeaves() {
		l.where = make([]string, len(l.filters))
		for i, f := range l.filters {
			out.Expr(f, &l.where[i])
		}
		a.noteTimes(l, &out)
	}
	for _, p := range d.predicates {
		out.Expr(p.expr, &p.sql)
		for _, k := range p.keys {
			for _, t := range k.terms {
				out.Expr(t.from, &t.fromSQL)
				out.Expr(t.to, &t.toSQL)
			}
		}
	}
	if err := out.Run(a.binder); err != nil {
		return err
	}
	d.top = strings.NewReplacer(d.fills...).Replace(d.top)
	return nil
}

// bindTop binds a top of the block over a query of its join and stubs of its inputs.
// It returns the top's columns, under the wanted names if any are given.
func bindTop(d dialect.Dialect, b *block, top, joined string, want []catalog.Column) ([]catalog.Column, error) {
	inputs := make([]string, len(b.inputs))
	for i, l := range b.inputs {
		inputs[i] = stub(l.travelling())
	}
	got, err := d.Describe(b.fill(top, joined, inputs))
	if err != nil || want == nil {
		return got, err
	}
	if !catalog.SameTypes(got, want) {
		return nil, errors.New("its types change")
	}
	return slices.Clone(want), nil
}

// prune leaves out the shards that the leaf's conditions on _node reject.
//
// No other column prunes. A shard's least and greatest values are data, and change with
// its files, so its owner must be asked in any case, and then skips row groups itself.
func (a *assembler) prune(l *leaf) {
	if len(l.parts) == 0 {
		return
	}
	var conditions, rows []string
	for i, f := range l.filters {
		if a.columns.onlyNode(f) {
			conditions = append(conditions, l.where[i])
		}
	}
	if len(conditions) == 0 {
		return
	}
	for _, part := range l.parts {
		rows = append(rows, "("+sqltree.Literal(part.Name)+")")
	}
	node := sqltree.Ident(l.columns[len(l.columns)-1].id)
	kept, err := a.binder.Values(fmt.Sprintf("SELECT %s FROM (VALUES %s) AS parts(%s)%s", node, strings.Join(rows, ", "), node, clause("WHERE", conditions)))
	if err != nil {
		return // A condition that fails here is left to fail, or not, on the rows.
	}
	l.parts = slices.DeleteFunc(slices.Clone(l.parts), func(p *catalog.Part) bool { return !slices.Contains(kept, p.Name) })
}

// sign gives signatures to a block, and to its leaves and predicates. Facts are kept under those.
func (a *assembler) sign(b *block) {
	all := []string{b.top}
	for _, l := range b.allLeaves() {
		texts := slices.Sorted(slices.Values(l.where))
		if l.block != nil {
			texts = append(texts, l.block.signature)
		}
		for _, part := range l.parts {
			texts = append(texts, l.table.Name, part.Name, fmt.Sprint(part.Rows()))
		}
		l.signature = a.names.signature(texts...)
		all = append(all, l.signature)
	}
	for _, p := range b.predicates {
		texts := []string{p.sql}
		for _, l := range p.leaves {
			texts = append(texts, l.signature)
		}
		p.signature = a.names.signature(texts...)
		all = append(all, p.signature)
	}
	b.signature = a.names.signature(all...)
}
