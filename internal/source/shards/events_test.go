//go:build cgo

package shards

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
	dir    string
}

func openStream(t testing.TB, settings string) streaming {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	streams := ingest.New(ingest.Options{Dir: filepath.Join(dir, "streams"), Log: log, Changed: func() {}})
	e := enginetest.Open(t, 64e6)
	none := tables.Start(tables.Options{Engine: e, Log: log})
	t.Cleanup(func() { streams.Close(); none.Close() })
	s := streaming{NewLocal(none, streams, e.Spool), e, t, filepath.Join(dir, "streams", "s")}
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
	return s.write(ingest.Results{Events: all})
}

func (s streaming) write(r ingest.Results) error {
	w := s.streams.Get("s").Writer("test")
	return errors.Join(w.Append(s.t.Context(), r), w.Sync(s.t.Context()))
}

// sealed waits until only the last segment is a journal, and returns the others.
func (s streaming) sealed() []string {
	for tick, deadline := time.Tick(time.Millisecond), time.Now().Add(time.Minute); time.Now().Before(deadline); <-tick {
		if journals, _ := filepath.Glob(filepath.Join(s.dir, "*.journal")); len(journals) == 1 {
			paths, _ := filepath.Glob(filepath.Join(s.dir, "*.parquet"))
			return paths
		}
	}
	s.t.Fatal("the journals are not sealed")
	return nil
}

func (s streaming) schema() uint64 { return s.Shards()[0].Schema() }

func (s streaming) during(times Times) (*engine.Scan, error) {
	return s.Scan(s.t.Context(), "s", s.schema(), times)
}

func (s streaming) all() (*engine.Scan, error) { return s.during(Times{}) }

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

const bySecond = "time = 'ts'\ntime_unit = 's'\nschema = { ts = 'TIMESTAMP', c1 = 'INT', v = 'VARCHAR' }\n"

// addSeconds adds an event for each second from one up to another, with a text that does not compress.
func (s streaming) addSeconds(from, to int) {
	random := rand.New(rand.NewPCG(uint64(from), 0))
	var events []string
	for ; from < to; from++ {
		events = append(events, fmt.Sprintf(`{"ts": %d, "c1": %[1]d, "v": "%x"}`, from, random.Uint64()))
	}
	must(s.t, s.add(events...))
}

func TestAScanHasTheHiddenTimes(t *testing.T) {
	s := openStream(t, bySecond)
	same(t, s.ask("SELECT count(*), max(_time) FROM s")(s.all()), "0,NULL")
	s.addSeconds(0, 20)
	same(t, s.ask("SELECT typeof(_time), epoch(_time), typeof(_arrived), _arrived > now() - INTERVAL 1 HOUR, c1 FROM s")(s.during(Times{15e6, 16e6})),
		"TIMESTAMP WITH TIME ZONE,15.0,TIMESTAMP WITH TIME ZONE,true,15")
	scan, err := s.all()
	must(t, err)
	defer scan.Close()
	if _, err := scan.Input("s", []string{catalog.EventOffset}); err == nil {
		t.Error("a scan has the offsets")
	}
}

func TestColumnsMayHaveTheNamesOfStamps(t *testing.T) {
	s := openStream(t, `schema = { _arrived = "INT", _retracts = "INT" }`)
	must(t, s.add(`{"_arrived": 1, "_retracts": 2}`))
	same(t, s.ask("SELECT _arrived, _retracts FROM s")(s.all()), "1,2")
}

func TestOnlyTheWantedRowGroupsAreReadAndVerified(t *testing.T) {
	s := openStream(t, bySecond+"retain_size = '4MB'")
	for i := range 12 {
		s.addSeconds(i*5000, (i+1)*5000)
	}
	const sql = "SELECT count(v), min(c1), max(c1) FROM s"
	first := s.sealed()[0]
	same(t, s.ask(sql)(s.all()), "60000,0,59999")
	same(t, s.ask(sql)(s.during(Times{4000e6, 58000e6})), "54000,4000,57999")

	data, err := os.ReadFile(first)
	must(t, err)
	clear(data[400:20000])
	must(t, os.WriteFile(first, data, 0o600))
	same(t, s.ask(sql)(s.during(Times{5000e6, math.MaxInt64})), "55000,5000,59999")
	if _, err := s.during(Times{4999e6, math.MaxInt64}); err == nil || !strings.Contains(fmt.Sprint(s.streams.Problems()), first+" is damaged") {
		t.Errorf("got %v, and %v", err, s.streams.Problems())
	}
}

func TestEventsThatWereTimedOtherwiseAreNotSkipped(t *testing.T) {
	s := openStream(t, strings.Replace(bySecond, "time = 'ts'", "", 1))
	s.addSeconds(0, 10)
	s.set(bySecond)
	s.addSeconds(10, 20)
	same(t, s.ask("SELECT count(*) FROM s WHERE ts < '1971-01-01'")(s.during(Times{math.MinInt64, 365 * 86400e6})), "20")
}

func TestAScanShowsOnlyTheLatestRevision(t *testing.T) {
	s := openStream(t, bySecond)
	revise := func(group uint64, values ...int) {
		r := ingest.Results{Replace: []uint64{group}}
		for _, value := range values {
			r.Events, r.Groups = append(r.Events, fmt.Appendf(nil, `{"ts": %d, "c1": %d}`, group, value)), append(r.Groups, group)
		}
		must(t, s.write(r))
	}
	revise(1, 10, 11)
	revise(2, 20)
	revise(3, 30)
	s.set(strings.Replace(bySecond, ", v = 'VARCHAR'", "", 1))
	revise(1, 12)
	revise(2)
	revise(1, 13, 14)
	s.sealed()
	const sql = "SELECT list(c1 ORDER BY c1) FROM s"
	same(t, s.ask(sql)(s.all()), "[13, 14, 30]")
	same(t, s.ask(sql)(s.during(Times{1e6, 3e6})), "[13, 14]")
}

func TestOldEventsAreReadByTheirColumnsNames(t *testing.T) {
	s := openStream(t, `schema = { a = "VARCHAR", gone = "INT", at = "TIMESTAMP" }`)
	must(t, s.add(`{"a": "7", "gone": 1, "at": "2016-01-01 08:00:00+08"}`, `{"a": "seven"}`))
	before := s.schema()
	s.set(`schema = { at = "TIMESTAMPTZ", new = "BOOL", A = "INT" }`)
	must(t, s.add(`{"a": 8, "new": true}`))
	same(t, s.ask(`SELECT a, new, epoch("at") FROM s`)(s.all()), "7,NULL,1451606400.0|NULL,NULL,NULL|8,true,NULL")
	if _, err := s.Scan(t.Context(), "s", before, Times{}); !errors.Is(err, engine.ErrStale) {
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
	later, err := s.all()
	must(t, err)
	later.Close()
	if scan.Begins != nil || later.Begins == nil {
		t.Errorf("before retention it begins at %v, and after at %v", scan.Begins, later.Begins)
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

// The stream has 1,000 events a second.
func BenchmarkScan(b *testing.B) {
	for _, seconds := range []int64{100, 5000} {
		s := openStream(b, "time = 'ts'\ntime_unit = 'ms'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }")
		w := s.streams.Get("s").Writer("test")
		for i := range seconds {
			events := make([][]byte, 1000)
			for j := range events {
				events[j] = fmt.Appendf(nil, `{"ts": %d, "station": "s%d", "pm25": %.1f}`, i*1000+int64(j), j%12, rand.Float64()*300)
			}
			must(b, w.Append(b.Context(), ingest.Results{Events: events}))
		}
		must(b, w.Sync(b.Context()))
		s.sealed()
		for name, times := range map[string]Times{"all": {}, "last minute": {(seconds - 60) * 1e6, math.MaxInt64}} {
			b.Run(fmt.Sprint(name, " of ", seconds*1000), func(b *testing.B) {
				for b.Loop() {
					s.ask("SELECT station, avg(pm25), max(ts) FROM s GROUP BY ALL")(s.during(times))
				}
			})
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
