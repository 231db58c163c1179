//go:build cgo

package coordinator_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/query"
)

// store gives a node a table of a query's rows, as Parquet.
func (c *cluster) store(name, table, sql string) {
	c.t.Helper()
	n := c.node(name)
	_, err := c.oracle.Exec(fmt.Sprintf("COPY (%s) TO '%s/%s.parquet'", sql, n.dir, table))
	must(c.t, err)
	n.configure(fmt.Sprintf("%s[tables.%s]\npath = '%[2]s.parquet'\n", n.config, table))
}

func TestNestedValuesCrossLinksUnchanged(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	c.spread("ids", "SELECT i AS id FROM range(4) r(i)", "a", "b")
	for _, value := range []string{
		"if(id = 1, union_value(n := id::HUGEINT)::UNION(s VARCHAR, n HUGEINT), union_value(s := id::VARCHAR))",
		"union_value(i := to_microseconds(id))::UNION(s VARCHAR, i INTERVAL)",
		"{'v': id::VARIANT, 'i': to_days(id)}",
		"{'v': [to_days(id)]::VARIANT}",
		`{'INTERVAL': id, 'vals': [NULL, '"b"', '2']::JSON[]}`,
		"{'TYPE': id, 'pair': row(id::HUGEINT, 'NULL')}",
		"get_type(id)",
	} {
		rows := "(SELECT id, " + value + " AS v FROM ids)"
		shown := "v, typeof(v)"
		if strings.Contains(value, "union_value") {
			shown += ", union_tag(v)"
		}
		c.same(t, "SELECT "+shown+" FROM "+rows+" ORDER BY id LIMIT 3")
		c.same(t, "SELECT "+shown+" FROM (SELECT id, any_value("+value+") AS v FROM ids GROUP BY id) JOIN ids USING (id) ORDER BY id")
	}

	c.node("a").write("notes.json", `{"o":{"INTERVAL":6,"vals":[null,"b",2]}}`+"\n")
	c.node("a").configure(c.node("a").config + "[tables.notes]\npath = 'notes.json'\n")
	c.settle()
	c.gives(t, "SELECT to_json(o) FROM notes, ids WHERE id = 1", `{"INTERVAL":6,"vals":[null,"b",2]}`)

	result, err := c.node("c").Query(t.Context(), query.Request{Parquet: true,
		SQL: "SELECT {'TYPE': id, 'sum': id::HUGEINT, 'span': to_days(id)} AS s, id::VARIANT AS v, row(id, 'x') AS pair FROM ids WHERE id = 1"})
	must(t, err)
	defer result.Close()
	data, err := io.ReadAll(result.File())
	must(t, err)
	path := filepath.Join(t.TempDir(), "answer.parquet")
	must(t, os.WriteFile(path, data, 0o600))
	got, err := c.oracle.Ask("SELECT s.TYPE, typeof(s.sum), s.span, typeof(v), struct_extract_at(pair, 2) FROM '" + path + "'")
	if want := "1,DECIMAL(38,0),1 day,VARIANT,x"; err != nil || flat(got) != want {
		t.Errorf("the Parquet answer has %q, %v\nwant %q", flat(got), err, want)
	}
}

func TestUnitingTypesChangesNoValue(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b", "c")...)
	// With no want, the query must fail and name the column.
	cases := []struct{ a, b, want string }{
		{"7::BIGINT", "1.5::DOUBLE", "7.0|1.5"},
		{"9007199254740992", "1.5::DOUBLE", "9007199254740992.0|1.5"},
		{"9007199254740993", "1.5::DOUBLE", ""},
		{"9223372036854775807", "1.5::DOUBLE", ""},
		{"18446744073709551615::UBIGINT", "-1", "18446744073709551615|-1"},
		{"16777217", "1.5::FLOAT", ""},
		{"0.1::DECIMAL(4,1)", "1.5::DOUBLE", "0.1|1.5"},
		{"123.456::DECIMAL(38,18)", "1.5::DOUBLE", "123.456|1.5"},
		{"0.100000000000000001::DECIMAL(38,18)", "1.5::DOUBLE", ""},
		{"0.12345::DECIMAL(10,5)", "1::DECIMAL(38,0)", ""},
		{"TIMESTAMP '2024-03-31 02:30:00'", "TIMESTAMPTZ '2024-03-31 02:30:00+00'", ""},
		{"[DATE '2024-03-31']", "[TIMESTAMPTZ '2024-03-31 02:30:00+00']", ""},
		{"TIMESTAMP '2024-01-01'", "TIMESTAMP_NS '2024-01-01 00:00:00.000000001'", "2024-01-01 00:00:00|2024-01-01 00:00:00.000000001"},
		{"TIMESTAMP '9999-01-01'", "TIMESTAMP_NS '2024-01-01'", ""},
		{"{'n': [7, NULL]}", "{'N': [1.5::DOUBLE], 'm': 1}", "{'n': [7.0, NULL], 'm': NULL}|{'n': [1.5], 'm': 1}"},
		{"{'n': [9007199254740993, NULL]}", "{'n': [1.5::DOUBLE]}", ""},
		{"MAP {9007199254740993: 1}", "MAP {1.5::DOUBLE: 1}", ""},
		{"'7'", "'7'::JSON", `"7"|7`},
		{"{'j': 'x', 'n': 9007199254740993}", "{'j': '1'::JSON, 'n': 1.5::DOUBLE}", ""},
		{`{'JSON': '\xFF'::BLOB, 'n': 1}`, `{'JSON': 'a'::BLOB, 'n': 1.5::DOUBLE}`, `{'JSON': '\\xFF', 'n': 1.0}|{'JSON': a, 'n': 1.5}`},
	}
	var a, b []string
	for i, each := range cases {
		a, b = append(a, fmt.Sprintf("%s AS v%d", each.a, i)), append(b, fmt.Sprintf("%s AS v%d", each.b, i))
	}
	c.store("a", "t", "SELECT "+strings.Join(a, ", "))
	c.store("b", "t", "SELECT "+strings.Join(b, ", "))
	c.settle()
	for i, each := range cases {
		sql, named := fmt.Sprintf("SELECT v%d FROM t ORDER BY _node", i), fmt.Sprintf("column v%d of table t ", i)
		if each.want != "" {
			c.node("c").gives(sql, each.want)
		} else if got, err := c.node("c").ask(sql); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("%s with %s gives %q, %v", each.a, each.b, flat(got), err)
		}
	}
	// Neither a filter that is allowed to fail nor a summary gets round it.
	c.node("c").fails("SELECT count(*) FROM t JOIN t AS u USING (v0) WHERE 1 / t.v2 > 1", fault.Failed, "column v2 of table t")
	c.node("c").fails("SELECT count(DISTINCT v2) FROM t", fault.Failed, "column v2 of table t", "[tables.t.columns.v2]")
}
