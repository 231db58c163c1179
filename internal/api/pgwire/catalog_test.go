//go:build cgo

package pgwire_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/dev/testenv"
	_ "github.com/edged/edged/internal/engine/ceiling" // memory_limit does not bound the huge values that these tests ask for
)

func TestTheCatalogIsQueriedLikeAnyTable(t *testing.T) {
	town := newTown(t)
	c := town.connect("TimeZone=Asia/Tokyo")
	c.gives("town|ann|public|Asia/Tokyo|2026-01-01 09:00:00+09",
		"SELECT current_database(), current_user, current_schema, current_setting('timezone'), TIMESTAMPTZ '2026-01-01 00:00:00+00'")
	c.gives("t", "SELECT pg_catalog.version() LIKE 'PostgreSQL 15.0 (edged %'")
	c.gives("cost|numeric|10|2\nid|bigint|64|0",
		"SELECT column_name, data_type, numeric_precision, numeric_scale FROM information_schema.columns WHERE table_name = $1 AND ordinal_position <= $2 ORDER BY 1", "results", "2")
	c.gives(`"Air"|timestamp without time zone|ts`, `SELECT attrelid::regclass, atttypid::regtype::text, attname FROM pg_attribute WHERE attrelid = $1::regclass AND attnum = 1`, `public."Air"`)
	c.gives("∅|results|1016", "SELECT to_regclass('nowhere'), to_regclass('Results'), 'bigint[]'::regtype::oid")
	c.gives("Air|2\npatients|4", "WITH big AS (SELECT * FROM pg_class WHERE relname ~* '^[ap]') SELECT relname, relnatts FROM big UNION ALL SELECT 'x', 0 WHERE false ORDER BY 1")
	c.gives("results|stream on clinic", "SELECT max(tablename), obj_description('air'::regclass) FROM pg_catalog.pg_tables WHERE pg_catalog.pg_tables.tablename = ANY('{results,x}')")
	c.fails("22000", "SELECT 'nowhere'::regclass FROM pg_class")
	c.fails("42P01", "FROM pg_catalog.pg_authid")
	c.fails("42703", "SELECT nothing FROM pg_class")
	c.fails("42601", "SELECT FROM pg_class WHERE")
	// These only sound like it.
	c.gives("3", "WITH pg_class AS (FROM patients) SELECT count(*) AS pg_type FROM pg_class")

	config := filepath.Join(town.Dir("lab"), "edged.toml")
	text, err := os.ReadFile(config)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(town.Dir("lab"), "odd.csv"), []byte("\"a'); DROP\"\"\"\n1\n"), 0o600))
	must(t, os.WriteFile(config, append(text, "\n[tables.pg_class]\npath = 'odd.csv'\n"...), 0o600))
	must(t, town.Reload("lab"))
	meshtest.Eventually(t, "the new table is listed", func() bool {
		got, _ := c.ask("SELECT column_name FROM information_schema.columns WHERE table_name = 'pg_class'")
		return got == `a'); DROP"`
	})
	c.gives("1", "FROM public.pg_class")
}

func TestTheCatalogReachesNothingElse(t *testing.T) {
	testenv.Long(t)
	town := newTown(t)
	c := town.connectAs(town.token("low", 0))
	file := filepath.Join(t.TempDir(), "secret.csv")
	must(t, os.WriteFile(file, []byte("a\ngout\n"), 0o600))
	for sql, code := range map[string]string{
		"SELECT diagnosis FROM patients, pg_class":                       "0A000",
		"SELECT diagnosis, version() FROM patients":                      "42501",
		"FROM pg_class, read_csv('FILE')":                                "0A000",
		"FROM pg_class, pg_catalog.read_text('FILE')":                    "0A000",
		"FROM pg_class, 'FILE'":                                          "0A000",
		"FROM pg_catalog.'FILE'":                                         "42P01",
		"FROM pg_class, query('FROM patients')":                          "0A000",
		"FROM pg_class, duckdb_settings()":                               "0A000",
		"FROM pg_class, given.settings":                                  "0A000",
		"SELECT getenv('HOME') FROM pg_class":                            "0A000",
		"SELECT pg_catalog.set_config('TimeZone', 'UTC', false)":         "42883",
		"WITH d AS (DELETE FROM pg_catalog.pg_am RETURNING *) FROM d":    "25006",
		"SELECT pg_catalog.pg_sleep(3600)":                               "54000",
		"SELECT repeat('x', 1000000), version() FROM range(1000000)":     "54000",
		"SELECT count(DISTINCT i), version() FROM range(100000000) t(i)": "54000",
	} {
		if e := c.fails(code, strings.ReplaceAll(sql, "FILE", file)); strings.Contains(e.Message+e.Hint, "gout") {
			t.Errorf("%s says %s", sql, e.Message)
		}
	}
	c.gives("∅", "SELECT current_setting('temp_directory')")
	c.fails("57014", "SET statement_timeout = 300; "+endless+" AND version() <> ''")
	c.gives("", "BEGIN")
	const large = " CURSOR FOR SELECT repeat('x', 1000000), version() FROM range(15);"
	c.gives("", "DECLARE a"+large+"DECLARE b"+large+"DECLARE c"+large)
	c.fails("53200", "DECLARE d"+large)
	c.gives("3", "ROLLBACK; SELECT count(*) FROM pg_class")
}
