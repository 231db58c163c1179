//go:build cgo

package engine

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/sqltree"
	"github.com/edged/edged/privacy"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *Engine {
	e, err := Open(Options{Scratch: filepath.Join(t.TempDir(), "scratch"), Memory: 128e6, Log: slog.New(slog.DiscardHandler), Changed: func() {}})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

func run(t testing.TB, e *Engine, f Fragment) *Piece {
	t.Helper()
	f.Clock = e.Now()
	c, err := e.Check(t.Context(), f)
	must(t, err)
	data, err := e.Spool.New()
	must(t, err)
	t.Cleanup(data.Close)
	_, err = e.Run(t.Context(), c, data)
	must(t, err)
	return &Piece{Columns: c.Columns(), Encoding: f.Encoding, Data: data}
}

func text(t testing.TB, e *Engine, sql string, inputs ...Input) string {
	t.Helper()
	piece := run(t, e, Fragment{SQL: sql, Inputs: inputs, Encoding: TextZstd})
	var rows []string
	must(t, piece.ReadText(func(row []*string) error {
		var cells []string
		for _, cell := range row {
			if cell == nil {
				cell = new("NULL")
			}
			cells = append(cells, *cell)
		}
		rows = append(rows, strings.Join(cells, ","))
		return nil
	}))
	return strings.Join(rows, "|")
}

// read returns table t's columns and rows, or why it is unavailable.
func read(t *testing.T, e *Engine, settings string, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	files[config.FileName] = "[tables.t]\n" + settings
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cfg, err := config.Load(filepath.Join(dir, config.FileName))
	must(t, err)
	apply, err := e.Prepare(t.Context(), cfg, privacy.Member{Name: "n"})
	if err != nil {
		return err.Error()
	}
	apply()
	e.Recheck(t.Context())
	shard := e.Shards()[0]
	if shard.Problem != "" {
		return e.Problems()[0]
	}
	scan, err := e.Scan(t.Context(), "T", shard.Schema())
	must(t, err)
	defer scan.Close()
	var names, described []string
	for _, c := range shard.Columns {
		names, described = append(names, c.Name), append(described, c.Name+" "+c.Type)
	}
	in, err := scan.Input("s", names)
	must(t, err)
	return strings.Join(described, ",") + ": " + text(t, e, "FROM s", in)
}

func TestReadingFiles(t *testing.T) {
	e := open(t)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, "k\n5\n")
	must(t, w.Close())
	type files = map[string]string
	for _, tc := range []struct {
		settings string
		files    files
		want     string
	}{
		{"path = 'a.csv'\nnulls = ['NA']", files{"a.csv": "k,v\nNA,x\n2,\n"}, "k BIGINT,v VARCHAR: NULL,x|2,NULL"},
		{"path = 'a.csv'", files{"a.csv": "k\n" + strings.Repeat("1\n", 60_000) + "1.6\n"}, "|1.0|1.6"},
		{"path = 'a.csv'\ndelimiter = ';'\ndecimal = ','\nskip = 1", files{"a.csv": "title\nk;v\n1,5;2\n"}, "k DOUBLE,v BIGINT: 1.5,2"},
		{"path = 'a.csv'\nencoding = 'latin-1'\nheader = false", files{"a.csv": "\xe9,b\n"}, "column0 VARCHAR,column1 VARCHAR: é,b"},
		{"path = 'a.csv'\ndate_format = '%d/%m/%Y'", files{"a.csv": "d\n02/03/2024\n"}, "d DATE: 2024-03-02"},
		{"path = 'a.csv'\ncolumns.zip.type = 'text'", files{"a.csv": "zip,n\n1.50,1\n"}, "zip VARCHAR,n BIGINT: 1.50,1"},
		{"path = 'a.csv'", files{"a.csv": "k,none\n1,\n"}, `k BIGINT,none "NULL": 1,NULL`},
		{"path = 'a.csv'", files{"a.csv": "ticket,cost\n1,10\n#N/A,20\n"}, "1,10|#N/A,20"},
		{"path = 'a.csv'", files{"a.csv": "note\nfine\n\"late, sorry\"\nok\n"}, "fine|late, sorry|ok"},
		{"path = 'site=north/a.csv'", files{"site=north/a.csv": "site,v\nsouth,1\n"}, "south,1"},
		{"path = 'a.csv'", files{"a.csv": "k\n" + strings.Repeat("123456\n", 200_000) + "7\n"}, "|123456|7"},
		{"path = '*.csv.gz'", files{"a.csv.gz": zipped.String()}, "k BIGINT: 5"},
		{"path = '**/*.csv'", files{"a[1].csv": "k,v\n1,x\n", "a1.csv": "k\n2\n", "it's/b*.csv": "V,K\ny,3\n"}, "k BIGINT,v VARCHAR: 2,NULL|1,x|3,y"},
		{"path = '*.jsonl'\ncolumns.k.type = 'INTEGER'", files{"a.jsonl": `{"k":"1","o":{"x":[1],"z":null}}` + "\n", "b.jsonl": `{"late":true}`}, "late BOOLEAN: 1,{'x': [1], 'z': NULL},NULL|NULL,NULL,true"},

		{"path = 'a.csv'", files{}, "no file with data matches its path"},
		{"path = 'a.*'", files{"a.csv": "k\n1\n", "a.jsonl": "{}"}, "both CSV and JSON Lines"},
		{"path = 'a.csv'", files{"a.csv": "a,b\n1,2\n3,4,5\n6,7\n"}, "same number of fields"},
		{"path = 'a.csv'", files{"a.csv": "name,cost\nAl,10\nBo,20\nSmith, Cy,30\n"}, "line 4 differs from line 1"},
		{"path = 'a.csv'", files{"a.csv": "Report\nname,cost\nAl,10\n"}, "set skip"},
		{"path = 'a.csv'", files{"a.csv": "_Node\nx\n"}, "a column _node"},
		{"path = 'a.parquet'", files{"a.parquet": "k\n1\n"}, "cannot be read as Parquet"},
		{"path = 'a.jsonl'", files{"a.jsonl": "{\"k\":1}\n{\"k\":\n{\"k\":3}\n"}, "cannot be read as JSON Lines"},
		{"path = 'a.jsonl'\nnulls = ['NA']", files{"a.jsonl": "{}"}, "settings for CSV"},
		{"path = 'a.csv'\ncolumns.gone.type = 'DATE'", files{"a.csv": "k\n1\n"}, "cannot be read as CSV"},
		{"path = 'a.csv'\ncolumns.k.type = 'INT) FROM t --'", files{}, `line 3: "INT) FROM t --" is not one of DuckDB's types`},
	} {
		if got := read(t, e, tc.settings, tc.files); !strings.Contains(got, tc.want) {
			t.Errorf("%s\ngives %s\nwant %s", tc.settings, got[max(0, len(got)-200):], tc.want)
		}
	}
	var kept int
	must(t, e.worker.QueryRow("SELECT count(*) FROM duckdb_tables()").Scan(&kept))
	if kept != 0 {
		t.Errorf("%d tables outlived their files", kept)
	}
}

func TestEveryTypeSurvivesAPiece(t *testing.T) {
	e := open(t)
	var columns []catalog.Column
	must(t, e.WithStubs(t.Context(), nil, func(s Stubs) (err error) {
		columns, err = s.Describe("FROM test_all_types()")
		return err
	}))
	values := map[string]string{
		"nan and zero": "SELECT unnest(['nan', '-0.0', '0.0', '-inf', '4.9e-324']::DOUBLE[])",
		"extremes":     "SELECT if(i % 2 = 0, 9223372036854775807 - i, i - 9223372036854775807), if(i % 2 = 0, 2147483647 - i, i - 2147483647)::INTEGER, hash(i) FROM range(3000) r(i)",
		"nested text":  `SELECT {'h': 1::HUGEINT, 's': unnest(['NULL', NULL, '', ' a, ''b'' \ }']), 'f': 0.1::FLOAT, 'b': '\x00\x5C'::BLOB}`,
	}
	for _, c := range columns {
		if !catalog.Portable(c.Type) || len(c.Type) > 1000 {
			continue
		}
		rows, err := e.worker.Query(fmt.Sprintf("SELECT %s::VARCHAR FROM test_all_types() WHERE %[1]s IS NOT NULL", sqltree.Ident(c.Name)))
		must(t, err)
		list := []string{"NULL"}
		for rows.Next() {
			var value string
			must(t, rows.Scan(&value))
			list = append(list, sqltree.Literal(strings.ReplaceAll(value, "\x00", "")))
		}
		values[c.Name] = fmt.Sprintf("SELECT TRY_CAST(unnest([%s]::VARCHAR[]) AS %s)", strings.Join(list, ", "), c.Type)
	}
	if len(values) < 45 {
		t.Errorf("only %d types are tried", len(values))
	}
	for name, sql := range values {
		piece := run(t, e, Fragment{SQL: sql, Encoding: Parquet})
		must(t, e.Sound(t.Context(), piece.Columns))
		const shown = "SELECT *, typeof(#1) FROM "
		if got, want := text(t, e, shown+"p", piece.Input("p")), text(t, e, shown+"("+sql+")"); got != want {
			t.Errorf("%s arrives as\n%s, want\n%s", name, got, want)
		}
	}
}

func TestLargeSortSpills(t *testing.T) {
	e := open(t)
	const sql = "SELECT count(*), max(n) FROM (SELECT row_number() OVER (ORDER BY md5(i::VARCHAR) || repeat('x', 80)) AS n FROM range(1200000) r(i))"
	if got := text(t, e, sql); got != "1200000,1200000" {
		t.Errorf("got %s", got)
	}
}

func TestFunctionKinds(t *testing.T) {
	e := open(t)
	for name, want := range map[string]sqltree.Kind{
		"upper": 0, "nullif": 0, "list_sum": 0, "sum": sqltree.Aggregate, "random": sqltree.Volatile, "unnest": sqltree.Unnest,
		"generate_subscripts": sqltree.Unnest, "wavg": sqltree.Opaque, "now": sqltree.Clock, "ago": sqltree.Clock,
	} {
		if got := e.Kind(name); got != want {
			t.Errorf("%s is of kind %b, want %b", name, got, want)
		}
	}
}

func TestAReloadNeverPutsItsLabelOnTheOldRows(t *testing.T) {
	e, dir := open(t), t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	prepare := func(settings string) func() {
		write(config.FileName, "[tables.t]\n"+settings)
		cfg, err := config.Load(filepath.Join(dir, config.FileName))
		must(t, err)
		apply, err := e.Prepare(t.Context(), cfg, privacy.Member{Name: "n", Level: 2})
		must(t, err)
		return apply
	}
	write("open.csv", "v\nopen\n")
	write("secret.csv", "v\nsecret\n")
	// The reload falls at another moment of the scan each time, and is harmless at any.
	for delay := time.Millisecond; delay < 40*time.Millisecond; delay *= 2 {
		prepare("path = 'secret.csv'")()
		e.Recheck(t.Context())
		apply, applied := prepare("path = 'open.csv'\nlevel = 0"), make(chan struct{})
		write("secret.csv", "v\nsecret\n")
		time.AfterFunc(delay, func() { apply(); close(applied) })
		if scan, err := e.Scan(t.Context(), "t", e.Shards()[0].Schema()); err == nil {
			in, err := scan.Input("s", []string{"v"})
			must(t, err)
			if got := text(t, e, "FROM s", in); scan.Label.Public() != (got == "open") {
				t.Errorf("%q is labelled %v", got, scan.Label)
			}
			scan.Close()
		}
		<-applied
	}
}
