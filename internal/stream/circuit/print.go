package circuit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// printer turns the last stage's emissions into results.
type printer struct {
	query  *plan.Query
	env    *Env
	output *operator.Projector
}

func newPrinter(q *plan.Query, env *Env) *printer {
	return &printer{q, env, operator.NewProjector(q.Output, operator.Env{Eval: env.Eval, Fail: env.Fail})}
}

func (p *printer) print(e emission) ([]plan.Result, error) {
	cells, of, err := p.texts(e)
	if err != nil {
		return nil, err
	}
	results, width := make([]plan.Result, 0, len(of)), len(p.query.Output.Items)
	for i := 0; e.instants == nil && i < len(of); i++ {
		results = append(results, plan.Result{Row: cells[i*width:][:width:width], At: of[i]})
	}
	for i := range e.instants {
		at := &e.instants[i]
		if at.emptied != nil {
			group := *at.group
			if group.Bounds, err = p.fields(at.emptied); err != nil {
				return nil, err
			}
			results = append(results, plan.Result{At: at.now, Serial: at.serial, Group: &group})
		}
		for place := uint64(0); len(of) > 0 && of[0] == int64(i); place++ {
			result := plan.Result{Row: cells[:width:width], At: at.now, Serial: mix(at.serial, place), Group: at.group}
			if at.withdrawn {
				result = p.retraction(result)
			}
			results, cells, of = append(results, result), cells[width:], of[1:]
		}
	}
	return results, nil
}

// texts returns the values of each row to be printed in turn, and each row's At.
func (p *printer) texts(e emission) (cells []*string, of []int64, err error) {
	in := e.rows
	if p.query.Stages[len(p.query.Stages)-1].Mode == plan.Closing {
		// A revision replaces its window's rows, so it need not repeat them.
		in = in.Where(func(i int) bool { return !e.instants[in.At[i]].withdrawn })
	}
	if in.Rows == 0 {
		return nil, nil, nil
	}
	if readsFrom(p.query.Output, len(in.Columns)) {
		in.Columns = append(slices.Clip(in.Columns), describe(e.instants, in.At)...)
	}
	out, err := p.output.Apply(in)
	if err != nil {
		return nil, nil, err
	}
	width := len(out.Columns)
	cells = make([]*string, out.Rows*width)
	for c := range out.Columns {
		column := &out.Columns[c]
		texts := column.Print()
		for i := range texts {
			if !column.IsNull(i) {
				cells[i*width+c] = &texts[i]
			}
		}
	}
	return cells, out.At, nil
}

// readsFrom reports whether a projection reads any column from one on.
func readsFrom(p plan.Projection, first int) bool {
	return p.Calc != nil && slices.ContainsFunc(p.Calc.Reads, func(column int) bool { return column >= first }) ||
		slices.ContainsFunc(p.Items, func(item plan.Item) bool { return item.Constant == nil && !item.Calculated && item.Index >= first })
}

// describe returns the columns that the output may read of each row's instant: now(), _revision and _partial.
func describe(instants []instant, of []int64) []vector.Vector {
	now, revision, partial := make([]int64, len(of)), make([]int64, len(of)), make([]string, len(of))
	for i, index := range of {
		at := instant{now: index}
		if instants != nil {
			at = instants[index]
		}
		now[i], partial[i] = at.now, "[]"
		if at.group == nil {
			continue
		}
		revision[i] = at.group.Revision
		if len(at.group.Partial) > 0 {
			// A node's name needs no escapes.
			partial[i] = `["` + strings.Join(at.group.Partial, `","`) + `"]`
		}
	}
	return []vector.Vector{{Type: vector.TimestampTZ, Ints: now}, {Type: vector.Bigint, Ints: revision}, {Type: vector.Varchar, Texts: partial}}
}

// retraction returns the result which says that the row of a retracted event no longer holds.
func (p *printer) retraction(r plan.Result) plan.Result {
	group := *r.Group
	for i, column := range p.query.Columns {
		group.Bounds = append(group.Bounds, plan.Field{Name: column.Name, Type: column.Type, Value: r.Row[i]})
	}
	r.Row, r.Group = nil, &group
	return r
}

func (p *printer) fields(b *bounds) ([]plan.Field, error) {
	program := vector.Program{Inputs: b.row.Types(), Zone: p.env.Zone}
	for i := range b.names {
		program.SQL = append(program.SQL, fmt.Sprintf("CAST(c%d AS VARCHAR)", i))
		program.Outputs = append(program.Outputs, vector.Varchar)
	}
	texts, _, err := p.env.Eval.Prepare(program).Eval(b.row) // every value has a text
	if err != nil {
		return nil, err
	}
	fields := make([]plan.Field, len(b.names))
	for i, name := range b.names {
		fields[i] = plan.Field{Name: name, Type: program.Inputs[i].Name}
		if !texts.Columns[i].IsNull(0) {
			fields[i].Value = &texts.Columns[i].Texts[0]
		}
	}
	return fields, nil
}
