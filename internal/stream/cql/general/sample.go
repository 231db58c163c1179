package general

import (
	"fmt"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/plan"
)

// Events with a low lot are in a sample. Where panes are aggregated, the others fall into a few
// buckets for each stratum, and the lowest lot of each bucket is in the sample too. So a rare
// stratum is never missed. The sources count every event, and no event is favoured, so each
// stratum of a pane has a simple random sample of a known share.
const buckets = 16

// design names what the query sees of each sampled event: its lot and weight, and its stratum's
// number, size and sample size. The last two are 0 where they are unknown.
var design = []string{"lot", "weight", "layer", "size", "drawn"}

func (s *source) designColumn(name string) *sqltree.Node {
	return sqltree.Column(s.ref.Alias(), scalar.Prefix+name)
}

// sample has the sources draw the sample. It replaces each column by the one in which a sampled event has that.
func (s *source) sample(columns []*scalar.Column) {
	if s.weighted {
		for _, name := range design {
			s.shown = append(s.shown, sqltree.Column(name).As(scalar.Prefix+name))
		}
	}
	if s.weighted && s.scan.Window.Kind == plan.Hopping {
		s.stratify(columns)
		return
	}
	s.input = algebra.Where(s.Context, s.input, s.scan.IsDrawn(s.Context))
	if !s.weighted {
		return
	}
	lot := algebra.Store(s.Context, s.scan.Lot(s.Context))
	s.input = &algebra.Extend{Input: s.input, Defs: lot}
	sql := fmt.Sprintf("SELECT *, %s AS lot, CAST(%v AS DOUBLE) AS weight, 0 AS layer, 0 AS size, 0 AS drawn FROM %s",
		s.read(lot[0].Column), 100/s.scan.Window.Percent, sqltree.Ident(s.tableName()))
	s.expand = func(bool) string { return sql }
}

// stratify has the sources count the events of each bucket, and send the one with the lowest lot.
func (s *source) stratify(columns []*scalar.Column) {
	w, lot := s.scan.Window, s.scan.Lot(s.Context)
	bucket := scalar.Case(s.scan.IsDrawn(s.Context), lot, scalar.Infix(scalar.Int(-1), "-", scalar.Infix(lot, "%", scalar.Int(buckets))))
	keys := algebra.Store(s.Context, s.Named("bucket", bucket), s.Named("pane", s.pane()))
	layer := []string{s.read(keys[1].Column)}
	if w.Stratum != "" {
		layer = append(layer, s.read(s.scan.Column(w.Stratum)))
	}
	lowest, groups := algebra.Call{Func: plan.Min}, []string{s.read(keys[0].Column)}
	var types []string
	var places []int
	for i, c := range columns {
		if algebra.IsBound(w, c.Name) {
			groups = append(groups, s.read(c))
		} else {
			lowest.Args, types, places = append(lowest.Args, c.Ref()), append(types, c.Type), append(places, i)
		}
	}
	lowest.Args = append(lowest.Args, lot)
	var calls algebra.Calls
	event := calls.Add(s.Context, lowest, append(types, vector.Bigint.Name)...).Out
	count := calls.Add(s.Context, algebra.Call{Func: plan.Count}, vector.Bigint.Name).Out[0]
	s.scan.Roll(keys, calls)

	list := fmt.Sprintf("sum(%s) AS events, min(%s) AS lot", s.read(count), s.read(event[len(places)]))
	for i, place := range places {
		columns[place] = event[i]
		list += fmt.Sprintf(", arg_min_null(%s, %s) AS %[1]s", s.read(event[i]), s.read(event[len(places)]))
	}
	s.expand = func(many bool) string {
		layers := strings.Join(layer, ", ")
		if many {
			layers = instantColumn + ", " + layers
		}
		return fmt.Sprintf("SELECT *, dense_rank() OVER (ORDER BY %s) AS layer, sum(events) OVER layers AS size, count(*) OVER layers AS drawn, size / drawn AS weight "+
			"FROM (SELECT %[1]s, %[2]s, %[3]s FROM %[4]s GROUP BY %[1]s, %[2]s) WINDOW layers AS (PARTITION BY %[1]s)",
			layers, strings.Join(groups, ", "), list, sqltree.Ident(s.tableName()))
	}
}

// pane returns what tells apart the panes of one window.
func (s *source) pane() *sqltree.Node {
	w, time := s.scan.Window, s.scan.Column(catalog.EventTime).Ref()
	if w.Pane() == w.Size {
		return scalar.Int(0)
	}
	if w.IsLocal() {
		time = sqltree.Call("timezone", scalar.Text(w.Zone), time)
	}
	// No time is as far before the epoch as this many panes, so the division rounds down.
	lead := (-plan.Dawn/w.Pane())*w.Pane() - w.Shift
	return scalar.Infix(scalar.Infix(sqltree.Call("epoch_us", time), "+", scalar.Int(lead)), "//", scalar.Int(w.Pane()))
}

// weigh returns a SELECT with its counts, sums and averages scaled. If bounded is set,
// it gains a column for the error of each that it gives.
func (s *source) weigh(q *sqltree.Node, bounded bool) *sqltree.Node {
	scaled := s.mapAggregates(q, func(call *sqltree.Node) *sqltree.Node {
		value, function := summand(call)
		sum := func(value *sqltree.Node) *sqltree.Node {
			return sqltree.Call("sum", scalar.Infix(s.designColumn("weight"), "*", value)).With("filter", call.Get("filter"))
		}
		switch function {
		case "count":
			return sqltree.Cast(sqltree.Coalesce(sum(value), sqltree.Int(0)), vector.Bigint.Name)
		case "sum":
			return sum(value)
		case "avg":
			return scalar.Infix(sum(value), "/", sum(presence(value)))
		}
		return call
	})
	// A star would show the weights.
	s.weighted = scaled != nil && !shape.ReadsAll(q, s.ref.Alias())
	if !s.weighted {
		if s.Calls(q, sqltree.Aggregate) {
			s.Fail(s.ref.Errorf("this sample's aggregates cannot be scaled\nName each column, and keep other aggregates in subqueries that stand alone."))
		}
		return q
	}
	if !bounded {
		return scaled
	}
	list := scaled.Items("select_list")
	for i, call := range q.Items("select_list") {
		if call.Function() == "round" {
			call = call.Args()[0]
		}
		value, function := summand(call)
		if function == "" || call.Class() == "WINDOW" || strings.HasPrefix(s.Query.Columns[i].Name, scalar.Prefix) {
			continue
		}
		fields := []*sqltree.Node{value.As("value")}
		for _, name := range design {
			fields = append(fields, s.designColumn(name).As(name))
		}
		list = append(list, sqltree.Call("list", sqltree.Struct(fields...)).With("filter", call.Get("filter")))
		s.bounds = append(s.bounds, function == "avg")
		s.Columns = append(s.Columns, catalog.Column{Name: s.Query.Columns[i].Name + "_error", Type: vector.Double.Name})
	}
	return scaled.With("select_list", sqltree.List(list...))
}

// refuseUnscaled fails if a SELECT counts or adds up the rows of a sample that has no weights.
func (s *source) refuseUnscaled() {
	if s.scan.Window.Percent == 0 || s.weighted {
		return
	}
	for q := range shape.InlineCTEs(s.Tree).All() {
		if q.Type() != "SELECT_NODE" || !q.Get("from_table").Contains(s.isUse) {
			continue
		}
		sqltree.List(q.Get("select_list"), q.Get("having"), q.Get("qualify"), q.Get("modifiers")).Walk(func(n *sqltree.Node) bool {
			if _, function := summand(n); function == "count" || function == "sum" {
				s.Fail(n.Errorf("this %s would be that of the sample, and not scaled up\nUse a plain aggregate in the SELECT that has the SAMPLE, and any outer join or OVER around that.", function))
			}
			return !n.IsQuery()
		})
	}
}

// summand returns what an aggregate adds up, and "count", "sum" or "avg". That is "" for one that is not scaled.
func summand(call *sqltree.Node) (value *sqltree.Node, function string) {
	if call.Bool("distinct") || len(call.Args()) > 1 {
		return nil, ""
	}
	value = append(call.Args(), sqltree.Int(1))[0]
	switch sqltree.Fold(call.Text("function_name")) {
	case "count", "count_star":
		return presence(value), "count"
	case "count_if", "countif":
		return sqltree.Cast(value, vector.Double.Name), "count"
	case "sum", "fsum", "kahan_sum", "sumkahan":
		return sqltree.Cast(value, vector.Double.Name), "sum"
	case "avg", "mean", "favg":
		return sqltree.Cast(value, vector.Double.Name), "avg"
	}
	return nil, ""
}

func presence(value *sqltree.Node) *sqltree.Node {
	return sqltree.Cast(sqltree.IsNotNull(value), vector.Double.Name)
}

// errorBound returns the half-width of an estimate's 95% interval, from a list of what each sampled event adds to it.
//
// It is the textbook error of a stratified total (Cochran, Sampling Techniques, chapter 5). Events of a stratum that
// are outside the group count as zeros, and an average is linearised. A join may have made several rows of one event.
// Student's t is good to 2% from four degrees of freedom, which are Satterthwaite's.
func errorBound(terms string, isMean bool) string {
	mean, scale := "0", "1"
	if isMean {
		mean, scale = "sum(weight * value) OVER () / sum(weight) OVER ()", "sum(weight) OVER ()"
	}
	rows := fmt.Sprintf("SELECT *, %s AS mean, %s AS scale FROM (SELECT unnest(%s, recursive := true)) WHERE value IS NOT NULL", mean, scale, terms)
	events := "SELECT layer, size, drawn, weight, max(scale) AS scale, sum(value - mean) AS value FROM (" + rows + ") GROUP BY lot, layer, size, drawn, weight"
	layers := "SELECT max(scale) AS scale, CASE WHEN drawn > 0 THEN greatest(drawn - 1, 1) ELSE count(*) END AS freedom, (weight - 1) * " +
		"CASE WHEN drawn > 0 THEN size * greatest(sum(value * value) - sum(value) * sum(value) / drawn, 0) / greatest(drawn - 1, 1) ELSE weight * sum(value * value) END AS v " +
		"FROM (" + events + ") GROUP BY layer, size, drawn, weight"
	total := "SELECT max(scale) AS scale, sum(v) AS v, sum(v * v / freedom) / (sum(v) * sum(v)) AS inverse FROM (" + layers + ")"
	return "(SELECT CAST(printf('%.4g', CASE WHEN v = 0 THEN 0 ELSE (1.96 + 2.4 * inverse + 3 * inverse * inverse) * sqrt(v) / scale END) AS DOUBLE) FROM (" + total + "))"
}
