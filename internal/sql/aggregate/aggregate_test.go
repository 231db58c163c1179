package aggregate

import "testing"

func TestHowCallsMerge(t *testing.T) {
	for _, tc := range []struct {
		function string
		args     []string
		kind     Kind
		merge    string
	}{
		{"count_star", nil, Count, "CAST(coalesce(sum(p), 0) AS BIGINT)"},
		{"count_if", []string{"BOOLEAN"}, Sum, "sum(p)"},
		{"bool_and", []string{"BOOLEAN"}, Min, "bool_and(p)"},
		{"avg", []string{"UTINYINT"}, Mean, "finalize(combine_aggr(to_aggregate_state(p, 'avg', ['BIGINT'])))"},
		{"stddev", []string{"INTEGER"}, Variance, "finalize(combine_aggr(to_aggregate_state(p, 'stddev', ['DOUBLE'])))"},
		{"arg_max", []string{"VARCHAR", "DATE"}, Max, ""},
		{"avg", []string{"INTERVAL"}, Whole, ""},
		{"max", []string{"INTEGER", "INTEGER"}, Whole, ""}, // the greatest few
		{"approx_quantile", []string{"FLOAT", "FLOAT"}, Digest, "finalize(combine_aggr(to_aggregate_state(p, 'approx_quantile', ['DOUBLE', 'FLOAT'], [NULL, CAST(0.5 AS FLOAT)])))"},
		{"approx_quantile", []string{"TIME", "FLOAT"}, Whole, ""},
		{"median", []string{"INTEGER"}, Whole, ""},
	} {
		s := Of(tc.function, tc.args...)
		if _, merge := s.SQL("call", "0.5", "p"); s.Kind != tc.kind || merge != tc.merge {
			t.Errorf("%s%v is of kind %d, and merges by %q", tc.function, tc.args, s.Kind, merge)
		}
	}
}
