package render

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var formats = []Format{Table, CSV, JSON, JSONLines}

func rendered(t *testing.T, format Format, columns []Column, rows ...Row) string {
	t.Helper()
	var b strings.Builder
	if err := All(&b, format, columns, rows); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestFormats(t *testing.T) {
	columns := []Column{{"z", Text}, {"n", Number}, {"ok", Bool}, {"doc", RawJSON}}
	rows := []Row{
		{new("東京"), new("1.50"), new("true"), new("[1,\n 2]")},
		{new(""), nil, nil, nil},
		{new(`<a,"b">`), new("-7"), new("false"), new("{}")},
	}
	objects := []string{
		`{"z":"東京","n":1.50,"ok":true,"doc":[1,2]}`,
		`{"z":"","n":null,"ok":null,"doc":null}`,
		`{"z":"<a,\"b\">","n":-7,"ok":false,"doc":{}}`,
	}
	for _, tc := range []struct {
		format      Format
		full, empty string
	}{
		{Table, `z           n  ok     doc
-------  ----  -----  --------
東京     1.50  true   [1,\n 2]
         NULL  NULL   NULL
<a,"b">    -7  false  {}
`, "z  n  ok  doc\n-  -  --  ---\n"},
		{CSV, `z,n,ok,doc
東京,1.50,true,"[1,
 2]"
"",,,
"<a,""b"">",-7,false,{}
`, "z,n,ok,doc\n"},
		{JSON, "[\n" + strings.Join(objects, ",\n") + "\n]\n", "[]\n"},
		{JSONLines, strings.Join(objects, "\n") + "\n", ""},
	} {
		if got := rendered(t, tc.format, columns, rows...); got != tc.full {
			t.Errorf("%s: got\n%s\nwant\n%s", tc.format, got, tc.full)
		}
		if got := rendered(t, tc.format, columns); got != tc.empty {
			t.Errorf("%s with no rows: got %q, want %q", tc.format, got, tc.empty)
		}
	}
}

func TestJSONValues(t *testing.T) {
	const huge = "170141183460469231731687303715884105727"
	for _, tc := range []struct {
		kind       Kind
		text, want string
	}{
		{Number, huge, huge},
		{Number, "1e+100", "1e+100"},
		{Number, ".25", "0.25"},
		{Number, "-.25", "-0.25"},
		{Number, "nan", `"nan"`},
		{Number, "-inf", `"-inf"`},
		{Number, "null", `"null"`},
		{Number, "1,2", `"1,2"`},
		{Number, "", `""`},
		{Bool, "yes", `"yes"`},
		{RawJSON, "[NaN]", `"[NaN]"`},
		{Text, "1", `"1"`},
		{Text, "\x1b\xff", `"\u001b\ufffd"`},
	} {
		got := rendered(t, JSONLines, []Column{{"v", tc.kind}}, Row{&tc.text})
		if want := `{"v":` + tc.want + "}\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRepeatedNamesKeepEveryValue(t *testing.T) {
	got := distinctNames([]Column{{Name: "a"}, {Name: "a"}, {Name: "a_1"}, {Name: "a"}, {Name: "a_1"}})
	if want := []string{"a", "a_2", "a_1", "a_3", "a_1_1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTableCannotCommandATerminal(t *testing.T) {
	const text, escaped = "é\x1b[2J\r\t\x7f\u009b\x9b\u202e", `é\x1b[2J\r\t\x7f\u009b\x9b\u202e`
	lines := strings.Split(rendered(t, Table, []Column{{Name: text}}, Row{new(text)}), "\n")
	if lines[0] != escaped || lines[2] != escaped {
		t.Errorf("got %q", lines)
	}
}

func TestTableNeverCutsAValue(t *testing.T) {
	long := strings.Repeat("x", 3*maxWidth)
	rows := append(slices.Repeat([]Row{{new("a"), new("b")}}, sampleRows), Row{&long, new("b")})
	if got := rendered(t, Table, []Column{{Name: "p"}, {Name: "q"}}, rows...); !strings.HasSuffix(got, "a  b\n"+long+"  b\n") {
		t.Errorf("ends in %q", got[len(got)-300:])
	}
}

func TestFlushLeavesTheResultOpen(t *testing.T) {
	for format, want := range map[Format]string{Table: "a\n-\n1\n", CSV: "a\n1\n", JSON: "[\n{\"a\":1}"} {
		var b strings.Builder
		w := NewWriter(&b, format, []Column{{"a", Number}})
		if err := w.Flush(); err != nil || b.Len() > 0 {
			t.Errorf("%s before any row: %q, %v", format, b.String(), err)
		}
		if err := errors.Join(w.Write(Row{new("1")}), w.Flush()); err != nil || b.String() != want {
			t.Errorf("%s: got %q, %v; want %q", format, b.String(), err, want)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	live := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	for _, format := range formats {
		for rows, padding := range map[int]int{1_000_000: 0, 200: 100_000} {
			w := NewWriter(io.Discard, format, []Column{{Name: "a"}})
			before := live()
			for i := range rows {
				if err := w.Write(Row{new(strconv.Itoa(i) + strings.Repeat("x", padding))}); err != nil {
					t.Fatal(err)
				}
			}
			if grown := live() - before; grown > 2<<20 {
				t.Errorf("%s holds %d bytes after %d rows", format, grown, rows)
			}
			runtime.KeepAlive(w)
		}
	}
}

func TestErrors(t *testing.T) {
	r, closed := io.Pipe()
	r.Close()
	for _, format := range formats {
		if err := All(closed, format, []Column{{Name: "a"}}, []Row{{nil}}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s to a closed pipe: %v", format, err)
		}
		if err := All(io.Discard, format, []Column{{Name: "a"}}, []Row{{nil, nil}}); err == nil {
			t.Errorf("%s took a row of the wrong length", format)
		}
	}
	if err := new(Format).Set("xml"); err == nil {
		t.Error("xml is taken for a format")
	}
}
