package release

import (
	"testing"

	"github.com/edged/edged/internal/sql/sqltree"
)

func FuzzParse(f *testing.F) {
	for _, text := range []string{"count(*)", ` AVG ( "a ""b"")" ) `, "sum(unit price)", "min()", "max(a,b)"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		a, ok := Parse(text)
		if !ok || a == Rows {
			return
		}
		if again, ok := Parse(a.Function + "(" + sqltree.Ident(a.Column) + ")"); !ok || again != a {
			t.Errorf("%q gives %q, and that %q", text, a, again)
		}
	})
}

func TestParse(t *testing.T) {
	for text, want := range map[string]Aggregate{
		"COUNT( * )": Rows, "avg(Cost)": {"avg", "cost"}, `max("a ""b"")")`: {"max", `a "b")`}, "sum( unit price )": {"sum", "unit price"},
		"": {}, "count()": {}, "avg(*)": {}, "mode(a)": {}, "sum(a, b)": {}, "sum(abs(a))": {}, `sum("a)`: {},
	} {
		if got, ok := Parse(text); ok != (want != Aggregate{}) || ok && got != want {
			t.Errorf("%q gives %+v, %v", text, got, ok)
		}
	}
}
