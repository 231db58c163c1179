//go:build cgo

package pgwire_test

import (
	"encoding/hex"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edged/edged/internal/dev/testenv"
)

// The binary forms are those that PostgreSQL 15 sends for the same text, in the zone Asia/Kolkata.
var values = []struct {
	sql          string
	oid          uint32
	text, binary string
}{
	{"true", 16, "t", "01"},
	{"(-128)::TINYINT", 21, "-128", "ff80"},
	{"(-32768)::SMALLINT", 21, "-32768", "8000"},
	{"2147483647", 23, "2147483647", "7fffffff"},
	{"(-9223372036854775808)::BIGINT", 20, "-9223372036854775808", "8000000000000000"},
	{"255::UTINYINT", 1700, "255", "000100000000000000ff"},
	{"18446744073709551615::UBIGINT", 1700, "18446744073709551615", "000500040000000007341a5802e103bb064f"},
	{"'-170141183460469231731687303715884105728'::HUGEINT", 1700, "-170141183460469231731687303715884105728", "000a00094000000000aa0583209a01d5090d0c601c871bf620da1660"},
	{"'340282366920938463463374607431768211455'::UHUGEINT", 1700, "340282366920938463463374607431768211455", "000a00090000000001540b071a2403aa121a18c111ff10dd1aa505af"},
	{"100000000::HUGEINT", 1700, "100000000", "00010002000000000001"},
	{"0::DECIMAL(9,3)", 1700, "0.000", "0000000000000003"},
	{"(-0.5)::DECIMAL(2,2)", 1700, "-0.50", "0001ffff400000021388"},
	{"10000.00001::DECIMAL(38,10)", 1700, "10000.0000100000", "000400010000000a00010000000003e8"},
	{"0.00000001::DECIMAL(20,9)", 1700, "0.000000010", "0001fffe000000090001"},
	{"0.1::FLOAT", 700, "0.1", "3dcccccd"},
	{"'-inf'::FLOAT", 700, "-Infinity", "ff800000"},
	{"'inf'::DOUBLE", 701, "Infinity", "7ff0000000000000"},
	{"'nan'::DOUBLE", 701, "NaN", "7ff8000000000000"},
	{"5e-324", 701, "5e-324", "0000000000000001"},
	{"0.1::DOUBLE + 0.2", 701, "0.30000000000000004", "3fd3333333333334"},
	{"''", 25, "", ""},
	{`'王\'`, 25, `王\`, "e78e8b5c"},
	{"DATE '1999-12-31'", 1082, "1999-12-31", "ffffffff"},
	{"DATE '0001-01-01' - 400", 1082, "0002-11-28 BC", "fff4da69"},
	{"DATE '20000-01-01'", 1082, "20000-01-01", "0064511d"},
	{"DATE '-infinity'", 1082, "-infinity", "80000000"},
	{"TIME '24:00:00'", 1083, "24:00:00", "000000141dd76000"},
	{"TIME '01:02:03.04'", 1083, "01:02:03.04", "00000000dde91500"},
	{"TIMETZ '01:02:03-05:30'", 1266, "01:02:03-05:30", "00000000dde878c000004d58"},
	{"TIMESTAMP '1969-12-31 23:59:59.999999'", 1114, "1969-12-31 23:59:59.999999", "fffca2fec4c81fff"},
	{"TIMESTAMP '0044-03-15 (BC) 12:00:00.5'", 1114, "0044-03-15 12:00:00.5 BC", "ff1af9e8fb4e7120"},
	{"TIMESTAMP 'infinity'", 1114, "infinity", "7fffffffffffffff"},
	{"TIMESTAMP_S '2026-01-02 03:04:05'", 1114, "2026-01-02 03:04:05", "0002ea5dbb151340"},
	{"TIMESTAMPTZ '2026-01-01 00:00:00.25+00'", 1184, "2026-01-01 05:30:00.25+05:30", "0002ea470aec3090"},
	{"TIMESTAMPTZ '1800-01-01 00:00:00+00'", 1184, "1800-01-01 05:53:28+05:53:28", "ffe993dcf8170000"},
	{"TIMESTAMPTZ '0044-03-15 (BC) 00:00:00+00'", 1184, "0044-03-15 05:53:28+05:53:28 BC", "ff1af9deec5b2000"},
	{"TIMESTAMPTZ '-infinity'", 1184, "-infinity", "8000000000000000"},
	{"INTERVAL '0 days'", 1186, "00:00:00", "00000000000000000000000000000000"},
	{"INTERVAL '13 months 1 day 100 hours 1 microsecond'", 1186, "1 year 1 mon 1 day 100:00:00.000001", "00000053d1ac1001000000010000000d"},
	{"INTERVAL '-2 months 3 days -0.5 seconds'", 1186, "-2 mons +3 days -00:00:00.5", "fffffffffff85ee000000003fffffffe"},
	{"INTERVAL '-2 days 3 hours'", 1186, "-2 days +03:00:00", "0000000283baec00fffffffe00000000"},
	{"UUID 'f0000000-0000-4000-8000-00000000002a'", 2950, "f0000000-0000-4000-8000-00000000002a", "f000000000004000800000000000002a"},
	{"unhex('005c78412722ff')", 17, `\x005c78412722ff`, "005c78412722ff"},
	{"''::BLOB", 17, `\x`, ""},
	{`'{"a": [1]}'::JSON`, 114, `{"a": [1]}`, "7b2261223a205b315d7d"},
	{"[1, NULL]", 1007, "{1,NULL}", "00000001000000010000001700000002000000010000000400000001ffffffff"},
	{"[]::DATE[]", 1182, "{}", "00000000000000000000043a"},
	{`['a b', 'NULL', NULL, '', 'x''y', '"\,', '[', ' a', chr(9)]`, 1009, "{\"a b\",\"NULL\",NULL,\"\",x'y,\"\\\"\\\\,\",[,\" a\",\"\t\"}", "000000010000000100000019000000090000000100000003612062000000044e554c4cffffffff000000000000000378277900000003225c2c000000015b0000000220610000000109"},
	{"[1.5, 22.25]", 1231, "{1.50,22.25}", "0000000100000000000006a400000002000000010000000c0002000000000002000113880000000c0002000000000002001609c4"},
	{"[unhex('5c00')]", 1001, `{"\\x5c00"}`, "0000000100000000000000110000000100000001000000025c00"},
	{"[TIMESTAMP '2026-01-02 03:04:05']", 1115, `{"2026-01-02 03:04:05"}`, "00000001000000000000045a0000000100000001000000080002ea5dbb151340"},
	{"[true, false]", 1000, "{t,f}", "000000010000000000000010000000020000000100000001010000000100"},
	{"[[1], [2, 3]]", 25, "[[1], [2, 3]]", "5b5b315d2c205b322c20335d5d"},
	{"{'a': 1}", 25, "{'a': 1}", "7b2761273a20317d"},
	{"TIMESTAMP_NS '2026-01-02 03:04:05.123456789'", 25, "2026-01-02 03:04:05.123456789", "323032362d30312d30322030333a30343a30352e313233343536373839"},
	{"'b'::ENUM('a', 'b')", 25, "b", "62"},
}

func TestValuesGoOutAndComeBackInBothForms(t *testing.T) {
	testenv.Long(t)
	c := newTown(t).connect("TimeZone=Asia/Kolkata")
	ask := func(sql string, params [][]byte, oids []uint32, format int16) (string, pgconn.FieldDescription) {
		r := c.PgConn().ExecParams(t.Context(), sql, params, oids, []int16{format}[:len(params)], []int16{0, 1}).Read()
		if r.Err != nil {
			return r.Err.Error(), pgconn.FieldDescription{}
		}
		return string(r.Rows[0][0]) + " " + hex.EncodeToString(r.Rows[0][1]), r.FieldDescriptions[0]
	}
	for _, v := range values {
		want := v.text + " " + v.binary
		if got, field := ask("SELECT v, v FROM (SELECT "+v.sql+") t(v)", nil, nil, 0); got != want || field.DataTypeOID != v.oid {
			t.Errorf("%s gives %s of type %d, want %s", v.sql, got, field.DataTypeOID, want)
		}
		binary, err := hex.DecodeString(v.binary)
		must(t, err)
		for format, raw := range [][]byte{[]byte(v.text), append([]byte{}, binary...)} {
			if got, _ := ask("SELECT $1 AS a, $1 AS b", [][]byte{raw}, []uint32{v.oid}, int16(format)); got != want {
				t.Errorf("%s in format %d comes back as %s, want %s", v.sql, format, got, want)
			}
		}
	}
	if _, field := ask("SELECT cost, cost FROM results", nil, nil, 0); field.TypeModifier != 10<<16+2+4 {
		t.Errorf("DECIMAL(10,2) has the modifier %d", field.TypeModifier)
	}
}

func TestAPreparedQueryNeverGivesAValueOfAnotherType(t *testing.T) {
	c := newTown(t).connect()
	const sql = "SELECT cost * $1, upper($2), born + $3 FROM results JOIN patients USING (id) WHERE cost > 12"
	var product *float64
	var upper, day *string
	must(t, c.QueryRow(t.Context(), sql, 0.125, "a", nil).Scan(&product, &upper, &day))
	if *product != 1.5625 || *upper != "A" || day != nil {
		t.Errorf("got %v %v %v", *product, *upper, day)
	}
	must(t, c.QueryRow(t.Context(), sql, nil, nil, nil).Scan(&product, &upper, &day))
	if product != nil || upper != nil {
		t.Errorf("NULLs give %v %v", product, upper)
	}
	described, err := c.PgConn().Prepare(t.Context(), "", sql, nil)
	must(t, err)
	if described.Fields[0].TypeModifier != -1 {
		t.Errorf("a product whose scale varies has the modifier %d", described.Fields[0].TypeModifier)
	}
	// Here the value decides the type.
	hasCode(t, "a field by name", c.QueryRow(t.Context(), "SELECT struct_extract({'day': 1, 'other': 'text'}, $1)", "other").Scan(&upper), "0A000")
}
