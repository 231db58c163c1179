package sqlsplit

import (
	"crypto/sha256"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/edged/edged/joinplan"
)

// Fact is what finished queries showed of a leaf, a predicate or a step. It
// derives from the data, so it must stay with a requester that may see that.
type Fact struct {
	// Value is rows, or for a predicate a factor, or for a key its bytes.
	Value float64
	// Seen says that it was measured, and not inferred from a join's size.
	Seen bool
}

// Facts holds them by signature, which is the same in any query.
type Facts interface {
	Get(signature string) (Fact, bool)
}

// digest returns a signature that the numbers in our names do not change.
func (s *splitter) digest(parts ...string) string {
	if s.numbers == nil {
		s.numbers = regexp.MustCompile(s.mark + `\d+`)
	}
	return fmt.Sprintf("%.16s", sha256.Sum256([]byte(s.numbers.ReplaceAllString(fmt.Sprintf("%q", parts), ""))))
}

// sign gives signatures to a sealed block, and to its leaves and predicates.
func (s *splitter) sign(b *block) {
	all := []string{b.top}
	for _, l := range slices.Concat(b.leaves, b.inputs) {
		parts := slices.Sorted(slices.Values(l.where))
		if l.block != nil {
			parts = append(parts, l.block.signature)
		}
		for _, part := range l.parts {
			parts = append(parts, l.table.Name, part.Name, fmt.Sprint(part.Rows()))
		}
		l.signature = s.digest(parts...)
		all = append(all, l.signature)
	}
	for _, p := range b.predicates {
		parts := []string{p.sql}
		for _, l := range p.leaves {
			parts = append(parts, l.signature)
		}
		p.signature = s.digest(parts...)
		all = append(all, p.signature)
	}
	b.signature = s.digest(all...)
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

func (k *key) signature(p *predicate) string { return p.signature + k.from.signature }

// widthSignature stands for the bytes in each row that the leaf sends.
func (l *leaf) widthSignature() string {
	signature := l.signature + "width"
	for _, c := range l.travelling() {
		signature += fmt.Sprintf("%q", c.Name)
	}
	return signature
}

// Output is the size of what a fragment made.
type Output struct{ Rows, Bytes float64 }

// lesson is the facts drawn from one run.
type lesson struct {
	*planner
	earlier Facts
	learned map[string]Fact
	// shift is the factor by which each has moved from what the plan assumed.
	shift map[string]float64
}

// Learn returns the facts that follow from the outputs of the plan's fragments,
// as in Stillger and others, "LEO: DB2's Learning Optimizer" (VLDB 2001).
func (p *Plan) Learn(outputs map[int]Output, known Facts) map[string]Fact {
	if p.planner.facts == nil {
		return nil
	}
	ls := lesson{p.planner, known, map[string]Fact{}, map[string]float64{}}
	// The shards of a leaf are added up first.
	type total struct{ actual, expected, keys float64 }
	scans, reduced := map[*joinplan.Relation]total{}, map[*joinplan.Relation]total{}
	made, sent := map[*joinplan.Step]Output{}, map[int]bool{}
	for _, f := range p.Fragments {
		for _, in := range f.Pieces {
			sent[in.Fragment] = sent[in.Fragment] || p.Fragments[in.Fragment].Site != f.Site
		}
	}
	for id, f := range p.Fragments {
		out, ok := outputs[id]
		if step := f.step; ok && step != nil {
			made[step] = out
			b := ls.blocks[step.Block]
			if (step.Op == joinplan.OpScan || step.Op == joinplan.OpReduce) && sent[id] && out.Rows >= sampleRows {
				ls.learned[ls.leaves[step.Relation].widthSignature()] = Fact{out.Bytes / out.Rows, true}
			}
			switch step.Op {
			case joinplan.OpScan:
				scans[step.Relation] = total{actual: scans[step.Relation].actual + out.Rows, expected: scans[step.Relation].expected + step.Rows}
			case joinplan.OpReduce:
				if keys, ok := made[step.Inputs[1]]; ok {
					t := reduced[step.Relation]
					reduced[step.Relation] = total{t.actual + out.Rows, t.expected + step.Rows, max(keys.Rows, 1) / max(step.Inputs[1].Rows, 1)}
				}
			case joinplan.OpPartial:
				ls.learned[b.signature+"partial"] = Fact{max(out.Rows, ls.learned[b.signature+"partial"].Value, 1), true}
			case joinplan.OpKeys:
				if k := ls.keys[step.Key]; !ls.hashed[step.Key] && out.Rows >= sampleRows {
					ls.learned[k.signature(b.predicates[step.Predicates[0]])] = Fact{out.Bytes / out.Rows, true}
				}
			case joinplan.OpFinish:
				if step.Relation == nil {
					ls.learned[b.signature] = Fact{max(out.Rows, 1), true}
				} else {
					scans[step.Relation] = total{actual: out.Rows, expected: step.Rows}
				}
			}
		}
	}
	for r, t := range scans {
		// A whole table keeps its rounded count, so that its keys do not seem a subset of their domain.
		if l := ls.leaves[r]; l.table == nil || len(l.filters) > 0 {
			ls.move(r, max(t.actual, 1)/max(t.expected, 1), true)
		}
	}
	for r, t := range reduced {
		if ls.guessed(ls.leaves[r]) {
			ls.move(r, max(t.actual, 1)/max(t.expected*t.keys, 1), false)
		}
	}
	for _, f := range p.Fragments {
		if out, ok := made[f.step]; ok && f.step.Op == joinplan.OpJoin {
			ls.join(f.step, max(out.Rows, 1))
		}
	}
	return ls.learned
}

// sampleRows is how many rows it takes for their size to outweigh a piece's framing.
const sampleRows = 500

func (ls *lesson) move(r *joinplan.Relation, factor float64, seen bool) {
	l := ls.leaves[r]
	before := ls.assumed[r]
	rows := before * ls.shifted(l.signature) * factor
	if l.table != nil {
		rows = min(rows, l.total()/unblur)
	}
	ls.learned[l.signature], ls.shift[l.signature] = Fact{max(rows, 1), seen}, max(rows, 1)/before
}

func (ls *lesson) shifted(signature string) float64 {
	if factor, ok := ls.shift[signature]; ok {
		return factor
	}
	return 1
}

// guessed reports whether a leaf's rows rest on a guess at its filters.
func (ls *lesson) guessed(l *leaf) bool {
	old, _ := ls.earlier.Get(l.signature)
	return !old.Seen && !ls.learned[l.signature].Seen && l.attach == nil && (len(l.filters) > 0 || l.block != nil)
}

// join blames a join's error on the guesses beneath it, or else on its own predicates.
func (ls *lesson) join(step *joinplan.Step, actual float64) {
	b := ls.blocks[step.Block]
	relations, applied := joinedBy(step, step.Block)
	expected := step.Rows
	var guesses []*joinplan.Relation
	for _, r := range relations {
		if l := ls.leaves[r]; l.attach == nil {
			expected *= ls.shifted(l.signature)
			if ls.guessed(l) {
				guesses = append(guesses, r)
			}
		}
	}
	for _, i := range applied {
		expected *= ls.shifted(b.predicates[i].signature)
	}
	factor := actual / max(expected, 1)
	for _, r := range guesses {
		before := ls.shifted(ls.leaves[r].signature)
		ls.move(r, math.Pow(actual/max(expected, 1), 1/float64(len(guesses))), false)
		factor /= ls.shifted(ls.leaves[r].signature) / before
	}
	counts := func(i int) bool {
		return b.predicates[i].undoes == nil && !slices.ContainsFunc(applied, func(o int) bool { return b.predicates[o].undoes == b.predicates[i] })
	}
	if i := slices.IndexFunc(step.Predicates, counts); i >= 0 {
		p := b.predicates[step.Predicates[i]]
		ls.shift[p.signature] = ls.shifted(p.signature) * factor
		ls.learned[p.signature] = Fact{min(max(ls.factors[p]*ls.shift[p.signature], 1/mostFactor), mostFactor), true}
	}
}

// mostFactor bounds the correction to a predicate.
const mostFactor = 1e6
