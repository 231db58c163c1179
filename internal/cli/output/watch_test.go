package output

import (
	"context"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/stream/plan"
)

// printWatch gives a printer each result by itself, and then ends it as Ctrl-C does.
func printWatch(t *testing.T, format render.Format, results ...plan.Result) (stdout, stderr string) {
	var rows, warnings strings.Builder
	p := NewWatchPrinter(&rows, &warnings, format)
	err := p.Head(api.Head{Columns: []api.Column{{Name: "window_end", Type: "TIMESTAMP"}, {Name: "n", Type: "BIGINT"}}})
	for _, r := range results {
		if err != nil || p.Result(r) != nil || p.Flush() != nil {
			t.Fatal("cannot print")
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.End(ctx, ctx.Err()); err != nil {
		t.Fatal(err)
	}
	return rows.String(), warnings.String()
}

func TestRevisionsAreMarkedInJSONAndWarnedOfElsewhere(t *testing.T) {
	results := []plan.Result{
		{Row: plan.Row{new("noon"), new("1")}, Group: &plan.Group{ID: 1, Partial: []string{"lab"}}},
		{Row: plan.Row{new("noon"), new("2")}, Group: &plan.Group{ID: 1, Revision: 1}},
		{Group: &plan.Group{ID: 1, Revision: 2, Bounds: []plan.Field{{Name: "window_end", Type: "TIMESTAMP", Value: new("noon")}}}},
	}
	rows, warnings := printWatch(t, render.JSON, results...)
	if want := `[
{"window_end":"noon","n":1,"_revision":0,"_partial":["lab"]},
{"window_end":"noon","n":2,"_revision":1,"_partial":[]},
{"window_end":"noon","_revision":2,"_retracted":true}
]
`; rows != want || warnings != "" {
		t.Errorf("got %s%s", rows, warnings)
	}
	rows, warnings = printWatch(t, render.CSV, results...)
	told := WarningsIn(warnings)
	if rows != "window_end,n\nnoon,1\nnoon,2\n" || len(told) != 3 {
		t.Fatalf("got %s%s", rows, warnings)
	}
	for i, want := range []string{"is partial, as it lacks events of lab", "is revised", "has no rows"} {
		if !strings.HasPrefix(told[i], "the window that ends at noon "+want) {
			t.Errorf("got %q", told[i])
		}
	}
}

func TestManyRevisionsGiveFewWarnings(t *testing.T) {
	var results []plan.Result
	for i := range uint64(200) {
		results = append(results, plan.Result{Row: plan.Row{nil, nil}, Group: &plan.Group{ID: 1 + i/2, Revision: 1}})
	}
	_, warnings := printWatch(t, render.Table, results...)
	if told := WarningsIn(warnings); len(told) != 2 || !strings.HasSuffix(told[1], "(and 98 more like it)") {
		t.Errorf("got %s", warnings)
	}
}
