//go:build cgo

package shards

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// streaming is an engine whose node has the stream s.
type streaming struct {
	*Local
	engine *engine.Engine
	t      testing.TB
}

func openStream(t testing.TB, settings string) streaming {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	streams := ingest.New(ingest.Options{Dir: filepath.Join(dir, "streams"), Log: log, Changed: func() {}})
	e := enginetest.Open(t, 64e6)
	none := tables.Start(tables.Options{Engine: e, Log: log})
	t.Cleanup(func() { streams.Close(); none.Close() })
	s := streaming{NewLocal(none, streams, e.Spool), e, t}
	s.set(settings)
	return s
}

func (s streaming) set(settings string) {
	cfg, err := config.Parse("/edged.toml", []byte("[streams.s]\n"+settings))
	must(s.t, err)
	s.streams.Configure(cfg.Streams, privacy.Member{Name: "hub", Level: 3})
}

func (s streaming) add(events ...string) error {
	var all [][]byte
	for _, text := range events {
		all = append(all, []byte(text))
	}
	return s.streams.Get("s").Append(s.t.Context(), all, "test", ingest.Tag{})
}

func (s streaming) schema() uint64 { return s.Shards()[0].Schema() }

func (s streaming) cut(from, to, floor int64) (*engine.Scan, error) {
	p, err := s.streams.Get("s").Await(s.t.Context(), ingest.Wait{})
	must(s.t, err)
	return s.ScanEvents(s.t.Context(), "S", s.schema(), Cut{p.Log, from, to, floor})
}

func (s streaming) all() (*engine.Scan, error) { return s.Scan(s.t.Context(), "s", s.schema()) }

// ask runs SQL over the scan as the table s, and closes it.
func (s streaming) ask(sql string) func(*engine.Scan, error) string {
	return func(scan *engine.Scan, err error) string {
		s.t.Helper()
		must(s.t, err)
		defer scan.Close()
		var names []string
		for _, c := range append(scan.Hidden, scan.Columns...) {
			names = append(names, c.Name)
		}
		in, err := scan.Input("s", names)
		must(s.t, err)
		return enginetest.Text(s.t, s.engine, sql, in)
	}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %.300q\nwant %.300q", got, want)
	}
}

func TestEachTypeReadsBackAsDuckDBWouldCastIt(t *testing.T) {
	s := openStream(t, `schema = { v = "INT" }`)
	for typ, values := range map[string][]string{
		"bool":           {"true", "false"},
		"int1":           {"-128", "127", "0", "1e2", "3.0"},
		"long":           {"-9223372036854775808", "9223372036854775807"},
		"uint64":         {"18446744073709551615"},
		"hugeint":        {"-170141183460469231731687303715884105728", "170141183460469231731687303715884105727"},
		"uhugeint":       {"340282366920938463463374607431768211455"},
		"real":           {"3.4028235e38", "-3.4028235e38", "1e-45", "1e-60", "0.1", "nan", "inf", "-inf"},
		"double":         {"1.7976931348623157e308", "5e-324", "-0.0", "nan", "inf", "-inf", "1e21"},
		"numeric(4, 2)":  {"12.50", "-99.99", "0.005", "9.995", "-0.004", "1e1", "0"},
		"decimal(38,38)": {"0.99999999999999999999999999999999999999", "0", "-0.5"},
		"decimal(38)":    {"99999999999999999999999999999999999999", "0.5"},
		"text":           {"", " ", "NULL", `"`, `""`, "a,b", "a\nb", "\r", "\r\n", "a\x00b", "\x00", `\`, `\"`, "#", "\ufeff北京"},
		"json":           {`{"a": [1, "x\"y"]}`, `1e999`, `"\ud83d\ude00"`, `"\u0000"`, "[\n]"},
		"uuid":           {"00000000-0000-4000-8000-00000000002A", "ffffffffffffffffffffffffffffffff"},
		"date":           {"0001-01-01", "9999-12-31", "2016-02-29", "infinity", "-infinity"},
		"datetime":       {"0001-01-01 00:00:00", "9999-12-31 23:59:59.999999", "1969-12-31T23:59:59.5", "2016-01-01", "infinity"},
		"timestamptz":    {"0001-01-01 00:00:00+00", "9999-12-31 23:59:59.999999Z", "1582-10-10 00:00:00+00", "2016-01-01 00:00:00+08", "1900-01-01 00:00:00-08:05:43", "-infinity"},
	} {
		s.set(fmt.Sprintf(`schema = { v = %q, given = "VARCHAR", of = "VARCHAR" }`, typ))
		for _, value := range values {
			text, err := json.Marshal(value)
			must(t, err)
			must(t, s.add(fmt.Sprintf(`{"v": %s, "given": %[1]s, "of": %q}`, text, typ)))
		}
		must(t, s.add(fmt.Sprintf(`{"of": %q}`, typ)))
		name := s.Shards()[0].Columns[0].Type
		got := s.ask(fmt.Sprintf("SELECT count(*), any_value(typeof(v)), list(given) FILTER (v IS DISTINCT FROM CAST(given AS %s)), count(v) FROM s WHERE of = '%s'", typ, typ))(s.all())
		same(t, got, fmt.Sprintf("%d,%s,NULL,%d", len(values)+1, name, len(values)))
	}
}

func TestHardTextsSurviveEveryBufferEdge(t *testing.T) {
	s := openStream(t, "retain_size = \"16MB\"\n"+`schema = { a = "VARCHAR", b = "VARCHAR" }`)
	random, bits := rand.New(rand.NewPCG(1, 2)), []string{`"`, "\n", "\r", ",", "\x00", "1,2,3\n", "é", `","`, " "}
	count, size := 0, 0
	for range 12 {
		var events []string
		for range 300 {
			var b strings.Builder
			for range random.IntN(2000) {
				b.WriteString(bits[random.IntN(len(bits))])
			}
			text, _ := json.Marshal(b.String())
			events, count, size = append(events, fmt.Sprintf(`{"a": %s, "b": %[1]s}`, text)), count+1, size+b.Len()
		}
		must(t, s.add(events...))
	}
	same(t, s.ask("SELECT count(*) FILTER (a = b), sum(strlen(a)) FROM s")(s.all()), fmt.Sprintf("%d,%d", count, size))

	s.set(`schema = { j = "JSON" }`)
	largest := `{"j":[` + strings.Repeat(`"",`, (event.MaxSize-9)/3) + `1]}`
	must(t, s.add(largest, largest, largest, largest, largest, largest))
	same(t, s.ask("SELECT count(j), min(strlen(j)) FROM s")(s.all()), fmt.Sprintf("6,%d", len(largest)-6))
}

func TestACutHasItsEventsAndTheHiddenColumns(t *testing.T) {
	s := openStream(t, "time = \"ts\"\ntime_unit = \"s\"\nlateness = \"0s\"\n"+`schema = { ts = "TIMESTAMP", c1 = "INT" }`)
	same(t, s.ask("SELECT count(*) FROM s")(s.all()), "0")
	var events []string
	for i := range 20 {
		events = append(events, fmt.Sprintf(`{"ts": %d, "c1": %d}`, i, 100+i))
	}
	must(t, s.add(events...))
	must(t, s.add(`{"ts": 1}`))
	const sql = "SELECT _offset, _time, _mark, c1 FROM s"
	same(t, s.ask(sql)(s.cut(15, 17, event.NoTime)), "15,15000000,-9223372036854775808,115|16,16000000,3000000,116")
	same(t, s.ask(sql)(s.cut(15, 17, 7)), "15,15000000,7,115|16,16000000,3000000,116")
	same(t, s.ask("SELECT _offset, c1 FROM s")(s.cut(19, 21, 0)), "19,119|20,NULL")
	same(t, s.ask(sql)(s.ScanEvents(t.Context(), "s", s.schema(), Cut{From: 99, To: 99})), "")

	if _, err := s.cut(20, 22, 0); !errors.Is(err, engine.ErrStale) {
		t.Errorf("a cut past the end: %v", err)
	}
	if _, err := s.ScanEvents(t.Context(), "s", s.schema(), Cut{Log: 2, To: 1}); !errors.Is(err, engine.ErrStale) {
		t.Errorf("a cut of another log: %v", err)
	}
	scan, err := s.all()
	must(t, err)
	defer scan.Close()
	if _, err := scan.Input("s", []string{catalog.EventOffset}); err == nil {
		t.Error("a scan of the whole stream has a hidden column")
	}
}

func TestOldEventsAreReadByTheirColumnsNames(t *testing.T) {
	s := openStream(t, `schema = { a = "VARCHAR", gone = "INT", at = "TIMESTAMP" }`)
	must(t, s.add(`{"a": "7", "gone": 1, "at": "2016-01-01 08:00:00+08"}`, `{"a": "seven"}`))
	before := s.schema()
	s.set(`schema = { at = "TIMESTAMPTZ", new = "BOOL", A = "INT" }`)
	must(t, s.add(`{"a": 8, "new": true}`))
	same(t, s.ask(`SELECT a, new, epoch("at") FROM s`)(s.all()), "7,NULL,1451606400.0|NULL,NULL,NULL|8,true,NULL")
	if _, err := s.Scan(t.Context(), "s", before); !errors.Is(err, engine.ErrStale) {
		t.Errorf("a scan with the old schema: %v", err)
	}
}

func TestAScanOutlastsRetentionAndSeesNewLabels(t *testing.T) {
	const settings = "retain_size = \"1MB\"\n" + `schema = { v = "VARCHAR" }`
	s, random := openStream(t, settings), rand.NewChaCha8([32]byte{})
	fill := func(batches int) {
		for range batches {
			noise := make([]byte, 50_000)
			_, _ = random.Read(noise)
			must(t, s.add(fmt.Sprintf(`{"v": "%x"}`, noise)))
		}
	}
	fill(5)
	scan, err := s.all()
	must(t, err)
	fill(30)
	if _, err := s.cut(0, 5, 0); !errors.Is(err, engine.ErrStale) {
		t.Errorf("a cut that retention took: %v", err)
	}
	if _, changed := scan.Revised(); changed {
		t.Error("the policy changed with no reload")
	}
	s.set(settings + "\nlevel = 1\ncolumns.v.level = 2")
	if policy, changed := scan.Revised(); !changed || policy.Of("v").Level != 2 {
		t.Errorf("after a reload the policy is %v", policy)
	}
	s.streams.Configure(nil, privacy.Member{})
	if policy, _ := scan.Revised(); policy.Label.Admits(privacy.Member{Name: "hub", Level: 9}) {
		t.Errorf("a removed stream has the policy %v", policy)
	}
	same(t, s.ask("SELECT count(DISTINCT v) FROM s")(scan, nil), "5")
}

func BenchmarkScanEvents(b *testing.B) {
	s := openStream(b, "time = \"ts\"\n"+`schema = { ts = "TIMESTAMP", station = "VARCHAR", pm25 = "DOUBLE" }`)
	for i := range 1001 {
		events := make([]string, 1000)
		for j := range events {
			events[j] = fmt.Sprintf(`{"ts": "2016-01-01T00:%02d:%02d", "station": "s%d", "pm25": %.1f}`, i/60, i%60, j%12, rand.Float64()*300)
		}
		must(b, s.add(events...))
	}
	for _, count := range []int64{1000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				s.ask("SELECT station, avg(pm25), max(ts), max(_time) FROM s GROUP BY ALL")(s.cut(1_000_000-count, 1_000_000, 0))
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
