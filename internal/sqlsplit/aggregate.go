package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sqltree"
)

// selfMerging aggregates give the whole's value when applied to the parts' values.
var selfMerging = []string{"any_value", "bit_and", "bit_or", "bit_xor", "bool_and", "bool_or", "max", "min", "product", "sum"}

var spreads = []string{"stddev", "stddev_pop", "stddev_samp", "var_pop", "var_samp", "variance"}

// states returns, as pairs of a hole and its text, what the shards compute for
// each aggregate and how the top merges that.
func (h *halver) states(shard *sqltree.Node) (states, merges []string) {
	if len(h.aggregates) == 0 {
		return nil, nil
	}
	out := printer{}
	calls := make([]string, len(h.aggregates))
	var args []*sqltree.Node
	for i, call := range h.aggregates {
		out.expr(call, &calls[i])
		args = append(args, append(call.Args(), sqltree.Int(1))[0])
		h.failed = h.failed || len(call.Args()) > 1
	}
	var probe string
	out.query(shard.With("select_list", sqltree.List(args...)), &probe)
	if h.failed = h.failed || out.run(h) != nil; h.failed {
		return nil, nil
	}
	types, err := h.Describe(h.d.fillJoin(probe, stub(h.d.joined())))
	if h.failed = err != nil; h.failed {
		return nil, nil
	}
	for i, call := range h.aggregates {
		state, merge := halves(call.Function(), calls[i], types[i].Type, sqltree.Ident(h.holes[i]+"state"))
		h.failed = h.failed || state == ""
		states, merges = append(states, sqltree.Ident(h.holes[i]), state), append(merges, sqltree.Ident(h.holes[i]), merge)
	}
	return states, merges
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
	case slices.Contains([]string{"SMALLINT", "INTEGER", "BIGINT", "HUGEINT"}, typ) || strings.HasPrefix(typ, "DECIMAL("):
		layout = "count UBIGINT, value HUGEINT"
	default:
		return "", ""
	}
	// DuckDB's own state, so that the last digit is the one that it would give.
	return fmt.Sprintf("CAST((%s EXPORT_STATE) AS STRUCT(%s))", call, layout),
		fmt.Sprintf("finalize(combine_aggr(to_aggregate_state(%s, '%s', [%s])))", column, function, sqltree.Literal(typ))
}
