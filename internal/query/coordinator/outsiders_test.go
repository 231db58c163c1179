//go:build cgo

package coordinator_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

func TestNoFragmentSpellsOutANameThatItsSiteMayNotKnow(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "asker", Level: 2}, privacy.Member{Name: "high", Level: 2}, privacy.Member{Name: "low"})
	asker, high, low := c.node("asker"), c.node("high"), c.node("low")
	high.write("mixed.jsonl", `{"k":1,"secret_column":5,"o":{"a":1,"secret_field":2},"secret_object":{"secret_field":3}}`)
	high.write("notes.jsonl", `{"k":1,"calls":{"secret_field":3}}`)
	high.write("closed.jsonl", `{"k":1,"secret_column":3}`)
	high.configure("tables.mixed.path = 'mixed.jsonl'\ntables.closed.path = 'closed.jsonl'\n[tables.notes]\npath = 'notes.jsonl'\nlevel = 0\ncolumns.calls.level = 2")
	low.write("mixed.jsonl", `{"k":2,"o":{"a":7}}`)
	low.write("open.jsonl", `{"k":1,"name":"k"} {"k":2,"name":"none"}`)
	low.configure("tables.mixed.path = 'mixed.jsonl'\ntables.open.path = 'open.jsonl'")
	c.settle()
	check := func(req query.Request, want string) {
		t.Helper()
		for seed := range 3 {
			got, p, err := asker.put(&coordinator.Trial{Request: req, Adjust: func(p *joinplan.Problem) { favour(p, seed, "low") }})
			if err != nil || flat(got) != want {
				t.Fatalf("%s\ngives %q, %v, want %q\n%v", req.SQL, flat(got), err, want, p)
			}
			for _, f := range p.Fragments {
				told := f.SQL
				for _, in := range f.Pieces {
					told += p.Fragments[in.Fragment].SQL
				}
				if p.SiteOf(f) == "low" && strings.Contains(told, "secret") {
					t.Fatalf("%s\ntells the low site too much:\n%v", req.SQL, p)
				}
			}
		}
	}
	for sql, want := range map[string]string{
		"SELECT k, secret_column, o.a, o.secret_field, secret_object.secret_field FROM (FROM mixed) ORDER BY k": "1,5,1,2,3|2,NULL,7,NULL,NULL",
		"SELECT sum(secret_column), count(*) FROM mixed":                                                        "5,2",
		"SELECT k FROM mixed WHERE o.secret_field IS NULL":                                                      "2",
		"SELECT name, secret_column FROM mixed JOIN open USING (k) WHERE mixed._node = 'low'":                   "none,NULL",
		"SELECT count(*) FROM (FROM notes LIMIT 9) JOIN open USING (k)":                                         "1",
		"SELECT count(*) FROM (DESCRIBE closed) JOIN open ON column_name = name":                                "1",
		"SELECT max(secret_column) FROM closed JOIN open USING (k) WHERE closed._node = 'nowhere'":              "NULL",
	} {
		check(query.Request{SQL: sql}, want)
	}
	// With the same names in every shard, each still starts on its own.
	if _, p, err := asker.askSkewed("SELECT sum(k) FROM mixed", 1); err != nil || !slices.Contains(p.Steps(), "partial aggregate") {
		t.Errorf("the plan is\n%v, %v", p, err)
	}
	high.stop()
	check(query.Request{SQL: "SELECT count(secret_column) FROM open LEFT JOIN closed USING (k)", AllowPartial: true}, "0")
}
