package lineage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/internal/sqltree"
)

// The plans here are those that the present DuckDB makes seldom or never. Its own
// are tested in package query, against the answers.

func op(name, fields string, children ...string) string {
	return fmt.Sprintf(`{"type":"LOGICAL_%s",%s"children":[%s]}`, name, fields, strings.Join(children, ","))
}

func ref(i int) string { return fmt.Sprintf(`{"expression_class":"BOUND_REF","index":%d}`, i) }

// source has three columns.
func source(number int) string {
	return op("FILTER", fmt.Sprintf(`"expressions":[{"value":{"value":"#%d"}}],`, number), op("PROJECTION", `"expressions":[{},{},{}],`))
}

func first(input string) string { return op("PROJECTION", `"expressions":[`+ref(0)+`],`, input) }

func follow(t *testing.T, plan string) (string, error) {
	tree, err := sqltree.Decode([]byte(plan))
	if err != nil {
		t.Fatal(err)
	}
	shaping, err := Walk(tree, "#")
	return strings.Trim(strings.ReplaceAll(fmt.Sprint(shaping.Columns), ":true", ""), "map[]"), err
}

func TestRareOperators(t *testing.T) {
	for plan, want := range map[string]string{
		first(op("TOP_N", `"orders":[`+ref(2)+`],`, source(1))):                                                     "{1 0} {1 2}",
		first(op("FILTER", `"projection_map":[1],`, source(1))):                                                     "{1 1}",
		first(op("ORDER_BY", `"projections":[2],`, source(1))):                                                      "{1 2}",
		first(op("UNION", `"column_count":2,"setop_all":false,`, source(1))):                                        "{1 0} {1 1}",
		first(op("ANY_JOIN", `"join_type":"RIGHT_ANTI",`, source(1), source(2))):                                    "{2 0}",
		op("ANY_JOIN", `"join_type":"SEMI","left_projection_map":[1],`, source(1), source(2)):                       "{1 1}",
		op("CROSS_PRODUCT", `"right_projection_map":[2],`, op("DELIM_GET", `"chunk_types":[1],`), source(2)):        "{2 2}",
		first(op("DELIM_JOIN", `"duplicate_eliminated_columns":[`+ref(1)+`],`, source(1), op("DUMMY_SCAN", ""))):    "{1 0} {1 1}",
		first(op("RECURSIVE_CTE", `"column_count":2,"union_all":true,"key_targets":[1],`, source(1), source(1))):    "{1 0} {1 1}",
		first(op("RECURSIVE_CTE", `"column_count":2,"union_all":true,`, source(1), op("EMPTY_RESULT", noTypes(2)))): "{1 0}",
	} {
		if got, err := follow(t, plan); got != want || err != nil {
			t.Errorf("%s\ngives %s, %v; want %s", plan, got, err, want)
		}
	}
}

func noTypes(count int) string { return `"return_types":[` + strings.Repeat("0,", count-1) + "0]," }

func TestWhatCannotBeFollowedIsAnError(t *testing.T) {
	for plan, want := range map[string]string{
		op("DELETE", "", source(1)):                                "unknown operator",
		op("PROJECTION", ""):                                       "lacks an input",
		op("PROJECTION", `"expressions":[`+ref(3)+`],`, source(1)): "column 3 of 3",
		op("FILTER", `"expressions":[{"expression_class":"BOUND_COLUMN_REF"}],`, source(1)): "not resolved",
		op("CTE_REF", `"cte_index":4,"chunk_types":[1],`):                                   "does not make",
		op("GET", `"function_data":{"table":"t"},`):                                         "no source",
		op("FILTER", `"expressions":[{"value":{"value":"#1"}}],`, op("GET", "")):            "changed a source",
	} {
		if _, err := follow(t, plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", plan, err, want)
		}
	}
}
