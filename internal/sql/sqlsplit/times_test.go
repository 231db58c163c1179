//go:build cgo

package sqlsplit

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine"
)

// noon is the clock of these tests, a day after the clocks of Oslo have gone back.
var noon = time.Date(2026, time.October, 26, 12, 0, 0, 0, time.UTC)

var zones = []string{"UTC", "Europe/Oslo", "Pacific/Kiritimati", "Pacific/Pago_Pago"}

// timedTables has the rows of each. The events are at and around each hour for ten days either side of noon.
var timedTables = map[string]string{
	"air":   "SELECT make_timestamp(us) AS ts, us % 7 AS k, make_timestamptz(us) AS _time FROM events",
	"wind":  "SELECT make_timestamptz(us) AS ts, us % 7 AS k, ts AS _time FROM events",
	"daily": "SELECT CAST(make_timestamp(us) AS DATE) AS ts, us % 7 AS k, timezone('Pacific/Kiritimati', CAST(ts AS TIMESTAMP)) AS _time FROM events",
	"visits": "SELECT TIMESTAMP '2026-10-26 12:30:00' AS local, TIMESTAMPTZ '2026-10-26 11:00:00+00' AS zoned, " +
		"CAST(0 AS BIGINT) AS k",
}

const timedCluster = `node a
shard air at=a rows=1e3 ts:TIMESTAMP k:BIGINT
shard wind at=a rows=1e3 ts:TIMESTAMP~WITH~TIME~ZONE k:BIGINT
shard daily at=a rows=1e3 ts:DATE k:BIGINT
shard visits at=a rows=1 local:TIMESTAMP zoned:TIMESTAMP~WITH~TIME~ZONE k:BIGINT
stream air time=ts
stream wind time=ts
stream daily time=ts
`

// unplannable starts a query whose plan DuckDB cannot write out.
const unplannable = "WITH RECURSIVE r(a, b) USING KEY (a) AS (SELECT 1, 1 UNION ALL SELECT a, b + 1 FROM r WHERE b < 2) "

// timed is a node with those tables.
type timed struct{ *scenario }

func newTimed(t *testing.T) timed {
	s := newScenario(t, openEngine(t))
	s.play(timedCluster)
	return timed{s}
}

// fragment returns the one that answers a query.
func (s timed) fragment(sql string) *Fragment {
	s.t.Helper()
	s.sql = sql
	if _, err := s.showPlan("a"); err != nil || len(s.last.Fragments) != 1 {
		s.t.Fatalf("%s: %v", sql, err)
	}
	return s.last.Fragments[0]
}

// row returns the first of a statement's rows.
func (s timed) row(zone, sql string, scans ...Scan) (values []string) {
	s.t.Helper()
	f := engine.Fragment{SQL: sql, Clock: engine.Clock{Micros: noon.UnixMicro(), Zone: zone}, Encoding: engine.Text}
	for _, scan := range scans {
		events := fmt.Sprintf("WITH events AS (SELECT %d + h * 3600000000 + d AS us FROM range(-240, 240) hours(h), range(-1, 2) near(d)) ", noon.UnixMicro())
		rows, err := s.engine.Check(s.t.Context(), engine.Fragment{SQL: events + timedTables[scan.Table]})
		if err != nil {
			s.t.Fatal(err)
		}
		f.Inputs = append(f.Inputs, rows.Input(scan.Name))
	}
	piece, err := s.engine.Make(s.t.Context(), f)
	if err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
	defer piece.Data.Close()
	if err := piece.ReadText(func(row []*string) error {
		if values != nil {
			return nil
		}
		for _, value := range row {
			if value == nil {
				value = new("NULL")
			}
			values = append(values, *value)
		}
		return nil
	}); err != nil {
		s.t.Fatal(err)
	}
	return values
}

func (s timed) answer(zone, sql string) string {
	s.t.Helper()
	f := s.fragment(sql)
	return strings.Join(s.row(zone, f.SQL, f.Scans...), ",")
}

func TestAStreamsTimestampIsUTCInEveryZone(t *testing.T) {
	s := newTimed(t)
	const recent = "(SELECT * FROM air WHERE ts < TIMESTAMP '2026-10-26 12:00:00.5')"
	for sql, want := range map[string]string{
		"SELECT count(*) FROM air WHERE ts > now() - INTERVAL 10 MINUTES AND ts <= now()":                        "2",
		"SELECT count(*) FROM air WHERE ts BETWEEN '2026-10-26 11:30:00+00' AND current_timestamp":               "2",
		"SELECT count(*) FROM air WHERE now() - ts BETWEEN INTERVAL 0 SECONDS AND INTERVAL 1 MINUTE":             "2",
		"SELECT max(ts), now() - max(ts), max(ts) + INTERVAL 1 SECOND > now() FROM " + recent:                    "2026-10-26 12:00:00.000001,-00:00:00.000001,true",
		"SELECT epoch((SELECT min(ts) FROM air)::TIMESTAMPTZ) = epoch(min(_time)) FROM air":                      "true",
		"WITH t(seen) AS (SELECT ts::TIMESTAMP FROM air) SELECT count(*) FROM t WHERE seen = now()":              "1",
		"SELECT ts AS seen FROM air WHERE seen = now()":                                                          "2026-10-26 12:00:00",
		"SELECT air.ts = now(), count(*) FROM air GROUP BY ts = now() ORDER BY 2":                                "true,1",
		"SELECT count(*) FILTER (ts = now()) FROM air HAVING count(*) FILTER (ts = now()) = 1":                   "1",
		"SELECT count(*) FROM air WHERE date_trunc('hour', ts) = now() AND coalesce(ts, now()) = _time":          "3",
		"SELECT count(*) FROM air JOIN wind ON air.ts = wind.ts AND air._time = wind._time":                      "1440",
		"SELECT ts FROM visits ASOF JOIN air ON zoned >= ts":                                                     "2026-10-26 11:00:00",
		"SELECT (SELECT ts FROM air WHERE ts = zoned) FROM visits":                                               "2026-10-26 11:00:00",
		"SELECT ts FROM air WHERE EXISTS (FROM visits WHERE zoned = ts)":                                         "2026-10-26 11:00:00",
		"SELECT ts FROM air WHERE ts IN (SELECT zoned FROM visits)":                                              "2026-10-26 11:00:00",
		"SELECT now() - INTERVAL 240 HOURS IN (SELECT ts FROM air WHERE ts < '2026-10-16 12:30')":                "true",
		"SELECT count(DISTINCT ts) FROM (SELECT ts FROM air UNION ALL SELECT ts FROM wind)":                      "1440",
		"SELECT list_filter(list(ts), lambda t: t = now()) FROM air":                                             "['2026-10-26 12:00:00']",
		"SELECT ts FROM (SELECT ts, lag(ts) OVER (ORDER BY ts) AS last FROM air) WHERE last = now()":             "2026-10-26 12:00:00.000001",
		`SELECT "(max(ts) > now())" FROM (SELECT max(ts) > now() FROM air)`:                                      "true",
		"SELECT ts FROM air WHERE ts AT TIME ZONE 'UTC' = now()":                                                 "2026-10-26 12:00:00",
		unplannable + "SELECT count(*) FROM air, r WHERE ts = TIMESTAMP '2026-10-26 12:00:00'":                   "1",
		"SELECT count(*) FROM air a(seen) WHERE greatest(seen, now() - INTERVAL 1 HOUR) = now() AND k = k + 0.0": "1",
	} {
		f := s.fragment(sql)
		for _, zone := range zones {
			if got := strings.Join(s.row(zone, f.SQL, f.Scans...), ","); got != want {
				t.Errorf("in %s, %s gives %s, and not %s", zone, sql, got, want)
			}
			if err := s.doubt.Check(zone); err != nil {
				t.Errorf("%s: %v", sql, err)
			}
		}
	}
}

func TestOtherTimestampsStayLocal(t *testing.T) {
	s := newTimed(t)
	// In Oslo it is 13:00.
	for _, sql := range []string{
		"SELECT bool_and(local < now()) FROM air, visits",
		"SELECT bool_or(local = (ts + INTERVAL 30 MINUTES) AT TIME ZONE 'UTC' AND ts = zoned) FROM air, visits",
		"SELECT arg_max(local, ts) < now() FROM air, visits",
		"SELECT bool_or(clock = now() AND ts = now()) FROM (SELECT ts, ts AT TIME ZONE 'UTC' AT TIME ZONE 'Europe/Oslo' AS clock FROM air)",
	} {
		if got := s.answer("Europe/Oslo", sql); got != "true" {
			t.Errorf("%s gives %s", sql, got)
		}
	}
}

func TestWhatCannotBeTakenAsUTCRunsOnlyThere(t *testing.T) {
	s := newTimed(t)
	for _, sql := range []string{
		"SELECT count(*) FROM air JOIN wind USING (ts)",
		"FROM air UNION ALL FROM wind",
		"SELECT list_contains(list(ts), now()) FROM air",
		unplannable + "SELECT count(*) FROM air, r WHERE ts = now()",
	} {
		s.fragment(sql)
		if s.doubt.Check("Europe/Oslo") == nil || s.doubt.Check("Etc/UTC") != nil {
			t.Errorf("%s: the doubt is %v", sql, s.doubt)
		}
	}
}

// span returns the range of times that a scan asks for, in microseconds.
func (s timed) span(zone string, scan Scan) (since, until int64) {
	ends := s.row(zone, scan.Times)
	since, _ = strconv.ParseInt(ends[0], 10, 64)
	until, _ = strconv.ParseInt(ends[1], 10, 64)
	return since, until
}

func TestTheRangeOfTimeIsTight(t *testing.T) {
	s := newTimed(t)
	const minute = int64(time.Minute / time.Microsecond)
	for sql, want := range map[string][2]int64{
		"FROM air WHERE ts > now() - INTERVAL 1 MINUTE AND ts < now()":                                               {1 - minute, 0},
		"FROM air WHERE _time >= now() AND k > 0 AND '2026-10-26 12:01' >= ts":                                       {0, minute + 1},
		"FROM (FROM wind) JOIN visits USING (k) WHERE ts BETWEEN '2026-10-26 13:00' AND now() + INTERVAL 1 MINUTE":   {0, minute + 1},
		"FROM (SELECT ts, count(*) FROM air GROUP BY ts) WHERE ts = current_timestamp":                               {0, 1},
		"SELECT max(k) FROM air WHERE ts = '2026-10-26 11:59' OR (ts >= now() AND ts < now() + INTERVAL 2 MINUTES)":  {-minute, 2 * minute},
		"SELECT DISTINCT COLUMNS('k') FROM air WHERE ts >= now() AND ts < now() + INTERVAL 1 MINUTE AND k IN (1, 2)": {0, minute},
	} {
		scan := s.fragment(sql).Scans[0]
		for _, other := range s.last.Fragments[0].Scans {
			if other.Table != "visits" {
				scan = other
			}
		}
		if scan.Times == "" {
			t.Errorf("%s has no range", sql)
			continue
		}
		if since, until := s.span("Europe/Oslo", scan); [2]int64{since - noon.UnixMicro(), until - noon.UnixMicro()} != want {
			t.Errorf("%s has the range [%d, %d) from now, and not %v", sql, since-noon.UnixMicro(), until-noon.UnixMicro(), want)
		}
	}
}

// randomCondition returns one on the times of a stream's events.
func randomCondition(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	if depth > 0 && r.IntN(3) > 0 {
		return fmt.Sprintf("%s(%s %s %s)", pick("", "", "", "", "NOT "), randomCondition(r, depth-1), pick("AND", "AND", "OR"), randomCondition(r, depth-1))
	}
	constant := func() string {
		at := noon.Add(time.Duration(r.IntN(200)-100) * time.Hour).Format(time.DateTime)
		return pick(
			"'"+at+"'", "'"+at+"+09'", "TIMESTAMP '"+at+"'", "TIMESTAMPTZ '"+at+"-03'", "DATE '"+at[:10]+"'", "TIMESTAMP_NS '"+at+".000000001'",
			fmt.Sprintf("now() + INTERVAL (%d) HOURS", r.IntN(200)-100), fmt.Sprintf("current_date - %d", r.IntN(4)), "localtimestamp", "now()",
			pick("NULL", "TIMESTAMP 'infinity'", "TIMESTAMPTZ '-infinity'", "_time", "ts - INTERVAL 1 DAY"))
	}
	value := pick("ts", "ts", "ts", "_time", "_time", "ts::DATE", "timezone('UTC', ts)", "timezone('Asia/Tokyo', ts)", "ts + INTERVAL 5 DAYS")
	operator := pick("<", "<=", ">", ">=", "=", "<>", "IS DISTINCT FROM")
	return "(" + pick(
		value+" "+operator+" "+constant(), value+" "+operator+" "+constant(), constant()+" "+operator+" "+value,
		value+pick("", "", " NOT")+" BETWEEN "+constant()+" AND "+constant(), pick("k > 2", "ts IS NOT NULL")) + ")"
}

func TestTheRangeOfTimeHoldsEveryEventThatPasses(t *testing.T) {
	testenv.Long(t)
	s := newTimed(t)
	r := rand.New(rand.NewPCG(1, 2))
	const rounds = 400
	narrowed := 0
	for range rounds {
		zone := zones[r.IntN(len(zones))]
		s.sql = fmt.Sprintf("SELECT min(epoch_us(_time)), max(epoch_us(_time)) FROM %s WHERE %s", []string{"air", "wind", "daily"}[r.IntN(3)], randomCondition(r, r.IntN(3)))
		if _, err := s.split(); err != nil {
			continue // Some pairs of types do not compare.
		}
		f := s.fragment(s.sql)
		if f.Scans[0].Times == "" {
			continue
		}
		passed := s.row(zone, f.SQL, f.Scans...)
		if passed[0] == "NULL" {
			continue
		}
		first, _ := strconv.ParseInt(passed[0], 10, 64)
		last, _ := strconv.ParseInt(passed[1], 10, 64)
		narrowed++
		if since, until := s.span(zone, f.Scans[0]); first < since || last >= until {
			t.Errorf("in %s, %s has events from %d to %d, and the range [%d, %d)", zone, s.sql, first, last, since, until)
		}
	}
	if narrowed < rounds/10 {
		t.Errorf("only %d queries of %d had both a range and events", narrowed, rounds)
	}
}
