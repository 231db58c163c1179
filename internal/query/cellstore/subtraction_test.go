//go:build cgo

package cellstore

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

var (
	histories = flag.Uint64("histories", 8, "how many random histories of a table to try")
	firstSeed = flag.Uint64("seed", 0, "that of the first")
)

const (
	minRows   = 3
	wards     = 2
	diagnoses = 4
	steps     = 25
)

// visit is a row. Its cost is never that of another, so a sum tells which rows are in it.
type visit struct{ id, ward, diagnosis, cost int }

type cell struct{ ward, diagnosis int }

func in(rows []visit, c cell) []visit {
	return slices.DeleteFunc(slices.Clone(rows), func(v visit) bool { return v.ward != c.ward || v.diagnosis != c.diagnosis })
}

// history is a table after each step, and what a member was released.
type history struct {
	dice   *rand.Rand
	nextID int
	tables [][]visit
	// released has, for each cell, the steps whose rows it was given.
	released map[cell][]int
}

func (h *history) draw(c cell) visit {
	h.nextID++
	return visit{h.nextID, c.ward, c.diagnosis, 1 + h.dice.IntN(1e9)}
}

// change appends, edits, deletes or restores a few rows or many, mostly of one cell.
func (h *history) change() (rows []visit) {
	dice := h.dice
	drawCell := func() cell { return cell{dice.IntN(1 + dice.IntN(wards)), dice.IntN(1 + dice.IntN(diagnoses))} }
	if len(h.tables) == 0 {
		for range 14 {
			rows = append(rows, h.draw(drawCell()))
		}
		return rows
	}
	rows = slices.Clone(h.tables[len(h.tables)-1])
	switch dice.IntN(10) {
	case 0:
		rows = slices.Clone(h.tables[dice.IntN(len(h.tables))])
	case 1:
		return rows
	}
	for range 1 + dice.IntN(2) {
		c, kind := drawCell(), dice.IntN(5)
		for range 1 + dice.IntN(minRows+1) {
			of := in(rows, c)
			if kind < 2 || len(of) == 0 {
				rows = append(rows, h.draw(c))
				continue
			}
			switch i := slices.Index(rows, of[dice.IntN(len(of))]); kind {
			case 2:
				rows = slices.Delete(rows, i, i+1)
			case 3:
				rows[i].cost = h.draw(c).cost
			default:
				rows[i].diagnosis = dice.IntN(diagnoses)
			}
		}
	}
	return rows
}

// observe finds the step whose rows a released cell is made of, and returns its ward and count.
func (h *history) observe(t *testing.T, row string) (ward, count int) {
	var c cell
	var sum int
	_, err := fmt.Sscanf(row, "%d,%d,%d,%d", &c.diagnosis, &c.ward, &count, &sum)
	must(t, err)
	gives := func(step int) bool {
		rows, total := in(h.tables[step], c), 0
		for _, v := range rows {
			total += v.cost
		}
		return len(rows) == count && total == sum
	}
	if steps := h.released[c]; len(steps) > 0 && gives(steps[len(steps)-1]) {
		return c.ward, count
	}
	for step := len(h.tables) - 1; step >= 0; step-- {
		if gives(step) {
			h.released[c] = append(h.released[c], step)
			return c.ward, count
		}
	}
	t.Fatalf("the cell %s was never true", row)
	return 0, 0
}

func rank(vectors [][]float64) (r int) {
	var basis [][]float64
	for _, v := range vectors {
		v = slices.Clone(v)
		for _, b := range basis {
			at := slices.Index(b, 1)
			for i, factor := 0, v[at]; i < len(v); i++ {
				v[i] -= factor * b[i]
			}
		}
		if at := slices.IndexFunc(v, func(x float64) bool { return math.Abs(x) > 1e-6 }); at >= 0 {
			clear(v[:at])
			for i, pivot := 0, v[at]; i < len(v); i++ {
				v[i] /= pivot
			}
			basis = append(basis, v)
		}
	}
	return len(basis)
}

// baresValues returns a few visits such that some combination of a cell's sums depends on their costs alone.
func (h *history) baresValues(c cell) []int {
	var all []visit
	for _, step := range h.released[c] {
		for _, v := range in(h.tables[step], c) {
			if !slices.Contains(all, v) {
				all = append(all, v)
			}
		}
	}
	without := func(ids ...int) int {
		var sums [][]float64
		for _, step := range h.released[c] {
			sum := make([]float64, len(all))
			for i, v := range all {
				if !slices.Contains(ids, v.id) && slices.Contains(h.tables[step], v) {
					sum[i] = 1
				}
			}
			sums = append(sums, sum)
		}
		return rank(sums)
	}
	whole := without()
	for i, a := range all {
		for _, b := range all[i:] {
			if without(a.id, b.id) < whole {
				return []int{a.id, b.id}
			}
		}
	}
	return nil
}

// baresSize describes a few rows that came or went, of some of a ward's diagnoses between two steps,
// whose number follows from the released counts and from the ward's total after every step.
func (h *history) baresSize(ward int) string {
	// The unknowns are the change in each diagnosis at each step.
	span := func(set, after, until int) []float64 {
		v := make([]float64, diagnoses*steps)
		for d := range diagnoses {
			for step := after + 1; step <= until && set>>d&1 == 1; step++ {
				v[d*steps+step] = 1
			}
		}
		return v
	}
	const all = 1<<diagnoses - 1
	var known [][]float64
	moments := []int{-1}
	for step := range steps {
		known = append(known, span(all, step-1, step))
	}
	for d := range diagnoses {
		for _, step := range h.released[cell{ward, d}] {
			known, moments = append(known, span(1<<d, -1, step)), append(moments, step)
		}
	}
	// members has the diagnosis of each visit in a set.
	members := func(set, step int) map[int]int {
		found := map[int]int{}
		for i := 0; step >= 0 && i < len(h.tables[step]); i++ {
			if v := h.tables[step][i]; v.ward == ward && set>>v.diagnosis&1 == 1 {
				found[v.id] = v.diagnosis + 1
			}
		}
		return found
	}
	for set := 1; set < all; set++ {
		for _, after := range moments {
			for _, until := range moments {
				before, now := members(set, after), members(set, max(until, after))
				changed := 0
				for id := range h.nextID + 1 {
					if before[id] != now[id] {
						changed++
					}
				}
				if len(before) != len(now) && changed < minRows && rank(append(slices.Clip(known), span(set, after, until))) == rank(known) {
					return fmt.Sprintf("diagnoses %04b went from %d rows after step %d to %d at step %d", set, len(before), after, len(now), until)
				}
			}
		}
	}
	return ""
}

// A member asks after every change and keeps every answer. In half the histories it may count each ward's rows too.
func TestNoCombinationOfAnswersBaresASmallGroup(t *testing.T) {
	testenv.Long(t)
	o, renewals := newOwner(t), 0
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		h := &history{dice: rand.New(rand.NewPCG(seed, 13)), released: map[cell][]int{}}
		settings, open := rule(0, "'count(*)', 'sum(cost)'", "'ward', 'diagnosis'", minRows), seed%2 == 0
		if open {
			settings = "level = 0\ncolumns.diagnosis.level = 2\ncolumns.cost.level = 2\n" + settings
		}
		o.reset(settings)
		for step := range steps {
			rows := h.change()
			h.tables = append(h.tables, rows)
			var text strings.Builder
			hidden, shown := make([]int, wards), make([]bool, wards)
			for _, v := range rows {
				hidden[v.ward]++
				fmt.Fprintf(&text, "%d,%d,%d,%d\n", v.id, v.ward, v.diagnosis, v.cost)
			}
			o.write("id,ward,diagnosis,cost\n" + text.String())
			if h.dice.IntN(4) == 0 {
				o.restart()
			}
			cells, _, err := o.release(0)
			must(t, err)
			for _, row := range cells {
				ward, count := h.observe(t, row)
				hidden[ward], shown[ward] = hidden[ward]-count, true
			}
			for ward, n := range hidden {
				if open && shown[ward] && 0 < n && n < minRows {
					t.Fatalf("seed %d, step %d: the total of ward %d less its cells is %d", seed, step, ward, n)
				}
			}
		}
		for c, made := range h.released {
			renewals += len(made) - 1
			if ids := h.baresValues(c); ids != nil {
				t.Errorf("seed %d: the sums of %+v at steps %v give away the costs of visits %v", seed, c, made, ids)
				for _, step := range made {
					t.Log(in(h.tables[step], c))
				}
			}
		}
		for ward := 0; ward < wards && open; ward++ {
			if leak := h.baresSize(ward); leak != "" {
				t.Errorf("seed %d: in ward %d it follows that %s; the releases are at %v", seed, ward, leak, h.released)
			}
		}
	}
	t.Logf("%d renewals", renewals)
	if renewals < 3*int(*histories) {
		t.Error("the cells are hardly ever renewed")
	}
}
