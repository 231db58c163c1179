package lineage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sql/sqltree"
)

// The plans here isolate each rule of the walk. DuckDB's own are tested with whole
// clusters, against the answers.

func op(name, fields string, children ...string) string {
	return fmt.Sprintf(`{"type":"LOGICAL_%s",%s"children":[%s]}`, name, fields, strings.Join(children, ","))
}

func ref(i int) string { return fmt.Sprintf(`{"expression_class":"BOUND_REF","index":%d}`, i) }

// source has three columns.
func source(number int) string {
	return op("FILTER", fmt.Sprintf(`"expressions":[{"value":{"value":"#%d"}}],`, number), op("PROJECTION", `"expressions":[{},{},{}],`))
}

// column keeps one column of its input.
func column(i int, input string) string { return op("PROJECTION", over("expressions", i), input) }

// over is a field with a list of references.
func over(field string, indexes ...int) string {
	var refs []string
	for _, i := range indexes {
		refs = append(refs, ref(i))
	}
	return fmt.Sprintf(`%q:[%s],`, field, strings.Join(refs, ","))
}

func follow(t *testing.T, plan string) (string, error) {
	tree, err := sqltree.Decode([]byte(plan))
	if err != nil {
		t.Fatal(err)
	}
	shaping, err := Walk(tree, "#")
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(shaping.Columns), ":true", ""), "map[]"), err
}

func TestEachOperator(t *testing.T) {
	one, two := source(1), source(2)
	join := func(fields string) string { return op("ANY_JOIN", fields, one, two) }
	// after shows where an operator's columns end.
	after := func(i int, input string) string { return column(i, op("CROSS_PRODUCT", "", input, source(3))) }
	recursive := func(fields string) string { return op("RECURSIVE_CTE", `"column_count":2,`+fields, one, two) }
	for _, tc := range [][2]string{
		{column(0, op("FILTER", over("expressions", 2), one)), "{1 0} {1 2}"},
		{column(0, op("ORDER_BY", over("orders", 2), one)), "{1 0} {1 2}"},
		{column(0, op("TOP_N", over("orders", 2), one)), "{1 0} {1 2}"},
		{column(0, op("LIMIT", over("limit_val", 1)+over("offset_val", 2), one)), "{1 0} {1 1} {1 2}"},
		{column(0, op("DISTINCT", over("distinct_targets", 1)+over("order_by", 2), one)), "{1 0} {1 1} {1 2}"},
		{column(0, op("FILTER", `"projection_map":[1],`, one)), "{1 1}"},
		{column(0, op("ORDER_BY", `"projections":[2],`, one)), "{1 2}"},
		{op("PROJECTION", `"expressions":[{"children":[`+ref(1)+`],"data":{"lambda_expr":`+ref(2)+`}}],`, one), "{1 1}"},
		{op("PROJECTION", `"expressions":[{"value":{"value":"#2"}},`+ref(1)+`],`, one), "{1 1}"},

		{column(1, op("AGGREGATE_AND_GROUP_BY", over("groups", 0)+over("expressions", 1, 2), one)), "{1 0} {1 1}"},
		{after(1, op("AGGREGATE_AND_GROUP_BY", `"grouping_functions":[[0]],`, one)), "{3 0}"},
		{column(3, op("WINDOW", over("expressions", 2), one)), "{1 2}"},
		{column(0, op("UNNEST", over("expressions", 2), one)), "{1 0} {1 2}"},
		{op("PIVOT", "", one), "{1 0} {1 1} {1 2}"},
		{op("EXPRESSION_GET", `"expr_types":[0],"expressions":[[`+ref(2)+`]],`, one), "{1 2}"},
		{op("GET", "", one), "{1 0} {1 1} {1 2}"},
		{op("MATERIALIZED_CTE", "", column(1, one), op("GET", "", op("CTE_REF", ""))), "{1 1}"},
		{after(2, op("GET", `"column_indexes":[0],"projected_input":[0],`)), "{3 0}"},

		{column(0, join(`"condition":`+ref(4)+`,`)), "{1 0} {2 1}"},
		{column(0, join(over("conditions", 4))), "{1 0} {2 1}"},
		{column(0, join(`"conditions":[{"left":`+ref(1)+`,"right":`+ref(2)+`}],`)), "{1 0} {1 1} {2 2}"},
		{column(0, join(over("duplicate_eliminated_columns", 1))), "{1 0} {1 1}"},
		{join(`"left_projection_map":[1],"right_projection_map":[2],`), "{1 1} {2 2}"},
		{after(3, join(`"join_type":"SEMI",`)), "{3 0}"},
		{after(3, join(`"join_type":"ANTI",`)), "{3 0}"},
		{after(4, join(`"join_type":"MARK",`)), "{3 0}"},
		{column(0, join(`"join_type":"RIGHT_SEMI",`)), "{2 0}"},
		{column(0, join(`"join_type":"RIGHT_ANTI",`)), "{2 0}"},
		{after(1, op("DELIM_GET", `"chunk_types":[1],`)), "{3 0}"},
		{after(2, op("EMPTY_RESULT", noTypes(2))), "{3 0}"},

		{column(0, op("UNION", `"column_count":2,`, one, two)), "{1 0} {2 0}"},
		{column(0, op("UNION", `"column_count":2,"setop_all":false,`, one)), "{1 0} {1 1}"},
		{column(0, op("EXCEPT", `"column_count":2,`, one)), "{1 0} {1 1}"},
		{column(0, recursive(`"union_all":true,`)), "{1 0} {2 0}"},
		{column(0, recursive("")), "{1 0} {1 1} {2 0} {2 1}"},
		{column(0, recursive(`"union_all":true,"key_targets":[1],`)), "{1 0} {1 1} {2 0} {2 1}"},
	} {
		if got, err := follow(t, tc[0]); got != tc[1] || err != nil {
			t.Errorf("%s\ngives %s, %v; want %s", tc[0], got, err, tc[1])
		}
	}
}

func TestASourceKeepsWhatItsTableWasGiven(t *testing.T) {
	sample := sqltree.Text("a sample")
	marked := Source(sqltree.Table("t").As("v").With("column_name_alias", sqltree.Strings("a")).With("sample", sample), "#", 1)
	if marked.Alias() != "v" || fmt.Sprint(marked.Texts("column_name_alias")) != "[a]" || marked.Get("sample") != sample {
		t.Errorf("got %s", sqltree.Document(marked))
	}
	tree, _ := sqltree.Decode([]byte(op("PROJECTION", "", source(7))))
	if found, err := Walk(tree, "#"); !found.Sources[7] || len(found.Columns) > 0 || err != nil {
		t.Errorf("a source of which no column is read gives %v, %v", found, err)
	}
}

func noTypes(count int) string { return `"return_types":[` + strings.Repeat("0,", count-1) + "0]," }

func TestWhatCannotBeFollowedIsAnError(t *testing.T) {
	for plan, want := range map[string]string{
		op("DELETE", "", source(1)):                                "unknown operator",
		op("PROJECTION", ""):                                       "lacks an input",
		op("PROJECTION", `"expressions":[`+ref(3)+`],`, source(1)): "column 3 of 3",
		op("FILTER", `"expressions":[{"expression_class":"BOUND_COLUMN_REF"}],`, source(1)): "not resolved",
		op("FILTER", `"expressions":[{"expression_class":"BOUND_SUBQUERY"}],`, source(1)):   "not resolved",
		strings.Replace(source(1), "#1", "#one", 1):                                         "changed a source",
		op("CTE_REF", `"cte_index":4,"chunk_types":[1],`):                                   "does not make",
		op("GET", `"function_data":{"table":"t"},`):                                         "no source",
		op("FILTER", `"expressions":[{"value":{"value":"#1"}}],`, op("GET", "")):            "changed a source",
	} {
		if _, err := follow(t, plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", plan, err, want)
		}
	}
}
