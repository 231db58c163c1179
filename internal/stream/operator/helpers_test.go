package operator

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

var hugeint = vector.Type{Name: "HUGEINT", Form: vector.Wide}

type row = []vector.Value

var null = vector.Value{Null: true}

func integer(n int64) vector.Value  { return vector.Value{Int: n} }
func double(f float64) vector.Value { return vector.Value{Float: f} }
func text(s string) vector.Value    { return vector.Value{Text: s} }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func addChange(c *vector.Changes, r row, at, diff int64) {
	for i, value := range r {
		c.Columns[i].Append(value)
	}
	c.Rows++
	c.At, c.Diff = append(c.At, at), append(c.Diff, diff)
}

// changesOf returns rows that each enter once, at an instant.
func changesOf(types []vector.Type, at int64, rows ...row) vector.Changes {
	c := vector.NewChanges(types)
	for _, r := range rows {
		addChange(&c, r, at, 1)
	}
	return c
}

func rowAt(b vector.Batch, i int) row {
	r := make(row, len(b.Columns))
	for c := range r {
		r[c] = b.Columns[c].Value(i)
	}
	return r
}

// show gives different text for rows of the same types that differ.
func show(r row) string {
	parts := make([]string, len(r))
	for i, v := range r {
		switch {
		case v.Null:
			parts[i] = "NULL"
		case v.Text != "":
			parts[i] = strconv.Quote(v.Text)
		case v.Wide != vector.Int128{}:
			parts[i] = bigOf(v).String()
		case v.Int != 0:
			parts[i] = strconv.FormatInt(v.Int, 10)
		default:
			parts[i] = strconv.FormatFloat(v.Float, 'g', -1, 64)
		}
	}
	return strings.Join(parts, " ")
}

// lines gives each change as in "3: +1 a b".
func lines(c vector.Changes) (all []string) {
	for i := range c.Rows {
		all = append(all, fmt.Sprintf("%d: %+d %s", c.At[i], c.Diff[i], show(rowAt(c.Batch, i))))
	}
	return all
}

func expect(t *testing.T, c vector.Changes, want ...string) {
	t.Helper()
	if got := lines(c); !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
}

// tally has the copies of each row, as show gives it.
type tally map[string]int64

func (m tally) add(r row, diff int64) {
	key := show(r)
	m[key] += diff
	if m[key] == 0 {
		delete(m, key)
	}
}

func tallyOf(rows []row) tally {
	m := tally{}
	for _, r := range rows {
		m.add(r, 1)
	}
	return m
}

func requireWellFormed(t *testing.T, c vector.Changes, types []vector.Type) {
	t.Helper()
	sound := slices.Equal(c.Types(), types) && len(c.At) == c.Rows && len(c.Diff) == c.Rows
	for _, v := range c.Columns {
		sound = sound && v.Len() == c.Rows && (v.Nulls == nil || len(v.Nulls) == c.Rows)
	}
	if !sound {
		t.Fatalf("malformed changes of %v: %+v", types, c)
	}
}

// expressions stand in for DuckDB's, over BIGINTs that are not NULL.
var expressions = map[string]func(args row) (value int64, ok bool){
	"c0 + 4":   func(a row) (int64, bool) { return a[0].Int + 4, true },
	"c0 < c1":  func(a row) (int64, bool) { return presence(a[1].Int - a[0].Int), true },
	"12 // c0": func(a row) (int64, bool) { return 12 / max(a[0].Int, 1), a[0].Int != 0 },
}

func evaluate(sql string, args row) (vector.Value, bool) {
	if slices.Contains(args, null) {
		return null, true
	}
	n, ok := expressions[sql](args)
	if !ok {
		return null, false
	}
	return integer(n), true
}

func calcOf(reads []int, sql ...string) *plan.Calc {
	types := func(n int) []vector.Type { return slices.Repeat([]vector.Type{vector.Bigint}, n) }
	return &plan.Calc{Program: vector.Program{Inputs: types(len(reads)), SQL: sql, Outputs: types(len(sql))}, Reads: reads, Text: sql}
}

// world is what is outside the operators: DuckDB, a disk, and whoever counts failures.
type world struct {
	calls, evaluated int
	failed           int64
	describe         func() string
	disk, scratch    *disk
	held             *Held
}

func newWorld() *world { return &world{disk: newDisk(), scratch: newDisk()} }

func (w *world) env() Env {
	return Env{
		Eval: w, Space: w.disk.space, Prefix: "stage/", Ask: answer,
		Scratch: func() *state.Space { return w.scratch.space },
		Table:   func(int) (*Held, error) { return w.held, nil },
		Fail:    func(count int64, describe func() string) { w.failed, w.describe = w.failed+count, describe },
	}
}

func (w *world) Prepare(p vector.Program) vector.Func { return fakeFunc{w, p} }

type fakeFunc struct {
	*world
	vector.Program
}

func (f fakeFunc) Eval(in vector.Batch) (out vector.Batch, failed [][]int32, err error) {
	f.calls++
	f.evaluated += in.Rows
	out = vector.Batch{Columns: vector.NewBatch(f.Outputs).Columns, Rows: in.Rows}
	for e, sql := range f.SQL {
		for i := range in.Rows {
			value, ok := evaluate(sql, rowAt(in, i))
			out.Columns[e].Append(value)
			if !ok && failed == nil {
				failed = make([][]int32, len(f.SQL))
			}
			if !ok {
				failed[e] = append(failed[e], int32(i))
			}
		}
	}
	return out, failed, nil
}

func (fakeFunc) Why(in vector.Batch, row, _ int) string { return "not for " + show(rowAt(in, row)) }

// disk is a state.Store in memory, and its space.
type disk struct {
	space  *state.Space
	values map[string][]byte
	// read and written count bytes.
	read, written int
}

func newDisk() *disk {
	d := &disk{values: map[string][]byte{}}
	d.space = state.New(d)
	return d
}

func (d *disk) spill(t testing.TB) {
	must(t, d.space.Save(d, func() error { return nil }))
	d.space.Evict()
}

func (d *disk) restart(t testing.TB) {
	d.spill(t)
	d.space = state.New(d)
}

func (d *disk) size() (size int) {
	for key, value := range d.values {
		size += len(key) + len(value)
	}
	return size
}

func (d *disk) Get(key []byte) ([]byte, bool, error) {
	value, ok := d.values[string(key)]
	d.read += len(value)
	return value, ok, nil
}

func (d *disk) Scan(prefix []byte, each func(key, value []byte) bool) error {
	for key, value := range d.values {
		if strings.HasPrefix(key, string(prefix)) && !each([]byte(key), value) {
			break
		}
	}
	return nil
}

func (d *disk) Damaged(cause error) error { return cause }
func (d *disk) Delete(key []byte)         { delete(d.values, string(key)) }

func (d *disk) Put(key, value []byte) {
	d.values[string(key)] = bytes.Clone(value)
	d.written += len(value)
}

func (d *disk) Clear(prefix []byte) {
	maps.DeleteFunc(d.values, func(key string, _ []byte) bool { return strings.HasPrefix(key, string(prefix)) })
}

// stageOf returns one whose first nodes are sources of the same types.
func stageOf(mode plan.Mode, kind plan.Kind, types []vector.Type, sources int, nodes ...plan.Node) *plan.Stage {
	stage := &plan.Stage{Mode: mode}
	for i := range sources {
		stage.Sources = append(stage.Sources, plan.Source{Feed: plan.Feed{Window: plan.Window{Kind: kind}}})
		stage.Nodes = append(stage.Nodes, plan.Node{Source: &i, Types: types})
	}
	stage.Nodes = append(stage.Nodes, nodes...)
	return stage
}

func callOf(f plan.Func, t vector.Type, args ...int) plan.Call {
	return plan.Call{Func: f, Args: args, Types: []vector.Type{t}}
}

func aggregateOf(input int, types []vector.Type, keys []int, calls ...plan.Call) plan.Node {
	n := plan.Node{Inputs: []int{input}, Types: pick(types, keys), Aggregate: &plan.Aggregate{Keys: keys, Calls: calls}}
	for _, c := range calls {
		n.Types = append(n.Types, c.Types...)
	}
	return n
}

func pick[T any](all []T, indexes []int) (picked []T) {
	for _, i := range indexes {
		picked = append(picked, all[i])
	}
	return picked
}
