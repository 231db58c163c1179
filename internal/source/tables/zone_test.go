//go:build cgo

package tables

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine/enginetest"
)

func TestEveryFormOfZoneIsTheSameToGoAndDuckDB(t *testing.T) {
	berlin, err := os.ReadFile("/usr/share/zoneinfo/Europe/Berlin")
	testenv.Need(t, "tzdata", err)
	f := &folder{TB: t, dir: t.TempDir()}
	f.write("copy", string(berlin))
	// A container's /etc/localtime is a link to this, and the host's file is mounted through it.
	f.write("zoneinfo/Etc/UTC", string(berlin))
	must(t, os.Symlink("zoneinfo/Etc/UTC", f.path("mounted")))
	must(t, os.Symlink("/gone/zoneinfo/Asia/Tokyo", f.path("dangling")))
	for setting, want := range map[string]string{
		"":                                   "12:00 12:00",
		":Asia/Shanghai":                     "20:00 20:00",
		"CST-8":                              "20:00 20:00",
		"UTC+3":                              "09:00 09:00",
		"<+0545>-5:45":                       "17:45 17:45",
		"CET-1CEST,M3.5.0,M10.5.0/3":         "13:00 14:00",
		"EST5EDT":                            "07:00 08:00",
		"posix/Australia/Sydney":             "23:00 22:00",
		":/usr/share/zoneinfo/Europe/Berlin": "13:00 14:00",
		f.path("copy"):                       "13:00 14:00",
		f.path("mounted"):                    "13:00 14:00",
		f.path("dangling"):                   "21:00 21:00",
	} {
		t.Run(strings.TrimPrefix(setting, f.dir), func(t *testing.T) {
			t.Setenv("TZ", setting)
			e := open(t)
			zone, err := time.LoadLocation(e.Zone)
			must(t, err)
			noon := func(month time.Month) string {
				return time.Date(2026, month, 1, 12, 0, 0, 0, time.UTC).In(zone).Format("15:04")
			}
			inGo := noon(time.January) + " " + noon(time.July)
			inSQL := enginetest.Text(t, e.Engine, "SELECT strftime(TIMESTAMPTZ '2026-01-01 12:00:00+00', '%H:%M ') || strftime(TIMESTAMPTZ '2026-07-01 12:00:00+00', '%H:%M')")
			if inGo != want || inSQL != want {
				t.Errorf("in %s, noon of UTC is %s to Go and %s to DuckDB, want %s", e.Zone, inGo, inSQL, want)
			}
			newFolder(t, e, "path = '*'", files{"a.csv": "t\n2026-07-01 12:00:00Z\n2026-07-01 " + want[6:] + ":00\n"}).answers("SELECT count(DISTINCT t) FROM t", "1")
		})
	}
}
