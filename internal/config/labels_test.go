package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/privacy"
)

const visits = "[tables.t]\npath = 't.csv'\nlevel = 1\n"

func rule(table string, level int, aggregates, by string, minRows int) string {
	return fmt.Sprintf("[[tables.%s.release]]\nlevel = %d\naggregates = [%s]\nby = [%s]\nmin_rows = %d\n", table, level, aggregates, by, minRows)
}

func check(text string) (*Config, error) {
	c, err := Parse("/edged.toml", []byte(text))
	if err != nil {
		return nil, err
	}
	return c, c.CheckLevel(3)
}

func TestBadPolicies(t *testing.T) {
	counts := rule("t", 0, "'count(*)'", "'ward'", 10)
	for text, want := range map[string]string{
		"[tables.t.columns.c]\nlevel = 4":                 "line 5: tables.t.columns.c.level is 4, above this node's level of 3",
		"[tables.t.columns.c]\nlevel = 0":                 "line 5: tables.t.columns.c.level is 0, below its table's level of 1",
		"columns.c.level = -1":                            "line 4: tables.t.columns.c.level has a value that it cannot take",
		"columns.c.allow = ['no one']":                    `line 4: tables.t.columns.c.allow has "no one"`,
		"[tables.t.columns.c]":                            "line 4: tables.t.columns.c has no type, level or allow",
		"[tables.t.release]":                              "line 4: tables.t.release must be a list of sections",
		"[[tables.t.release]]":                            "line 4: tables.t.release[1] has no level",
		rule("t", 4, "'count(*)'", "", 2):                 "line 5: tables.t.release[1].level is 4, above",
		rule("t", 0, "", "", 2):                           "line 6: tables.t.release[1].aggregates names nothing",
		rule("t", 0, "'median(cost)'", "", 2):             `line 6: tables.t.release[1].aggregates has "median(cost)"`,
		rule("t", 0, "'sum(*)'", "", 2):                   `has "sum(*)"`,
		rule("t", 0, "'sum(a) FILTER (b)'", "", 2):        "not an aggregate that can be released",
		rule("t", 0, "'count(*)'", "", 1):                 "line 8: tables.t.release[1].min_rows is 1",
		strings.Replace(counts, "min_rows = 10\n", "", 1): "line 4: tables.t.release[1] has no min_rows",

		counts + counts: "line 9: this release rule has the same cells as the one on line 4",
		counts + rule("t", 0, "'count(*)'", "'ward', 'month'", 10):                       "line 9: this release rule and the one on line 4 both give counts",
		counts + rule("t", 1, "'avg(cost)'", "'month'", 10):                              "both give counts",
		counts + rule("t", 0, "'count(*)'", "'ward'", 5):                                 "both give counts",
		counts + rule("t", 1, "'count(*)'", "'ward'", 20):                                "both give counts",
		counts + rule("t", 0, "'sum(ward)'", "", 10):                                     "both give values of ward",
		rule("t", 0, "'max(cost)'", "", 10) + rule("t", 0, "'sum(Cost)'", "'ward'", 10):  "both give values of cost",
		counts + "[tables.u]\npath = './t.csv'\n" + rule("u", 0, "'count(*)'", "'x'", 2): "line 11: this release rule and the one on line 4",
	} {
		_, err := check(visits + text)
		wantInvalid(t, err, want)
	}
}

func TestRulesThatCannotBeSubtracted(t *testing.T) {
	counts := rule("t", 0, "'count(*)'", "'ward', 'month'", 10)
	for _, other := range []string{
		rule("t", 0, "'avg(cost)', 'count(*)'", "'Month', 'ward'", 10),
		rule("t", 0, `'sum("unit (net)")', ' MAX ( unit price ) '`, "'ward'", 2),
		rule("t", 1, "'count(*)'", "'ward', 'month'", 3),
		"[tables.u]\npath = 'u.csv'\n" + rule("u", 0, "'count(*)'", "'ward'", 2),
	} {
		if _, err := check(visits + counts + other); err != nil {
			t.Errorf("%s\n%v", other, err)
		}
	}
}

func TestUnmatchedTerms(t *testing.T) {
	c, err := check(visits + "allow = ['lab', 'tag:clinic']\ncolumns.c.allow = ['labb', 'tag:care']\n" + rule("t", 0, "'count(*)'", "", 2) + "allow = ['town']")
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(c.UnmatchedTerms([]privacy.Member{{Name: "lab", Tags: []string{"care"}}}), "\n")
	want := `/edged.toml, line 4: tables.t.allow has "tag:clinic", which matches no known member
/edged.toml, line 5: tables.t.columns.c.allow has "labb", which matches no known member
/edged.toml, line 11: tables.t.release[1].allow has "town", which matches no known member`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
