//go:build cgo

package compile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/lookup"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// instant is 2020-01-01 00:01:00 UTC, which is when the events of [world] end.
const instant = 1577836860e6

func (n *node) env(q *Compiled) operator.Env {
	ctx, o := n.t.Context(), lookup.Options{Zone: q.Zone}
	return operator.Env{
		Eval: n.engine.Evaluator(),
		Fail: func(_ int64, describe func() string) {
			// The sources of a General node also try the events that its join would drop.
			if !slices.ContainsFunc(q.Stages[0].Nodes, func(n plan.Node) bool { return n.General != nil && strings.Contains(n.General.One, " JOIN ") }) {
				n.t.Errorf("a row fails: %s", describe())
			}
		},
		Table: func(i int) (*operator.Held, error) {
			held, _, err := n.lookup.Table(ctx, q.Stages[0].Tables[i], o)
			return held, err
		},
		Ask: func(g *plan.General, types []vector.Type, question operator.Question) (operator.Answer, error) {
			answer, meta, err := n.lookup.Ask(ctx, g, types, question, o)
			if answer.Failure != nil || len(meta.Warnings) > 0 {
				n.t.Errorf("%s\ngives %v %v", g.Many, answer.Failure, meta.Warnings)
			}
			return answer, err
		},
	}
}

// feed returns the payload that a source gives for all its stream's events, which it takes in several lots.
func (n *node) feed(s *plan.Source, env operator.Env) (rows vector.Changes) {
	read := ingest.Read{To: event.Never}
	for _, c := range s.Feed.Columns {
		read.Columns = append(read.Columns, ingest.Column(c))
	}
	feeder := operator.NewFeeder(&s.Feed, time.UTC, env)
	for more := true; more; {
		events, err := n.streams.Get(s.Feed.Stream).Read(read)
		must(n.t, err)
		read.From, more = events.Next, events.More
		if i := slices.Index(s.Feed.Columns, plan.Column{Name: catalog.NodeColumn, Type: vector.Varchar}); i >= 0 {
			events.Columns = slices.Clone(events.Columns)
			events.Columns[i] = vector.Repeat(vector.Varchar, vector.Value{Text: "home"}, events.Rows)
		}
		all := vector.All(events.Rows)
		for _, lot := range [][]int32{all[:len(all)/3], all[len(all)/3:]} {
			kept, err := operator.NewSelector(s.Feed.Filter, env).Select(events.Batch, lot)
			must(n.t, err)
			must(n.t, feeder.Add(operator.Events{Batch: events.Batch, Node: "home", Time: events.Time, Mark: events.Mark, Offset: events.Offset, Rows: lot}, kept))
			flushed, _ := feeder.Flush()
			rows.Extend(flushed.Where(func(row int) bool { return flushed.Columns[plan.KeptColumn].Ints[row] == 1 }))
		}
	}
	rows.Columns = rows.Columns[s.Feed.Payload():]
	if s.Feed.Window.Closes() {
		for _, bound := range []int64{instant - 60e6, instant} {
			rows.Columns = append(rows.Columns, vector.Repeat(s.Bound, vector.Value{Int: bound}, rows.Rows))
		}
	}
	return rows
}

// answer works out a query of one stage for some instants at once, of which each is full of all the events or is empty. It returns the last's result.
func (n *node) answer(q *Compiled, full ...bool) []string {
	instants := len(full)
	stage, env := q.Stages[0], n.env(q)
	stage.Mode = plan.Closing
	sources := make([]vector.Changes, len(stage.Sources))
	for i := range sources {
		rows := n.feed(&stage.Sources[i], env)
		for at := range instants {
			if full[at] {
				rows.At = slices.Repeat([]int64{int64(at)}, rows.Rows)
				sources[i].Extend(rows)
			}
		}
	}
	result, err := operator.NewGraph(&stage, env).Step(operator.Step{Instants: slices.Repeat([]int64{instant}, instants)}, sources)
	must(n.t, err)
	result = operator.Sort(result.Where(func(row int) bool { return result.At[row] == int64(instants-1) }), stage.Order)
	if result.Rows == 0 {
		return nil
	}
	result.Columns = append(result.Columns[:stage.Width:stage.Width], vector.Repeat(vector.TimestampTZ, vector.Value{Int: instant}, result.Rows),
		vector.Repeat(vector.Bigint, vector.Value{Int: 2}, result.Rows), vector.Repeat(vector.Varchar, vector.Value{Text: `["far","near"]`}, result.Rows))
	printed, err := operator.NewProjector(q.Output, env).Apply(result)
	must(n.t, err)
	var rows []string
	for i := range printed.Rows {
		var row []*string
		for _, v := range printed.Columns {
			if v.IsNull(i) {
				row = append(row, nil)
			} else {
				row = append(row, &v.Print()[i])
			}
		}
		rows = append(rows, slices.Repeat([]string{flat(row, q.Columns)}, int(printed.Diff[i]))...)
	}
	return rows
}

// ask answers a one-off query.
func (n *node) ask(sql string) (rows []string, columns []catalog.Column) {
	result, err := n.coordinator.Query(n.t.Context(), query.Request{SQL: sql})
	must(n.t, err)
	defer result.Close()
	must(n.t, result.Each(func(row []*string) error {
		rows = append(rows, flat(row, result.Columns))
		return nil
	}))
	return rows, result.Columns
}

// flat prints a row as "a,NULL", without the last digits of a DOUBLE, which depend on the order of its terms.
func flat(row []*string, columns []catalog.Column) string {
	cells := make([]string, len(row))
	for i, cell := range row {
		if cell == nil {
			cells[i] = "NULL"
		} else if f, err := strconv.ParseFloat(*cell, 64); err == nil && columns[i].Type == "DOUBLE" {
			cells[i] = fmt.Sprintf("%.12g", f)
		} else {
			cells[i] = *cell
		}
	}
	return strings.Join(cells, ",")
}
