package event

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"
)

func timed(t *testing.T, typ, zone string, unit time.Duration) *Parser {
	f := format(t, "ts", typ)
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	f.Time, f.Zone, f.TimeUnit = "ts", location, unit
	return NewParser(f)
}

// checkTime wants the stored text and the event's time to be the same instant.
func checkTime(t *testing.T, p *Parser, value, want string) {
	t.Helper()
	event := `{"ts": ` + value + `}`
	check(t, p, event, want)
	if instant, err := time.Parse(time.RFC3339, want); err == nil {
		if _, at, _ := parse(p, event, ""); at != instant.UnixMicro() {
			t.Errorf("%s has the time %d, want %d", value, at, instant.UnixMicro())
		}
	}
}

func TestISOTimes(t *testing.T) {
	const noon, bad = "2026-01-31T12:00:00Z", "!is not a time like"
	p := timed(t, "TIMESTAMP", "Asia/Shanghai", 0)
	for text, want := range map[string]string{
		noon: noon, "2026-01-31t12:00:00z": noon, "2026-01-31 12:00:00 UTC": noon, "20260131T120000Z": noon, "2026-01-31T12:00Z": noon,
		"2026-01-31T17:30:00+05:30": noon, "2026-01-31T07:00:00-0500": noon, "2026-01-31 13:00:00+01": noon, "2026-01-31 13:00:00 +01:00": noon,
		"2026-01-31T20:00:00": noon, "2026-01-31 20:00": noon, "2026/01/31 20:00": noon, "2026-02-01": "2026-01-31T16:00:00Z",
		"2026-01-31T12:00:00,5Z": "2026-01-31T12:00:00.5Z", "2026-01-31T12:00:00.123456789Z": "2026-01-31T12:00:00.123456Z",
		"1969-12-31T23:59:59.9999999Z": "1969-12-31T23:59:59.999999Z", "0001-01-01T00:00:00Z": "0001-01-01T00:00:00Z",

		"0001-01-01T00:00:00+01:00": "!years 1 to 9999", "9999-12-31T23:00:00-02:00": "!years 1 to 9999", "infinity": "!it has no time in field ts",
		"2026-02-30T00:00:00": bad, "2026-13-01": bad, "2026-00-01": bad, "2026-01-00": bad, "2026-01-31T25:00": bad, "2026-01-31T12:60": bad,
		"2026-01-31T": bad, "2026-0131": bad, "2026-01-31T12:00:00.": bad, "2026-01-31T12:00:00+": bad, "2026-01-31T12:00:00 CET": bad, "01/02/2026": bad,
	} {
		checkTime(t, p, fmt.Sprintf("%q", text), want)
	}
	check(t, p, `{}`, "!it has no time in field ts")
	check(t, p, `{"ts": null}`, "!it has no time in field ts")
}

func TestEpochNumbers(t *testing.T) {
	for unit, values := range map[time.Duration]map[string]string{
		time.Second: {
			`1769860800`: "2026-01-31T12:00:00Z", `"1769860800"`: "2026-01-31T12:00:00Z", `1769860800.000001`: "2026-01-31T12:00:00.000001Z", `1.7698608e9`: "2026-01-31T12:00:00Z",
			`0`: "1970-01-01T00:00:00Z", `-1.5`: "1969-12-31T23:59:58.5Z", `20260131`: "1970-08-23T11:48:51Z", `1769860800000`: "!years 1 to 9999", `1e99`: "!years 1 to 9999",
		},
		time.Millisecond: {`1769860800123`: "2026-01-31T12:00:00.123Z", `-86400000`: "1969-12-31T00:00:00Z"},
		time.Microsecond: {`1769860800123456`: "2026-01-31T12:00:00.123456Z", `-1`: "1969-12-31T23:59:59.999999Z"},
		time.Nanosecond:  {`1769860800123456999`: "2026-01-31T12:00:00.123456Z", `-1`: "1969-12-31T23:59:59.999999Z", `0`: "1970-01-01T00:00:00Z"},
	} {
		p := timed(t, "TIMESTAMP", "Asia/Shanghai", unit)
		for value, want := range values {
			checkTime(t, p, value, want)
		}
	}
}

func TestADateBeginsAtLocalMidnight(t *testing.T) {
	line, at, err := parse(timed(t, "DATE", "Asia/Shanghai", 0), `{"ts": "1970-01-02"}`, "")
	if line != "1970-01-02," || at != 16*3600*second {
		t.Errorf("got %s at %d, and %v", line, at, err)
	}
}

func TestRandomTimesAgreeWithTheTimePackage(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 1)), timed(t, "TIMESTAMP", "Europe/Oslo", time.Microsecond)
	for range 2000 {
		at := time.UnixMicro(random.Int64N(2e16) - 1e16).In(time.FixedZone("", 900*(random.IntN(100)-50)))
		want := at.UTC().Format(time.RFC3339Nano)
		checkTime(t, p, at.Format(`"`+time.RFC3339Nano+`"`), want)
		checkTime(t, p, at.Format(`"20060102T150405.000000-0700"`), want)
		checkTime(t, p, fmt.Sprint(at.UnixMicro()), want)
	}
}

func TestOrderTellsTheRepeatedHourApart(t *testing.T) {
	// Oslo's clocks go back from 03:00 to 02:00 at 01:00 UTC.
	start := time.Date(2025, 10, 25, 21, 0, 0, 0, time.UTC)
	for _, every := range []time.Duration{time.Second * 20, 10 * time.Minute, 30 * time.Minute, 40 * time.Minute, time.Hour} {
		// Each device's clock is so far behind.
		for _, devices := range [][]time.Duration{{0}, {0, 0, 0}, {0, 10 * time.Second}} {
			for _, live := range []bool{false, true} {
				if !live && every == time.Hour && len(devices) == 2 {
					continue // nothing tells an hour's step from disorder
				}
				p := timed(t, "TIMESTAMP", "Europe/Oslo", 0)
				// Two files in turn.
				for range 2 {
					for at := start; at.Before(start.Add(8 * time.Hour)); at = at.Add(every) {
						for _, behind := range devices {
							now, want := present, at.Add(-behind)
							if live {
								now = at.UnixMicro()
							}
							_, got, err := p.Parse(want.In(p.format.Zone).Format(`{"ts": "2006-01-02 15:04:05"}`), "", now)
							if got != want.UnixMicro() {
								t.Fatalf("every %v from %v, live %t: %v is read as %v, %v", every, devices, live, want, time.UnixMicro(got).UTC(), err)
							}
						}
					}
				}
			}
		}
	}
}

func TestATimeThatSpringSkipsIsReadByTheClockBefore(t *testing.T) {
	checkTime(t, timed(t, "TIMESTAMP", "Europe/Oslo", 0), `"2025-03-30 02:30"`, "2025-03-30T01:30:00Z")
}
