package sqltype

import (
	"reflect"
	"strings"
	"testing"
)

var spellings = []struct {
	text, kind, printed string
	interval, names     bool
}{
	{text: "BIGINT", kind: "BIGINT"},
	{text: "TIME WITH TIME ZONE[]", kind: List},
	{text: "DECIMAL(38,10)[3][]", kind: List},
	{text: "INTERVAL[][2]", kind: Array, interval: true},
	{text: `MAP("NULL", INTERVAL)`, kind: Map, interval: true},
	{text: "TUPLE(INTEGER, STRUCT)", kind: Tuple},
	{text: "GEOMETRY", kind: Geometry},
	{text: "GEOMETRY('OGC:CRS84')", kind: Geometry, names: true},
	{text: `ENUM('INTERVAL', '', 'b'', ''c)', 'd\')`, kind: Enum, names: true},
	{text: `STRUCT("INTERVAL" BIGINT, "x"" INTERVAL, ""y" JSON[])`, kind: Struct, names: true},
	{text: `STRUCT("NULL" "NULL")[]`, kind: List, names: true},
	{text: "UNION(a_1 INTERVAL, b DATE)", kind: Union, printed: `UNION("a_1" INTERVAL, "b" DATE)`, interval: true, names: true},
}

func TestNamesAreNotTakenForTypes(t *testing.T) {
	for _, want := range spellings {
		got := Of(want.text)
		if want.printed == "" {
			want.printed = want.text
		}
		if got.Kind != want.kind || got.Has("INTERVAL") != want.interval || got.HoldsNames() != want.names || got.String() != want.printed {
			t.Errorf("%s is read as %#v", want.text, got)
		}
	}
}

func TestOtherTextIsUnknownAndMayHoldNames(t *testing.T) {
	for _, text := range []string{
		"", "BIGINT ", "BIGINT); DROP", "LIST", "MAP(DATE)", "DECIMAL(3)", "ENUM('a)", "STRUCT(a)", "DATE[x]", "VARCHAR(3)",
		strings.Repeat("TUPLE(", 1<<20), "DATE" + strings.Repeat("[]", 1<<20),
	} {
		if got := Of(text); !got.Is(Unknown) || !got.HoldsNames() {
			t.Errorf("%.40q is read as a %s", text, got.Kind)
		}
	}
}

func FuzzATypeReadsBackAsItIsPrinted(f *testing.F) {
	for _, s := range spellings {
		f.Add(s.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first := Of(text); !reflect.DeepEqual(Of(first.String()), first) {
			t.Errorf("%q is printed as %q, which is another type", text, first)
		}
	})
}
