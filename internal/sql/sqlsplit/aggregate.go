package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// selfMerging aggregates give the whole's value when applied to the parts' values.
var selfMerging = []string{"any_value", "bit_and", "bit_or", "bit_xor", "bool_and", "bool_or", "max", "min", "product", "sum"}

var spreads = []string{"stddev", "stddev_pop", "stddev_samp", "var_pop", "var_samp", "variance"}

// stateOf names the column that holds the states of the aggregate in a hole.
func stateOf(hole string) string { return hole + "state" }

// states returns, as pairs of a hole and its text, what the shards compute for
// each call and how the top merges that. The calls read from, in which the table
// hole has the columns of the query empty. If padded is set, a state may be NULL
// for a row that an outer join made up.
func (s *splitter) states(calls []*sqltree.Node, holes []string, from *sqltree.Node, hole, empty string, padded bool) (states, merges []string, ok bool) {
	if len(calls) == 0 {
		return nil, nil, true
	}
	out := dialect.Printer{}
	texts := make([]string, len(calls))
	var args []*sqltree.Node
	for i, call := range calls {
		if len(call.Args()) > 1 {
			return nil, nil, false
		}
		out.Expr(call, &texts[i])
		args = append(args, append(call.Args(), sqltree.Int(1))[0])
	}
	var probe string
	if out.Query(sqltree.Select(from, args...), &probe); out.Run(s.binder) != nil {
		return nil, nil, false
	}
	types, err := s.binder.Describe(strings.Replace(probe, sqltree.Ident(hole), "("+empty+")", 1))
	if err != nil {
		return nil, nil, false
	}
	for i, call := range calls {
		column := sqltree.Ident(stateOf(holes[i]))
		if padded && call.Function() == "count_star" {
			column = "coalesce(" + column + ", 1)"
		}
		state, merge := halves(call.Function(), texts[i], types[i].Type, column)
		if state == "" || !portable(types[i]) && call.Function() != "count" {
			return nil, nil, false
		}
		states, merges = append(states, sqltree.Ident(holes[i]), state), append(merges, sqltree.Ident(holes[i]), merge)
	}
	return states, merges, true
}

// halves returns the state of an aggregate call whose argument has the type, and
// the merge of a column of such states. They are empty if it has no exact merge.
func halves(function, call, typ, column string) (state, merge string) {
	var layout string
	switch {
	case slices.Contains(selfMerging, function):
		return call, fmt.Sprintf("%s(%s)", function, column)
	case function == "count" || function == "count_star":
		return call, fmt.Sprintf("CAST(coalesce(sum(%s), 0) AS BIGINT)", column)
	case function == "count_if" || function == "countif":
		return call, fmt.Sprintf("sum(%s)", column)
	case slices.Contains(spreads, function):
		layout, typ = "count UBIGINT, mean DOUBLE, dsquared DOUBLE", "DOUBLE"
	case function != "avg" && function != "mean":
		return "", ""
	case typ == "DOUBLE" || typ == "FLOAT":
		layout, typ = "count UBIGINT, value DOUBLE", "DOUBLE"
	case sqltype.Of(typ).Is("SMALLINT", "INTEGER", "BIGINT", "HUGEINT", sqltype.Decimal):
		layout = "count UBIGINT, value HUGEINT"
	default:
		return "", ""
	}
	// DuckDB's own state, so that the last digit is the one that it would give.
	return fmt.Sprintf("CAST((%s EXPORT_STATE) AS STRUCT(%s))", call, layout),
		fmt.Sprintf("finalize(combine_aggr(to_aggregate_state(%s, '%s', [%s])))", column, function, sqltree.Literal(typ))
}
