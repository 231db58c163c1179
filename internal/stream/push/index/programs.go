package index

import (
	"fmt"
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// maxPack is the most expressions in a statement. Each change to a pack has it planned again.
const maxPack = 64

// programs holds the computed values that filters test.
type programs struct {
	eval  vector.Evaluator
	clock func() time.Duration
	known map[programKey]*program
	// open has, for each signature, the pack that takes the next program.
	open map[string]*pack
}

// programKey tells programs apart. A signature is their inputs, their zone, and how many computed
// values come before them on a path, so that a pack is worked out only for the rows that get so far.
type programKey struct{ signature, sql, output string }

type program struct {
	key    programKey
	output vector.Type
	// users counts its probes.
	users int
	pack  *pack
	// expr is its place in the pack.
	expr int
}

// pack is programs that are worked out by one statement.
type pack struct {
	inputs  []vector.Type
	reads   []int
	zone    string
	members []*program
	// fn is nil until it is needed, and again after each change.
	fn   vector.Func
	pace Pace
	run  run
}

// run is a pack's part in one search.
type run struct {
	// needs lists the rows that each probe wants. rows is their union, and out has a row for each.
	needs  [][]int32
	rows   []int32
	out    vector.Batch
	failed [][]int32
	err    error
	slow   bool
}

func newPrograms(eval vector.Evaluator, clock func() time.Duration) programs {
	return programs{eval, clock, map[programKey]*program{}, map[string]*pack{}}
}

// find returns the program for a term's value, which it adds if it is new.
func (ps *programs) find(c *plan.Calc, columns []int, depth int) *program {
	reads := make([]int, len(c.Reads))
	for i, column := range c.Reads {
		reads[i] = columns[column]
	}
	key := programKey{fmt.Sprintf("%d %v %q", depth, reads, c.Zone), c.SQL[0], c.Outputs[0].Name}
	if p := ps.known[key]; p != nil {
		return p
	}
	into := ps.open[key.signature]
	if into == nil || len(into.members) == maxPack {
		into = &pack{inputs: c.Inputs, reads: reads, zone: c.Zone}
		ps.open[key.signature] = into
	}
	p := &program{key: key, output: c.Outputs[0]}
	ps.known[key] = p
	into.set(append(into.members, p))
	return p
}

// release ends one use of a program, if there is one.
func (ps *programs) release(p *program) {
	if p == nil {
		return
	}
	p.users--
	if p.users > 0 {
		return
	}
	delete(ps.known, p.key)
	p.pack.set(slices.Delete(p.pack.members, p.expr, p.expr+1))
	if len(p.pack.members) == 0 {
		ps.seal(p.key.signature, p.pack)
	}
}

// seal lets no more programs into a pack.
func (ps *programs) seal(signature string, k *pack) {
	if ps.open[signature] == k {
		delete(ps.open, signature)
	}
}

// split halves a pack, which in the end sets apart the program that makes it fail or slow.
func (ps *programs) split(k *pack) {
	ps.seal(k.members[0].key.signature, k)
	half := len(k.members) / 2
	for _, members := range [][]*program{k.members[:half:half], k.members[half:]} {
		(&pack{inputs: k.inputs, reads: k.reads, zone: k.zone}).set(members)
	}
}

func (k *pack) set(members []*program) {
	k.members, k.fn = members, nil
	for i, p := range members {
		p.pack, p.expr = k, i
	}
}

// evaluate works a pack out for the rows that it is needed for.
func (ps *programs) evaluate(k *pack, b vector.Batch) {
	if k.fn == nil {
		whole := vector.Program{Inputs: k.inputs, Zone: k.zone}
		for _, p := range k.members {
			whole.SQL, whole.Outputs = append(whole.SQL, p.key.sql), append(whole.Outputs, p.output)
		}
		// To plan it is slow, but only this once.
		k.fn, k.pace = ps.eval.Prepare(whole), Pace{}
	}
	r := &k.run
	r.rows = union(r.needs, b.Rows)
	in := b.Pick(k.reads)
	if len(r.rows) < b.Rows {
		in = in.Take(r.rows)
	}
	start := ps.clock()
	r.out, r.failed, r.err = k.fn.Eval(in)
	r.slow = k.pace.IsSlow(ps.clock()-start, in.Rows)
}

// union merges ascending lists of rows below a count.
func union(lists [][]int32, count int) (rows []int32) {
	if len(lists) == 1 {
		return lists[0]
	}
	if i := slices.IndexFunc(lists, func(list []int32) bool { return len(list) == count }); i >= 0 {
		return lists[i]
	}
	has := make([]bool, count)
	for _, list := range lists {
		for _, row := range list {
			has[row] = true
		}
	}
	for row := range has {
		if has[row] {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

// Pace tells when an expression is so slow that it holds others up.
type Pace struct{ strikes int }

const (
	// A call may take slowCall, and slowRow more for each row.
	slowCall = 10 * time.Millisecond
	slowRow  = 5 * time.Microsecond
	// maxStrikes slow calls in a row are no accident of scheduling.
	maxStrikes = 3
)

// IsSlow notes how long a call took, and reports whether too many have been too slow.
func (p *Pace) IsSlow(took time.Duration, rows int) bool {
	if took > slowCall+slowRow*time.Duration(rows) {
		p.strikes++
	} else {
		p.strikes = 0
	}
	return p.strikes >= maxStrikes
}
