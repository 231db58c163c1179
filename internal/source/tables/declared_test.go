//go:build cgo

package tables

import (
	"database/sql"
	"fmt"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/sql/sqltree"
)

func (f *folder) parquet(name, query string) {
	f.Helper()
	err := f.e.Store.Query(f.Context(), fmt.Sprintf("COPY (%s) TO %s", query, sqltree.Literal(f.path(name))), func(*sql.Rows) error { return nil })
	must(f, err)
}

const (
	losesZone  = `error: …column "v" has times with an offset or a zone…columns."v".type…`
	losesWhole = `error: …column "v" has values that its declared type would change…columns."v".type…`
	rounds     = `in table t, column "v" has values that its declared type rounds or cuts short…`
)

func TestADeclaredTypeChangesNoValueInSilence(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	e := open(t)
	for _, tc := range []struct{ typ, value, want string }{
		{"TIMESTAMP", "2026-04-25T10:30:00+02:00", losesZone},
		{"TIMESTAMP", "2026-04-25 10:30:00.5-00:30", losesZone},
		{"TIMESTAMP_MS", "2026-04-25 10:30:00+02", losesZone},
		{"TIMESTAMP", "2026-04-25T10:30:00Z", ""},
		{"TIMESTAMP", "2026-04-25 10:30:00+00:00", ""},
		{"TIMESTAMP", "2026-04-25 10:30:00 UTC", ""},
		{"DATE", "2026-04-25 00:00:00+02:00", losesZone},
		{"TIME", "10:30:00+02", losesZone},
		{"TIMETZ", "10:30:00+02", ""},
		{"TIMESTAMPTZ", "2026-04-25T10:30:00+02:00", ""},
		{"TIMESTAMPTZ", "2026-04-25 10:30:00 Europe/Berlin", ""},
		{"TIMESTAMPTZ", "2026-04-25 10:30:00 CST", `error: …column "v" names a zone…`},
		{"DATE", "2026-04-25 10:30:00", rounds},
		{"DATE", "2026-04-25 00:00:00", ""},
		{"TIME", "2026-04-25 10:30:00", rounds},
		{"TIMESTAMP_S", "2026-04-25 10:30:00.25", rounds},
		{"TIMESTAMP_MS", "2026-04-25 10:30:00.250000", ""},
		{"TIMESTAMP", "2026-04-25 10:30:00.123456789", rounds},
		{"TIMESTAMP_NS", "2026-04-25 10:30:00.123456789", ""},
		{"DECIMAL(8,2)", "1.005", rounds},
		{"DECIMAL(8,2)", "1e-3", rounds},
		{"DECIMAL(8,2)", "1.2500", ""},
		{"DECIMAL(8,2)", "1.2345e2", ""},
		{"DECIMAL(38,2)", "12345678901234567890.123", rounds},
		{"FLOAT", "16777217", rounds},
		{"FLOAT", "0.1", ""},
		{"DOUBLE", "9007199254740993", rounds},
		{"DOUBLE", "0.30000000000000004", ""},
		{"BIGINT", "9007199254740993.5", losesWhole},
		{"BIGINT", "9007199254740993", ""},
	} {
		t.Run(tc.typ+" "+tc.value, func(t *testing.T) {
			settings := fmt.Sprintf("path = '*'\ncolumns.v.type = %q", tc.typ)
			f := newFolder(t, e, settings+"\nheader = true", files{"a.csv": "k,v\n1," + tc.value + "\n"})
			f.tells(tc.want, "v")
			f.tells("", "k")
			newFolder(t, e, settings, files{"a.jsonl": fmt.Sprintf(`{"v":%q}`, tc.value)}).tells(tc.want, "v")
			newFolder(t, e, fmt.Sprintf("path = '*'\ncolumns.v.type = 'STRUCT(s VARCHAR, x %s[])'", tc.typ),
				files{"a.jsonl": fmt.Sprintf(`{"v":{"s":"10:30:00.1234567+02","x":[null,%q]}}`, tc.value)}).tells(tc.want, "v")
			f = newFolder(t, e, settings, nil)
			f.parquet("a.parquet", "SELECT "+sqltree.Literal(tc.value)+" AS v")
			f.tells(tc.want, "v")
		})
	}
	newFolder(t, e, "path = '*'\ncolumns.v.type = 'INTEGER[]'", files{"a.jsonl": `{"v":[1,"secret"]}`}).tells("error: …its declared type cannot hold…", "v")
	f := newFolder(t, e, "path = '*'\ntable = 't'\ncolumns.v.type = 'TIMESTAMP'", nil)
	f.database("a.db", "CREATE TABLE t(v); INSERT INTO t VALUES ('2026-04-25 10:30:00'), ('2026-04-25 11:30:00+02:00');")
	f.tells(losesZone, "v")
	f.is(`v TIMESTAMP: … NOTE a.db, row 2: column "v" has times with an offset…TIMESTAMPTZ…`)
}

func TestADeclaredTypeChangesNoParquetValueInSilence(t *testing.T) {
	t.Parallel()
	e := open(t)
	for _, tc := range []struct{ typ, value, want string }{
		{"TIMESTAMP", "TIMESTAMPTZ '2026-04-25 10:30:00+00'", losesZone},
		{"DATE[]", "[TIMESTAMPTZ '2026-04-25 00:00:00+00']", losesZone},
		{"DATE", "TIMESTAMP '2026-04-25 10:30:00'", rounds},
		{"INTEGER", "1.6::DOUBLE", losesWhole},
		{"INTEGER", "2::DOUBLE", ""},
		{"MAP(VARCHAR, INTEGER)", "MAP {'a': 1.5}", losesWhole},
		{"BOOLEAN", "2", losesWhole},
		{"DOUBLE", "9007199254740993", rounds},
		{"DOUBLE", "0.1::FLOAT", ""},
	} {
		t.Run(tc.typ+" "+tc.value, func(t *testing.T) {
			f := newFolder(t, e, fmt.Sprintf("path = '*'\ncolumns.v.type = %q", tc.typ), nil)
			f.parquet("a.parquet", "SELECT "+tc.value+" AS v")
			f.tells(tc.want, "v")
		})
	}
}

func TestParquetTimesAreReadInTheirOwnersZone(t *testing.T) {
	t.Parallel()
	e := open(t)
	e.Set.Close()
	e.cacheRoom = 0
	for _, value := range []string{"TIMESTAMP '2026-04-25 10:30:00'", "'2026-04-25 10:30:00'"} {
		f := newFolder(t, e, "path = '*'\ncolumns.v.type = 'TIMESTAMPTZ'", nil)
		f.parquet("a.parquet", "SELECT "+value+" AS v")
		want, own := f.ask("SELECT epoch(v) FROM t"), e.Zone
		e.Zone = "Pacific/Chatham"
		if got := f.ask("SELECT epoch(v) FROM t"); got != want {
			t.Errorf("%s is %s to an asker in another zone, and %s to its owner", value, got, want)
		}
		e.Zone = own
	}
}

func TestParquetFilesOfOtherTypesAreNotUnitedInSilence(t *testing.T) {
	t.Parallel()
	e := open(t)
	const differ = `error: …column "v" has other types in some files…columns."v".type…`
	for _, tc := range []struct{ settings, a, b, want string }{
		{"", "9", "'10'", differ},
		{"", "{'x': 9}", "{'x': '10'}", differ},
		{"", "TIMESTAMP '2026-04-25 10:30:00'", "TIMESTAMPTZ '2026-04-25 10:30:00+02'", differ},
		{"", "9007199254740993", "1.5::DOUBLE", `in table t, column "v" has values that are rounded…`},
		{"", "9::BIGINT", "1.5::DOUBLE", ""},
		{"", "9", "10::BIGINT", ""},
		{"", "NULL", "'x'", ""},
		{"", "{'x': 9}", "{'x': 1, 'y': 'a'}", ""},
		{"columns.v.type = 'INTEGER'", "9", "'10'", ""},
		{"columns.v.type = 'VARCHAR'", "9", "'10'", ""},
	} {
		t.Run(tc.a+" "+tc.b, func(t *testing.T) {
			f := newFolder(t, e, "path = '*'\n"+tc.settings, nil)
			f.parquet("a.parquet", "SELECT "+tc.a+" AS v")
			f.parquet("b.parquet", "SELECT "+tc.b+" AS v")
			f.tells(tc.want, "v")
		})
	}
}

func TestADateFormatDropsNoZone(t *testing.T) {
	t.Parallel()
	e := open(t)
	const unknown = `error: …column "v" names a zone…date_format…`
	for _, tc := range []struct{ settings, value, want string }{
		{"date_format = '%d/%m/%Y %R %Z'", "25/04/2026 10:30 CET", unknown},
		{"date_format = '%d/%m/%Y %R %Z'\ncolumns.v.type = 'TIMESTAMPTZ'", "25/04/2026 10:30 CET", unknown},
		{"date_format = '%d/%m/%Y %R %Z'\ncolumns.v.type = 'VARCHAR'", "25/04/2026 10:30 CET", ""},
		{"date_format = '%+'", "Sat Apr 25 10:30:00 CEST 2026", unknown},
		{"date_format = '%d/%m/%Y %R %z'\ncolumns.v.type = 'TIMESTAMP'", "25/04/2026 10:30 +0200", losesZone},
	} {
		t.Run(tc.settings, func(t *testing.T) {
			newFolder(t, e, "path = '*'\n"+tc.settings, files{"a.csv": "v\n" + tc.value + "\n"}).tells(tc.want, "v")
		})
	}
	for format, value := range map[string]string{"%Y%m%dT%H%M%SZ": "20260425T103000Z", "%d/%m/%Y %R UTC": "25/04/2026 10:30 UTC", "%d/%m/%Y %R %z %Z": "25/04/2026 12:30 +0200 CEST"} {
		newFolder(t, e, fmt.Sprintf("path = '*'\ndate_format = %q", format), files{"a.csv": "v\n" + value + "\n"}).is("v TIMESTAMP WITH TIME ZONE: 2026-04-25 10:30:00+00")
	}
	newFolder(t, e, "path = '*'", files{"a.jsonl": `{"o":{"t":"2026-04-25T12:30:00+02:00"}}`}).is("o STRUCT(t TIMESTAMP WITH TIME ZONE): {'t': '2026-04-25 10:30:00+00'}")
	newFolder(t, e, "path = '*'\nunits = 0\ncolumns.v.type = 'TIMESTAMPTZ'", files{"a.csv": "v\n2026-04-25 12:30:00 Europe/Berlin\n2026-04-25 10:30:00\n"}).
		is("v TIMESTAMP WITH TIME ZONE: 2026-04-25 10:30:00+00|2026-04-25 10:30:00+00")
}
