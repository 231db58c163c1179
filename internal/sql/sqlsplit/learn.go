package sqlsplit

import (
	"fmt"
	"math"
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

// partialSignature stands for the most rows that a shard yields of the block's partial.
func (b *block) partialSignature() string { return b.signature + "partial" }

// widthSignature stands for the bytes of each key that the filter of a predicate sends.
func (k *keyFilter) widthSignature(p *predicate) string { return p.signature + k.from.signature }

// widthSignature stands for the bytes in each row that the leaf sends.
func (l *leaf) widthSignature() string {
	signature := l.signature + "width"
	for _, c := range l.travelling() {
		signature += fmt.Sprintf("%q", c.Name)
	}
	return signature
}

const (
	// sampleRows is how many rows it takes for their size to outweigh a piece's framing.
	sampleRows = 500
	// mostCorrection bounds the factor by which a predicate's selectivity is corrected.
	mostCorrection = 1e6
)

// Output is the size of what a fragment made.
type Output struct{ Rows, Bytes float64 }

// Learn returns the facts that follow from the outputs of the plan's fragments,
// as in Stillger and others, "LEO: DB2's Learning Optimizer" (VLDB 2001).
func (p *Plan) Learn(outputs map[int]Output, known Facts) map[string]Fact {
	if !p.learns {
		return nil
	}
	fb := newFeedback(p.mapping, known)
	sent := map[int]bool{}
	for _, f := range p.Fragments {
		for _, in := range f.Pieces {
			sent[in.Fragment] = sent[in.Fragment] || p.Fragments[in.Fragment].Site != f.Site
		}
	}
	for id, f := range p.Fragments {
		if out, ok := outputs[id]; ok && f.step != nil {
			fb.observe(f.step, out, sent[id])
		}
	}
	// The leaves come first, so that a join is blamed only for the error that they leave.
	fb.correctLeaves()
	for _, f := range p.Fragments {
		if out, ok := fb.outputs[f.step]; ok && f.step.Op == joinplan.OpJoin {
			fb.correctJoin(f.step, max(out.Rows, 1))
		}
	}
	return fb.learned
}

// feedback draws facts from one run of a plan.
type feedback struct {
	mapping *mapping
	earlier Facts

	outputs map[*joinplan.Step]Output
	// scanned and reduced add up each relation's shards, without a key filter and with one.
	scanned, reduced map[*joinplan.Relation]tally
	learned          map[string]Fact
	// shifts has the factor by which each fact has moved from what the plan assumed.
	shifts map[string]float64
}

// tally compares rows with their estimate.
type tally struct {
	actual, expected float64
	// keyError is the keys that reduced the rows, over their own estimate.
	keyError float64
}

func newFeedback(m *mapping, earlier Facts) *feedback {
	return &feedback{
		mapping: m, earlier: earlier, outputs: map[*joinplan.Step]Output{},
		scanned: map[*joinplan.Relation]tally{}, reduced: map[*joinplan.Relation]tally{},
		learned: map[string]Fact{}, shifts: map[string]float64{},
	}
}

// observe takes the output of a step, after those of its inputs. Only one that
// was sent over a link shows the width of its rows on the wire.
func (fb *feedback) observe(step *joinplan.Step, out Output, sent bool) {
	fb.outputs[step] = out
	b, r := fb.mapping.blocks[step.Block], step.Relation
	if (step.Op == joinplan.OpScan || step.Op == joinplan.OpReduce) && sent && out.Rows >= sampleRows {
		fb.measured(fb.mapping.leaves[r].widthSignature(), out.Bytes/out.Rows)
	}
	switch step.Op {
	case joinplan.OpScan:
		t := fb.scanned[r]
		fb.scanned[r] = tally{actual: t.actual + out.Rows, expected: t.expected + step.Rows}
	case joinplan.OpReduce:
		if keys, ok := fb.outputs[step.Inputs[1]]; ok {
			t := fb.reduced[r]
			fb.reduced[r] = tally{actual: t.actual + out.Rows, expected: t.expected + step.Rows, keyError: max(keys.Rows, 1) / max(step.Inputs[1].Rows, 1)}
		}
	case joinplan.OpPartial:
		signature := b.partialSignature()
		fb.measured(signature, max(out.Rows, fb.learned[signature].Value, 1))
	case joinplan.OpKeys:
		if !fb.mapping.hashed[step.Key] && out.Rows >= sampleRows {
			fb.measured(fb.mapping.keys[step.Key].widthSignature(b.predicates[step.Predicates[0]]), out.Bytes/out.Rows)
		}
	case joinplan.OpFinish:
		if r == nil {
			fb.measured(b.signature, max(out.Rows, 1))
		} else {
			fb.scanned[r] = tally{actual: out.Rows, expected: step.Rows}
		}
	}
}

func (fb *feedback) measured(signature string, value float64) {
	fb.learned[signature] = Fact{Value: value, Seen: true}
}

func (fb *feedback) correctLeaves() {
	for r, t := range fb.scanned {
		// A whole table keeps its rounded count, so that its keys do not seem a subset of their domain.
		if l := fb.mapping.leaves[r]; l.table == nil || len(l.filters) > 0 {
			fb.scale(r, max(t.actual, 1)/max(t.expected, 1), true)
		}
	}
	for r, t := range fb.reduced {
		if fb.guessed(fb.mapping.leaves[r]) {
			fb.scale(r, max(t.actual, 1)/max(t.expected*t.keyError, 1), false)
		}
	}
}

// scale multiplies the rows of a relation's leaf, up to those of its table.
func (fb *feedback) scale(r *joinplan.Relation, factor float64, seen bool) {
	l, assumed := fb.mapping.leaves[r], fb.mapping.assumedRows[r]
	rows := assumed * fb.shift(l.signature) * factor
	if l.table != nil {
		rows = min(rows, l.total()/unblur)
	}
	rows = max(rows, 1)
	fb.learned[l.signature] = Fact{Value: rows, Seen: seen}
	fb.shifts[l.signature] = rows / assumed
}

func (fb *feedback) shift(signature string) float64 {
	if factor, ok := fb.shifts[signature]; ok {
		return factor
	}
	return 1
}

// guessed reports whether a leaf's rows rest on a guess at its filters.
func (fb *feedback) guessed(l *leaf) bool {
	old, _ := fb.earlier.Get(l.signature)
	return !old.Seen && !fb.learned[l.signature].Seen && l.attach == nil && (len(l.filters) > 0 || l.block != nil)
}

// correctJoin blames a join's error on the guesses beneath it, and what is left on its own predicates.
func (fb *feedback) correctJoin(step *joinplan.Step, actual float64) {
	b := fb.mapping.blocks[step.Block]
	relations, applied := joinedBy(step, step.Block)
	expected := step.Rows
	var guesses []*joinplan.Relation
	for _, r := range relations {
		if l := fb.mapping.leaves[r]; l.attach == nil {
			expected *= fb.shift(l.signature)
			if fb.guessed(l) {
				guesses = append(guesses, r)
			}
		}
	}
	for _, i := range applied {
		expected *= fb.shift(b.predicates[i].signature)
	}
	ratio := actual / max(expected, 1)
	unexplained := ratio
	for _, r := range guesses {
		signature := fb.mapping.leaves[r].signature
		before := fb.shift(signature)
		fb.scale(r, math.Pow(ratio, 1/float64(len(guesses))), false)
		unexplained /= fb.shift(signature) / before
	}
	// A predicate and the one that undoes it cancel out, so neither can be at fault.
	counts := func(i int) bool {
		p := b.predicates[i]
		return p.undoes == nil && !slices.ContainsFunc(applied, func(other int) bool { return b.predicates[other].undoes == p })
	}
	if i := slices.IndexFunc(step.Predicates, counts); i >= 0 {
		p := b.predicates[step.Predicates[i]]
		fb.shifts[p.signature] = fb.shift(p.signature) * unexplained
		fb.measured(p.signature, min(max(fb.mapping.corrections[p]*fb.shifts[p.signature], 1/mostCorrection), mostCorrection))
	}
}
