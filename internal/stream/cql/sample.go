package cql

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// An event's lot is a hash of its place in its log, so a sample is the same however
// the log is cut into batches. Those with a low lot are in the sample.
//
// Where panes are aggregated, the others fall into a few buckets for each stratum,
// and the lowest lot of each bucket is in the sample too. So a rare stratum is never
// missed. The sources count every event, and no event is favoured, so each stratum
// of a pane has a simple random sample of a known share.
const (
	buckets = 16
	// lots is the number of different ones.
	lots = 1 << 53

	weightColumn = "edged#weight"
	// designColumn has an event's lot, and its stratum's number, size and sample size.
	designColumn = "edged#design"
)

var lot = fmt.Sprintf("CAST(hash(hash(%s, %s)) >> 11 AS BIGINT)", sqltree.Ident(catalog.EventOffset), catalog.NodeColumn)

func (c *cut) isDrawn() string { return fmt.Sprintf("%s < %d", lot, int64(c.Percent/100*lots)) }

func (c *cut) isStratified() bool { return c.weighted && c.Kind == Hopping }

func (c *cut) sampleFilter() []string {
	if c.Percent == 0 || c.isStratified() {
		return nil
	}
	return []string{c.isDrawn()}
}

func (c *cut) sampleFields(ifKept func(string) string) []field {
	stratum, event := "0", []string{"lot: " + lot}
	if c.Stratum != "" {
		stratum = sqltree.Ident(c.Stratum)
	}
	for i, name := range c.columns {
		event = append(event, fmt.Sprintf("k%d: %s", i, sqltree.Ident(name)))
	}
	return []field{
		{"stratum", ifKept(stratum), ""},
		{"bucket", ifKept(fmt.Sprintf("CASE WHEN %s THEN %s ELSE -1 - %[2]s %% %d END", c.isDrawn(), lot, buckets)), ""},
		{"event", "min(" + ifKept("{"+strings.Join(event, ", ")+"}") + ")", "min"},
	}
}

// strata gives each sampled event its stratum's number, size and sample size. The last two are 0 where they are unknown.
func (c *cut) strata(spans string) string {
	if !c.isStratified() {
		return fmt.Sprintf("(SELECT *, 0 AS layer, 0 AS size, 0 AS drawn, %v::DOUBLE AS weight FROM %s)", 100/c.Percent, spans)
	}
	return fmt.Sprintf("(SELECT *, dense_rank() OVER (ORDER BY t, stratum) AS layer, sum(n) OVER layers AS size, count(*) OVER layers AS drawn, size / drawn AS weight "+
		"FROM (SELECT t, lo, hi, stratum, sum(n) AS n, min(event) AS event FROM %s GROUP BY t, lo, hi, stratum, bucket) WINDOW layers AS (PARTITION BY t, stratum))", spans)
}

func (c *cut) weightColumns() []shown {
	return []shown{{weightColumn, "weight"}, {designColumn, "concat_ws(' ', event.lot, layer, size, drawn, weight)"}}
}

// weigh returns a SELECT with its counts, sums and averages scaled. If bounded is set,
// it gains a column for the error of each that it gives.
func (c *cut) weigh(q *sqltree.Node, bounded bool) *sqltree.Node {
	weight := sqltree.Column(c.ref.Alias(), weightColumn)
	scaled := c.mapAggregates(q, func(call *sqltree.Node) *sqltree.Node {
		value, function := c.summand(call)
		sum := func(value *sqltree.Node) *sqltree.Node {
			return sqltree.Call("sum", sqltree.Call("*", weight, value)).With("filter", call.Get("filter"))
		}
		switch function {
		case "count":
			return sqltree.Cast(sqltree.Coalesce(sum(value), sqltree.Int(0)), "BIGINT")
		case "sum":
			return sum(value)
		case "avg":
			return sqltree.Call("/", sum(value), sum(presence(value)))
		}
		return call
	})
	// A star would show the weights.
	if c.weighted = scaled != nil && !readsAll(q, c.ref.Alias()); !c.weighted {
		if c.calls(q, sqltree.Aggregate) {
			c.err = c.ref.Errorf("this sample's aggregates cannot be scaled\nName each column, and keep other aggregates in subqueries that stand alone.")
		}
		return q
	}
	if !bounded {
		return scaled
	}
	list := scaled.Items("select_list")
	for i, item := range q.Items("select_list") {
		call := item
		if item.Function() == "round" {
			call = item.Args()[0]
		}
		value, function := c.summand(call)
		if function == "" {
			continue
		}
		if function == "sum" {
			c.query.Columns[i].Type = "DOUBLE"
		}
		terms := sqltree.Call("||", sqltree.Call("||", sqltree.Column(c.ref.Alias(), designColumn), sqltree.Text(" ")), value)
		list = append(list, sqltree.Call("string_agg", terms, sqltree.Text(" ")).With("filter", call.Get("filter")))
		c.query.Bounds = append(c.query.Bounds, Bound{Mean: function == "avg"})
		c.query.Columns = append(c.query.Columns, catalog.Column{Name: c.query.Columns[i].Name + "_error", Type: "DOUBLE"})
	}
	return scaled.With("select_list", sqltree.List(list...))
}

// summand returns what an aggregate adds up, and "count", "sum" or "avg". That is "" for one that is not scaled.
func (c *cut) summand(call *sqltree.Node) (value *sqltree.Node, function string) {
	if call.Bool("distinct") || len(call.Args()) > 1 {
		return nil, ""
	}
	value = append(call.Args(), sqltree.Int(1))[0]
	switch call.Function() {
	case "count", "count_star":
		return presence(value), "count"
	case "count_if", "countif":
		return sqltree.Cast(value, "DOUBLE"), "count"
	case "sum":
		return sqltree.Cast(value, "DOUBLE"), "sum"
	case "avg", "mean":
		return sqltree.Cast(value, "DOUBLE"), "avg"
	}
	return nil, ""
}

func presence(value *sqltree.Node) *sqltree.Node {
	return sqltree.Cast(sqltree.IsNotNull(value), "DOUBLE")
}

// Bound is a column that holds the half-width of an estimate's 95% interval.
type Bound struct {
	// Mean says that the estimate is an average, and not a total.
	Mean bool
}

// term is what one sampled event adds to an estimate.
type term struct{ lot, layer, size, drawn, weight, value float64 }

// Finish turns the last values of a row, as the statements give them, into the error bounds.
func (q *Query) Finish(row []*string) {
	for i, b := range q.Bounds {
		cell := &row[len(row)-len(q.Bounds)+i]
		if *cell == nil {
			continue
		}
		var terms []term
		for f := range slices.Chunk(strings.Fields(**cell), 6) {
			var n [6]float64
			for j := range f {
				n[j], _ = strconv.ParseFloat(f[j], 64) // DuckDB wrote them from numbers
			}
			terms = append(terms, term{n[0], n[1], n[2], n[3], n[4], n[5]})
		}
		*cell = new(strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(b.of(terms), 'g', 4, 64), "+")))
	}
}

// of is the textbook error of a stratified total (Cochran, Sampling Techniques, chapter 5).
// Events of a stratum that are outside the group count as zeros, and an average is linearised.
func (b Bound) of(terms []term) float64 {
	mean, scale := 0.0, 1.0
	if b.Mean {
		var total, count float64
		for _, t := range terms {
			total, count = total+t.weight*t.value, count+t.weight
		}
		mean, scale = total/count, count
	}
	// A join may have made several rows of one event.
	events := map[float64]term{}
	for _, t := range terms {
		t.value += events[t.lot].value - mean
		events[t.lot] = t
	}
	type layer struct {
		term
		sum, squares float64
	}
	layers := map[float64]layer{}
	for _, t := range events {
		l := layers[t.layer]
		layers[t.layer] = layer{t, l.sum + t.value, l.squares + t.value*t.value}
	}
	var variance, doubt float64
	for _, l := range layers {
		v, freedom := l.weight*(l.weight-1)*l.squares, float64(len(events))
		if l.drawn > 0 {
			freedom = max(l.drawn-1, 1)
			v = l.size * (l.weight - 1) * max(l.squares-l.sum*l.sum/l.drawn, 0) / freedom
		}
		variance, doubt = variance+v, doubt+v*v/freedom
	}
	if variance == 0 {
		return 0
	}
	// Student's t, to within 2% from four degrees of freedom, which are Satterthwaite's.
	inverse := doubt / (variance * variance)
	return (1.96 + 2.4*inverse + 3*inverse*inverse) * math.Sqrt(variance) / scale
}
