//go:build cgo

package pgwire_test

import (
	"strings"
	"testing"
)

func TestQuotedValuesAreReadAsPostgreSQLReadsThem(t *testing.T) {
	town := newTown(t)
	c := town.connect()
	const blobs = ` FROM (SELECT unhex(h) AS b FROM (VALUES ('00ff'), ('006666'), ('')) v(h)) t `
	for _, bytes := range []string{
		`'\x00ff'`, `E'\\x00FF'`, `$$\x00 ff$$`, `'\x00ff'::bytea`, `E'\\x00ff' :: BYTEA`, `CAST('\x00ff' AS bytea)`, `bytea'\x00ff'`, `('\x00ff')::bytea`, `'\x00\xFF'`,
	} {
		c.gives(`\x00ff`, "SELECT b"+blobs+"WHERE b = "+bytes)
	}
	c.gives("\\x\n\\x00ff", "SELECT b"+blobs+`WHERE b IN ('\x00ff', '\x') AND 1 = $1 ORDER BY b`, "1")
	c.gives(`\x00ff`, "BEGIN; DECLARE c CURSOR FOR SELECT b"+blobs+`WHERE b = '\x00ff'; FETCH ALL c; END`)
	c.gives(`\x00ff|\x006666|a'\x00ff|t`, `SELECT '\x00ff'::text, '\x00ff'::BLOB, 'a''\x00ff', 'A' ~ '\x41'`)
	c.fails("42P18", "SELECT b"+blobs+`UNION SELECT '\x00ff'`)
	c.fails("42703", "SELECT c"+blobs+`WHERE b = '\x00ff'`)

	c.gives("12.50|18.750", "SELECT cost, cost * '1.5' FROM results WHERE cost > '12.499'")
	c.gives("2|0", "SELECT count(*) FILTER (id > '1.5'), count(*) FILTER (id IN ('1.5', '7')) FROM patients")
	c.gives("1.50|f|01.5|Ann1.50|00:00:01.5|2", `SELECT '1.50', '1.5' = '1.50', CASE id WHEN 1 THEN '01.5' ELSE '2.5' END, name || '1.50', INTERVAL '1.5 s', '1.5'::INT
		FROM patients WHERE name <> '1.5' AND id < '1.4'`)
	c.gives("0", "SELECT count(*) FROM pg_attribute WHERE attnum = '1.4'")
	c.fails("54000", "FROM patients WHERE name IN ('1.5'"+strings.Repeat(",'1.5'", 4096)+")")

	var got []byte
	var count int
	simple := town.connect("default_query_exec_mode=simple_protocol")
	must(t, simple.QueryRow(t.Context(), "SELECT b, (SELECT count(*) FROM results WHERE cost > $1)"+blobs+"WHERE b = $2", 12.499, []byte{0, 255}).Scan(&got, &count))
	if string(got) != "\x00\xff" || count != 1 {
		t.Errorf("pgx's simple mode gets %q and %d", got, count)
	}
}
