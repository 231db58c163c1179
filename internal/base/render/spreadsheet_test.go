package render

import "testing"

func TestASpreadsheetRunsNoFormula(t *testing.T) {
	for _, tc := range []struct {
		kind       Kind
		text, want string
	}{
		{Text, "=1+1", "'=1+1"},
		{Text, `=HYPERLINK("x","y")`, `"'=HYPERLINK(""x"",""y"")"`},
		{Text, "+49 30 1234", "'+49 30 1234"},
		{Text, "-2+3", "'-2+3"},
		{Text, "@SUM(A1)", "'@SUM(A1)"},
		{Text, "＝1", "'＝1"},
		{Text, " \u00a0=1", "' \u00a0=1"},
		{Text, "\t=1", "\t'=1"},
		{Text, "\r=1", "\"\r'=1\""},
		{Text, `a;=1;"=2`, `"a;'=1;'""=2"`},
		{Text, "a-b, c=d 2024-01-02", `"a-b, c=d 2024-01-02"`},
		{Text, "-5", "'-5"},
		{Text, "", `""`},
		{RawJSON, "=1,b", `"'=1,b"`},
		{Number, "-5", "-5"},
		{Number, "-.25", "-.25"},
		{Number, "-1.5e-07", "-1.5e-07"},
		{Number, "-inf", "'-inf"},
	} {
		columns, row := []Column{{"=name", tc.kind}, {"null", Text}}, Row{&tc.text, nil}
		if got, want := rendered(t, Spreadsheet, columns, row), "\ufeff'=name,null\n"+tc.want+",\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := rendered(t, CSV, []Column{{"=a", Text}}, Row{new("=1")}); got != "=a\n=1\n" {
		t.Errorf("plain CSV is %q", got)
	}
	if got := rendered(t, Spreadsheet, []Column{{"@a", Text}}); got != "\ufeff'@a\n" {
		t.Errorf("no rows are %q", got)
	}
}
