// Package aggregate says which of DuckDB's aggregates can be worked out in parts, and how the parts merge.
// One-off queries split by shard, and continuous ones by source and pane, both by this table.
package aggregate

import (
	"fmt"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Kind is a way to merge.
type Kind uint8

const (
	// Whole aggregates need all their values in one place.
	Whole Kind = iota
	// Count adds up counts, and is 0 for none.
	Count
	// Sum adds up sums.
	Sum
	// Min keeps the row whose last argument is the least, and gives its first.
	Min
	// Max does so for the greatest.
	Max
	// Self is any other that gives the whole's value when applied to the parts' values.
	Self
	// Mean has a state of a count and a sum.
	Mean
	// Variance has one of a count, a mean, and a sum of squared differences from that.
	Variance
	// Sketch has one of HyperLogLog's registers, each of which is a maximum.
	Sketch
	// Digest has one of a t-digest's centroids, some of which are single values. Its second argument is a constant.
	Digest
)

// SketchBits is how many of a hash's low bits choose its register. The rest give its rank by their trailing zeros.
// Shards' sketches merge only if all hash alike, so a DuckDB that hashes otherwise needs a new version of the peer protocol.
const SketchBits = 10

// function is how a name merges, if it is called with so many arguments.
type function struct {
	kind Kind
	args int
}

var functions = map[string]function{
	"count_star": {Count, 0}, "count": {Count, 1},
	"sum": {Sum, 1}, "count_if": {Sum, 1}, "countif": {Sum, 1},
	"min": {Min, 1}, "bool_and": {Min, 1}, "arg_min": {Min, 2}, "argmin": {Min, 2}, "min_by": {Min, 2}, "arg_min_null": {Min, 2},
	"max": {Max, 1}, "bool_or": {Max, 1}, "arg_max": {Max, 2}, "argmax": {Max, 2}, "max_by": {Max, 2}, "arg_max_null": {Max, 2},
	"any_value": {Self, 1}, "bit_and": {Self, 1}, "bit_or": {Self, 1}, "bit_xor": {Self, 1}, "product": {Self, 1},
	"avg": {Mean, 1}, "mean": {Mean, 1},
	"stddev": {Variance, 1}, "stddev_pop": {Variance, 1}, "stddev_samp": {Variance, 1},
	"var_pop": {Variance, 1}, "var_samp": {Variance, 1}, "variance": {Variance, 1},
	"approx_count_distinct": {Sketch, 1}, "approx_quantile": {Digest, 2},
}

// widened has the type as which DuckDB averages each integer that has no average of its own.
var widened = map[string]string{"TINYINT": "BIGINT", "UTINYINT": "BIGINT", "USMALLINT": "BIGINT", "UINTEGER": "BIGINT", "UBIGINT": "HUGEINT"}

// digested has the type as which DuckDB takes the approximate quantile of each that splits.
var digested = map[string]string{
	"SMALLINT": "SMALLINT", "INTEGER": "INTEGER", "BIGINT": "BIGINT", "FLOAT": "DOUBLE", "DOUBLE": "DOUBLE",
	"DATE": "DATE", "TIMESTAMP": "TIMESTAMP", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP WITH TIME ZONE",
}

// Split is how one call merges.
type Split struct {
	Kind Kind
	// Fields are those of DuckDB's own state, if it has one. DuckDB finishes
	// that, so that the last digit is the one that it would give.
	Fields []Field

	function string
	// over is the type of argument for which the state is made.
	over string
}

// Field is a part of a state.
type Field struct{ Name, Type string }

// IsPlain reports whether a call has neither an ORDER BY nor EXPORT_STATE, as one must to be split.
func IsPlain(call *sqltree.Node) bool {
	return !call.Bool("export_state") && len(call.Items("order_bys", "orders")) == 0
}

// Of returns how a function merges when its arguments have some types.
func Of(name string, args ...string) Split {
	f, known := functions[name]
	if !known || f.args != len(args) {
		return Split{}
	}
	s, count := Split{Kind: f.kind, function: name}, Field{"count", "UBIGINT"}
	switch {
	case f.kind == Variance:
		s.Fields, s.over = []Field{count, {"mean", "DOUBLE"}, {"dsquared", "DOUBLE"}}, "DOUBLE"
	case f.kind == Sketch:
		s.Fields, s.over = []Field{{"precision", "UTINYINT"}, {"registers", "UTINYINT[]"}}, args[0]
	case f.kind == Digest && digested[args[0]] != "":
		s.Fields, s.over = []Field{count, {"min", "DOUBLE"}, {"max", "DOUBLE"}, {"centroids", "STRUCT(mean DOUBLE, weight DOUBLE)[]"}}, digested[args[0]]
	case f.kind == Digest:
		return Split{}
	case f.kind != Mean:
	case sqltype.Of(args[0]).Is("DOUBLE", "FLOAT"):
		s.Fields, s.over = []Field{count, {"value", "DOUBLE"}}, "DOUBLE"
	case sqltype.Of(args[0]).Is("SMALLINT", "INTEGER", "BIGINT", "HUGEINT", sqltype.Decimal):
		s.Fields, s.over = []Field{count, {"value", "HUGEINT"}}, args[0]
	case widened[args[0]] != "":
		s.Fields, s.over = []Field{count, {"value", "HUGEINT"}}, widened[args[0]]
	default:
		return Split{}
	}
	return s
}

// SkipsNullValues reports whether a Min or a Max of two arguments passes over a row whose first is NULL.
func (s Split) SkipsNullValues() bool {
	return s.function != "arg_min_null" && s.function != "arg_max_null"
}

// State returns the tree of DuckDB's state, from a value for each of the Fields.
func (s Split) State(values ...*sqltree.Node) *sqltree.Node {
	fields := make([]*sqltree.Node, len(values))
	for i, f := range s.Fields {
		fields[i] = sqltree.Cast(values[i], f.Type).As(f.Name)
	}
	return sqltree.Call("to_aggregate_state", sqltree.Struct(fields...), sqltree.Text(s.function), sqltree.Call("list_value", sqltree.Text(s.over)))
}

// Width returns about how many bytes a part's result has.
func (s Split) Width() float64 {
	if s.Kind == Sketch || s.Kind == Digest {
		return 1 << SketchBits
	}
	return 8
}

// SQL returns one value that holds a part's result, and the merge of a column of those. It is given
// the text of the call, and for a Digest that of its constant. They are empty if no one value does.
func (s Split) SQL(call, constant, column string) (part, merge string) {
	switch {
	case s.Kind == Whole || s.Kind != Digest && functions[s.function].args > 1:
		return "", ""
	case s.Kind == Count:
		return call, fmt.Sprintf("CAST(coalesce(sum(%s), 0) AS BIGINT)", column)
	case s.Kind == Sum:
		return call, fmt.Sprintf("sum(%s)", column)
	case s.Fields == nil:
		return call, fmt.Sprintf("%s(%s)", s.function, column)
	}
	var layout []string
	for _, f := range s.Fields {
		layout = append(layout, sqltree.Ident(f.Name)+" "+f.Type)
	}
	signature := "[" + sqltree.Literal(s.over) + "]"
	if s.Kind == Digest {
		signature = fmt.Sprintf("[%s, 'FLOAT'], [NULL, CAST(%s AS FLOAT)]", sqltree.Literal(s.over), constant)
	}
	return fmt.Sprintf("CAST((%s EXPORT_STATE) AS STRUCT(%s))", call, strings.Join(layout, ", ")),
		fmt.Sprintf("finalize(combine_aggr(to_aggregate_state(%s, '%s', %s)))", column, s.function, signature)
}
