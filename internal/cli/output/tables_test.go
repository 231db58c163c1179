package output

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/render"
)

func TestRowsAreABoundForPeopleAndANumberForPrograms(t *testing.T) {
	tables := []api.Table{{Name: "t", Shards: []api.Shard{{Node: "a", RowsApprox: 16, State: "ready"}, {Node: "b", State: "unavailable"}}}}
	for format, pattern := range map[render.Format]string{
		render.Table:     `(?s)level  rows  allow.*0  ≤ 16 +ready.*0  NULL +unavailable`,
		render.CSV:       `(?s)level,rows_approx,allow.*a,0,16,.*b,0,0,`,
		render.JSONLines: `(?s)"rows_approx": ?16,.*"rows_approx": ?0,`,
	} {
		var got strings.Builder
		if err := Shards(&got, format, tables); err != nil || !regexp.MustCompile(pattern).MatchString(got.String()) {
			t.Errorf("as %v: %v\n%s", format, err, &got)
		}
	}
}

func TestAPersonIsToldHowToAddTheFirstTable(t *testing.T) {
	for format, want := range map[render.Format]bool{render.Table: true, render.JSON: false} {
		var said strings.Builder
		if err := Tables(io.Discard, &said, format, nil); err != nil || strings.Contains(said.String(), "[tables.NAME]") != want {
			t.Errorf("as %v it says %q: %v", format, &said, err)
		}
	}
}
