package sqltree

import (
	"strings"
	"testing"
)

func TestEachStatementThatIsNoSelectGetsARemedyThatFits(t *testing.T) {
	for text, want := range map[string]string{
		"DELETE FROM t": "change its files",
		"WITH d AS (FROM t) INSERT INTO t FROM d":  "change its files",
		"CREATE VIEW v AS SELECT 1":                "no views",
		"/* x */ create or replace temp view v AS": "no views",
		"SELECT 'load'; DROP VIEW v":               "no views",
		"CREATE TABLE t (a INT)":                   "edged.toml",
		"LOAD httpfs":                              "no extensions",
		"SET threads = 1":                          "no settings",
		"COPY t TO 'out.csv'":                      "--format csv",
		"PIVOT t ON a":                             "list its values with IN",
		"CREATE":                                   "Ask with a SELECT",
		"":                                         "Ask with a SELECT",
	} {
		if got := ReadOnlyRemedy(text); !strings.Contains(got, want) {
			t.Errorf("%q gets %q, want %q", text, got, want)
		}
	}
}
