//go:build cgo

package pgwire_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestSimpleQueries(t *testing.T) {
	town := newTown(t)
	c := town.connect()
	c.gives(town.answer("FROM results ORDER BY ALL"), "FROM results ORDER BY ALL")
	c.gives("Ann|13.50", "SELECT name, sum(cost) FROM patients JOIN results USING (id) WHERE id = 1 GROUP BY ALL")
	c.gives("a;b\n2\n;", "SELECT 'a;b'; /* ; */ ;; SELECT 2 -- ;\n; SELECT $x$;$x$")
	c.gives("", " ; -- nothing")
	c.gives("|∅", "SELECT '', NULL")
	c.gives("Ann", `SELECT public.patients.name FROM "public"."patients" WHERE id = 1`)
	c.gives(`\x00ab5c|3`, `SELECT '\x00ab5c'::bytea, octet_length('\x00ab5c'::bytea)`)
	if got, _ := c.ask("SELECT 1; SELECT nothing; SELECT 3"); got != "1" {
		t.Errorf("the statements up to an error give %q", got)
	}
}

func TestErrorsHaveCodes(t *testing.T) {
	town := newTown(t)
	c := town.connectAs(town.token("low", 0))
	for sql, code := range map[string]string{
		"SELECT diagnosis FROM patients":                           "42501",
		"INSERT INTO patients VALUES (1) ON CONFLICT DO NOTHING":   "25006",
		"WITH d AS (DELETE FROM patients RETURNING *) FROM d":      "25006",
		"COPY patients TO STDOUT":                                  "25006",
		"SELECT FROM WHERE":                                        "42601",
		"SELECT 'open":                                             "42601",
		"BEGIN NOW":                                                "42601",
		"FROM nowhere":                                             "42P01",
		"SELECT nothing FROM patients":                             "42703",
		"SELECT p.nothing FROM patients p":                         "42703",
		"SELECT id FROM patients, results":                         "42702",
		"SELECT nothing(1)":                                        "42883",
		"SELECT 1::nothing":                                        "42704",
		"SELECT id, count(*) FROM patients":                        "42803",
		"SELECT $1":                                                "42P02",
		"SELECT name::INT FROM patients":                           "22P02",
		"SELECT id * 9223372036854775807 FROM patients":            "22003",
		"FROM read_csv('patients.csv')":                            "0A000",
		"FROM Air [NOW]":                                           "0A000",
		"SELECT '\xff'":                                            "22021",
		"SELECT " + strings.Repeat("(", 200):                       "54000",
		"SELECT '" + strings.Repeat("x", 300<<10) + "'":            "54000",
		"SELECT $5000":                                             "54000",
		"SELECT 1 FROM patients WHERE diagnosis = 'flu'; SELECT 2": "42501",
	} {
		c.fails(code, sql)
	}
	c.fails("42501", "SELECT id FROM patients WHERE diagnosis = $1", "flu")
	if e := c.fails("42501", "FROM patients"); !strings.Contains(e.Message, "diagnosis") || e.Hint == "" {
		t.Errorf("a refusal says %q, with the hint %q", e.Message, e.Hint)
	}
	if e := c.fails("42703", "SELECT '王'; SELECT '王',\n  nam FROM patients"); e.Position != 27 || strings.Contains(e.Hint, "^") || !strings.Contains(e.Hint, "name") {
		t.Errorf("the error is at %d, with the hint %q", e.Position, e.Hint)
	}
	c.gives("3", "SELECT count(id) FROM patients")
}

func TestAPartialAnswerIsAskedForAndWarnedOf(t *testing.T) {
	testenv.Long(t)
	town := newTown(t)
	c := town.connect()
	c.gives("4", "SELECT count(*) FROM results")
	must(t, town.Stop("lab"))
	c.fails("58000", "SELECT count(*) FROM results")
	c.gives("0", "SELECT count(*) FROM results WHERE _node <> $1", "lab")
	c.gives("0", "SET edged.allow_partial = on; SELECT count(*) FROM results")
	if len(*c.notices) != 1 || !strings.Contains((*c.notices)[0], "lab") {
		t.Errorf("the notices are %q", *c.notices)
	}
}

func TestExplain(t *testing.T) {
	c := newTown(t).connect()
	const join = "SELECT diagnosis, cost FROM patients JOIN results USING (id)"
	for prefix, want := range map[string]string{"EXPLAIN ": "Ruled out: lab", "EXPLAIN ANALYZE ": "Measured time", "EXPLAIN (COSTS off, VERBOSE) ": "SQL: "} {
		if got, err := c.ask(prefix + join); err != nil || !strings.Contains(got, want) || !strings.Contains(got, " at lab") {
			t.Errorf("%s gives %s, %v", prefix, got, err)
		}
	}
	got, err := c.ask("EXPLAIN (FORMAT JSON) ("+join+" WHERE cost > $1)", "2")
	must(t, err)
	var plan api.Plan
	must(t, json.Unmarshal([]byte(got), &plan))
	if len(plan.Fragments) < 2 || plan.MeasuredMS != nil {
		t.Errorf("the plan is %s", got)
	}
}

func TestSettingsAreHonouredOrRefused(t *testing.T) {
	c := newTown(t).connect("TimeZone=Asia/Kolkata", "options=-c%20statement_timeout%3D5min%20--application-name%3Da%5C%20b")
	const noon = "SELECT TIMESTAMPTZ '2026-01-01 12:00:00+00', count(*) FROM results WHERE taken::TIMESTAMPTZ < TIMESTAMPTZ '2020-01-01 00:00:00+00'"
	c.gives("2026-01-01 17:30:00+05:30|1\n5min\na b", noon+"; SHOW statement_timeout; SHOW application_name")
	for zone, want := range map[string]string{"'utc'": "12:00:00+00|0", "-3": "09:00:00-03|0", "'GMT-08:00'": "20:00:00+08|1", "'America/New_York'": "07:00:00-05|0", "DEFAULT": "17:30:00+05:30|1"} {
		c.gives("2026-01-01 "+want, "SET TIME ZONE "+zone+";"+noon)
	}
	c.gives("", "SET SESSION timezone TO 'Asia/Tokyo'")
	if told := c.PgConn().ParameterStatus("TimeZone"); told != "Asia/Tokyo" {
		t.Errorf("the client was told of the zone %q", told)
	}
	c.gives("it's\nISO, MDY\nread committed", `SET application_name = 'it''s'; SET DateStyle TO ISO, MDY; SET NAMES 'utf-8'; SET search_path = "$user", public;
		SET extra_float_digits = 3; SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE, ISOLATION LEVEL READ COMMITTED;
		SHOW application_name; SHOW datestyle; SHOW TRANSACTION ISOLATION LEVEL`)
	for _, set := range []string{
		"TimeZone = 'Mars/Olympus'", "TIME ZONE 'GMT+05:30'", "DateStyle = 'German'", "client_encoding = 'LATIN1'", "extra_float_digits = 0", "search_path = other",
		"standard_conforming_strings = off", "TRANSACTION ISOLATION LEVEL SERIALIZABLE", "edged.allow_partial = maybe", "statement_timeout = soon",
	} {
		c.fails("22023", "SET "+set)
	}
	c.fails("0A000", "SET IntervalStyle = iso_8601")
	c.fails("0A000", "SET SESSION AUTHORIZATION root")
	c.fails("42704", "SET transform_null_equals = on")
	c.fails("42704", "SHOW memory_limit")
	c.gives("Asia/Kolkata", "RESET ALL; SHOW TIME ZONE")
	c.fails("57014", "SET statement_timeout = 50; "+endless)
	c.gives("5min", "SHOW statement_timeout")
}

const endless = "SELECT count(*) FROM range(1000000000000000) t(i) WHERE hash(i) = 1"

func TestTransactions(t *testing.T) {
	c := newTown(t).connect("application_name=first")
	for _, step := range []struct {
		sql, code string
		status    byte
		name      string
	}{
		{"BEGIN READ ONLY; SET application_name = a", "", 'T', "a"},
		{"SAVEPOINT s; SET application_name = b", "", 'T', "b"},
		{"DELETE FROM patients", "25006", 'E', "b"},
		{"SELECT 1", "25P02", 'E', "b"},
		{"ROLLBACK TO other", "3B001", 'E', "b"},
		{`ROLLBACK TO SAVEPOINT "s"; RELEASE s`, "", 'T', "a"},
		{"SET LOCAL application_name = c", "", 'T', "c"},
		{"COMMIT", "", 'I', "a"},
		{"START TRANSACTION; SET application_name = d; SELECT nothing", "42703", 'E', "d"},
		{"COMMIT", "", 'I', "a"},
		{"SET application_name = e; SELECT nothing", "42703", 'I', "a"},
		{"SAVEPOINT s", "25P01", 'I', "a"},
		{"BEGIN ISOLATION LEVEL REPEATABLE READ", "22023", 'I', "a"},
		{"BEGIN;" + strings.Repeat("SAVEPOINT s;", 1025), "54000", 'E', "a"},
		{"ABORT; DISCARD ALL", "", 'I', "first"},
	} {
		if step.code == "" {
			c.gives("", step.sql)
		} else {
			c.fails(step.code, step.sql)
		}
		if status, name := c.PgConn().TxStatus(), c.PgConn().ParameterStatus("application_name"); status != step.status || name != step.name {
			t.Errorf("after %.80s the status is %c and the name %q", step.sql, status, name)
		}
	}
}

func TestCursors(t *testing.T) {
	c := newTown(t).connect()
	c.fails("25P01", "DECLARE c CURSOR FOR SELECT 1")
	c.gives("", "BEGIN")
	c.fails("42P01", "SAVEPOINT s; DECLARE c CURSOR FOR FROM nowhere")
	c.gives("", "ROLLBACK TO s")
	c.gives("", "DECLARE c NO SCROLL CURSOR FOR FROM range($1)", "5")
	c.gives("0\n1", "FETCH FORWARD 2 FROM c")
	c.gives("2\n3\n4", "FETCH c; FETCH ALL IN c; FETCH 3 c; CLOSE c")
	c.fails("34000", "FETCH c")
	c.fails("0A000", "FETCH PRIOR FROM c")
}

func TestParametersTakeTheirTypesFromTheirPlaces(t *testing.T) {
	c := newTown(t).connect("TimeZone=UTC")
	c.gives("Ann|12.50", "SELECT name, cost FROM patients p JOIN results r USING (id) WHERE born < $1 AND cost > $2 AND name LIKE $3 LIMIT $4", "2000-01-01", "12.499", "A%", "5")
	c.gives("0", "SELECT count(*) FROM results WHERE cost = $1", "12.501")
	c.gives("19.43750|3|x1", "SELECT cost * $1, $2 + id, $3 || id FROM results WHERE cost > 12", "1.555", "2", "x")
	c.gives("a|∅|2", "SELECT $1, $2, count(*) FROM patients WHERE id BETWEEN $3 AND $4", "a", "∅", "1", "2")
	c.gives("3", "SELECT count(*) FROM patients WHERE $1 IS NULL OR id = $1", "∅")
	c.gives("1", "SELECT count(*) FROM patients WHERE $1 IS NULL OR id = $1", "9007199254740993")
	c.gives("0", "SELECT count(*) FROM patients WHERE id = $1", "9007199254740992")
	c.gives("2", "SELECT count(*) FROM patients WHERE id = ANY($1) AND name <> ALL($2)", "{1,2,NULL}", `{"a,b",Bo}`)
	c.gives("2", "SELECT count(*) FROM patients WHERE id IN ($1, $2) AND _node = $3", "1", "2", "clinic")
	c.gives("1", "SELECT count(*) FROM results WHERE serial = $1", "170141183460469231731687303715884105727")
	c.gives("1970-03-05|2020-01-01 01:00:00", "SELECT born + $1, taken + $2 FROM patients JOIN results USING (id) WHERE cost = 1", "1", "1 hour")
	c.gives("1", "SELECT count(*) FROM results WHERE taken = $1", "2026-02-03 04:05:06+05:30")
	c.gives("1", "SELECT count(*) FROM patients WHERE born = $1", "1970-03-04 +05:30")
	c.gives("1.23456|0044-03-15 BC|\\x00ff|t", "SELECT $1::numeric, $2::date, $3::bytea, $4::bool", "1.23456", "0044-03-15 BC", `\x00ff`, "yes")
	c.gives("-1 year -2 mons +3 days -04:05:06", "SELECT $1::interval", "-1 years -2 mons +3 days -04:05:06")
	c.gives("2026-01-01 00:00:00|1", "SELECT date_trunc($1, taken), count(*) FROM results WHERE id = 2 GROUP BY date_trunc($1, taken)", "year")
	c.gives("2\n1", "SELECT id FROM patients WHERE id < 3 ORDER BY $1, id DESC", "1")
	c.gives("4", "WITH r AS (SELECT id, $1::int AS k FROM results) SELECT count(*) FROM r WHERE k = (SELECT max(id) FROM patients WHERE id < $2)", "2", "3")
	c.gives("0|1\n1|3", "SELECT id % $1, count(*) FROM results GROUP BY id % $1 ORDER BY 1", "2")
	c.gives("f|3", "SELECT cost = $1, count(*) FROM results WHERE cost IS NOT NULL GROUP BY cost = $1", "12.499")
	c.gives("1|1|0", "SELECT count(*) FILTER ((id, cost) = ($1, $2)), count(*) FILTER ((id, cost) > ($1, $3) AND id = 1), count(*) FILTER ((id, cost) IN (($1, $3), (7, 7))) FROM results", "1", "12.5", "12.499")
	c.gives(`\x0100ff|{1.23456}|1\x`, "SELECT unhex('01') || $1, $2::numeric[], 1 || $3", `\x00ff`, "{1.23456}", `\x`)
	c.gives(`{a,NULL,"NULL","b c"," ","d, ",""}|{1,NULL}|{}`, "SELECT $1::text[], $2::int[], $3::int[]", `{a, null,"NULL", b c , " " ,d\,\ ,""}`, " [0:1]={ 1 , NULL } ", "{ }")
	for _, array := range []string{"{a,}", "{,}", `{"a"b}`, "{a", "a", `{"a}`} {
		c.fails("22P02", "SELECT $1::text[]", array)
	}
	c.fails("22P02", "SELECT id FROM patients WHERE id = $1", "1.5")
	c.fails("22P02", "SELECT id FROM patients WHERE id = ANY($1)", "{1.5}")
	c.fails("22P02", "SELECT id FROM patients WHERE id = ANY($1)", "{{1},{2}}")
	c.fails("22P02", "SELECT id FROM results WHERE cost = $1", "much")
	c.fails("22P02", "SELECT $1", "a\x00b")
	c.fails("42P01", "FROM nowhere WHERE id = $1", "1")
	c.fails("08P01", "SELECT $2", "1")
	c.fails("54000", "SELECT $1"+strings.Repeat(", $1", 99), strings.Repeat("x", 100<<10))
	if e := c.fails("42703", "SELECT $1, nam FROM patients", "a long value"); e.Position != 12 {
		t.Errorf("the error is at %d", e.Position)
	}
}

func TestAParameterIsPlannedAndReleasedLikeALiteral(t *testing.T) {
	town := newTownWith(t, `tables.visits = { path = "visits.csv", release = [{ level = 0, aggregates = ["count(*)"], by = ["ward"], min_rows = 2 }] }`)
	c := town.connectAs(town.token("low", 0))
	c.gives("2", "SELECT count(*) FROM visits WHERE ward = $1", "a")
	if len(*c.notices) != 1 {
		t.Errorf("a released answer has the notices %q", *c.notices)
	}
	c.gives("", "SELECT ward, count(*) FROM visits WHERE ward = $1 GROUP BY ward", "b")
	c.fails("42501", "SELECT count(*) FROM visits WHERE cost = $1", "1")

	const plan = "EXPLAIN SELECT name FROM patients JOIN results USING (id) WHERE name = %s AND cost > %s ORDER BY cost LIMIT %s"
	estimates := func(sql string, params ...string) []string {
		text, err := c.ask(sql, params...)
		must(t, err)
		return regexp.MustCompile(`rows=\d+`).FindAllString(text, -1)
	}
	if got, want := estimates(fmt.Sprintf(plan, "$1", "$2", "$3"), "Ann", "2", "1"), estimates(fmt.Sprintf(plan, "'Ann'", "2", "1")); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("the estimates are %v, and with literals %v", got, want)
	}
}

func TestAValueStaysAValue(t *testing.T) {
	c := newTown(t).connect()
	for _, value := range []string{"' OR ''='", `\' OR 1=1 --`, "'); DROP TABLE results; --", "$1", "$$", "a\n'\r\"", `\`, "", "/*", "O'Neil 王", "NULL", "[,]"} {
		named := map[bool]string{false: "0", true: "1"}[value == "O'Neil 王"]
		c.gives(value+"|"+named+"|4", "SELECT $1, (SELECT count(*) FROM patients WHERE name = $1), count(*) FROM results WHERE cost::VARCHAR IS DISTINCT FROM $1", value)
		var got []string
		must(t, c.QueryRow(t.Context(), "SELECT $1::VARCHAR[] FROM results LIMIT 1", []string{value, value}).Scan(&got))
		if len(got) != 2 || got[0] != value || got[1] != value {
			t.Errorf("a list of %q comes back as %q", value, got)
		}
	}
}
