package engine

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/sql/sqltree"
)

// earliestNow stands in for the clock of a board that has booted in 1970.
var earliestNow = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// adoptZone gives an instance the machine's zone, and returns a name that Go and DuckDB both know it by.
// Left to itself, DuckDB takes UTC for what is not a plain name.
func adoptZone(db *sql.DB) (string, error) {
	zone, err := host.Zone()
	if err != nil {
		return "", err
	}
	now := time.Now()
	if now.Before(earliestNow) {
		now = earliestNow
	}
	name, err := nameOf(db, zone, now)
	if err != nil {
		return "", err
	}
	_, err = db.Exec("SET GLOBAL TimeZone = " + sqltree.Literal(name))
	return name, err
}

// nameOf returns a zone's own name if DuckDB means the same by it. A rule or a copied file has
// none, and takes that of the zone which agrees with it now and has done so for longest.
func nameOf(db *sql.DB, zone *time.Location, now time.Time) (string, error) {
	if isNamed(zone.String()) {
		// Only the past is compared, since one of the two may have newer rules for the future.
		var agrees bool
		err := db.QueryRow(fmt.Sprintf("SELECT bool_and(%s) FROM (SELECT ? AS name), %s", sameOffset, offsets(zone, now.AddDate(-1, 0, 0), now)), zone.String()).Scan(&agrees)
		if err != nil && !isUnknownZone(err) {
			return "", err
		}
		if agrees {
			return zone.String(), nil
		}
	}
	candidates, err := texts(context.Background(), db, fmt.Sprintf(`SELECT name
		FROM (SELECT name FROM pg_timezone_names(), %[2]s WHERE contains(name, '/') GROUP BY name HAVING bool_and(%[1]s)), %[3]s
		GROUP BY name ORDER BY count_if(%[1]s) DESC, NOT starts_with(name, 'Etc/'), name`, sameOffset, offsets(zone, now, now.AddDate(1, 0, 0)), offsets(zone, time.Unix(0, 0), now)))
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(candidates, isNamed); i >= 0 {
		return candidates[i], nil
	}
	return "", fault.New(fault.Invalid, "this machine's time zone, %.80q, is like none that DuckDB knows", zone).Fix(host.ZoneRemedy)
}

// isNamed reports whether Go knows a zone by the name.
func isNamed(name string) bool {
	_, err := time.LoadLocation(name)
	return err == nil
}

// sameOffset is the condition that the zone called name agrees with a row of [offsets].
const sameOffset = "epoch(timezone(name, to_timestamp(moment))) = moment + east"

// offsets returns an item of FROM with a zone's offset on each side of its changes in a span, and twice a year.
func offsets(zone *time.Location, from, to time.Time) string {
	var rows []string
	add := func(t time.Time) {
		_, east := t.In(zone).Zone()
		rows = append(rows, fmt.Sprintf("(%d, %d)", t.Unix(), east))
	}
	for t := from; t.Before(to); {
		add(t)
		_, change := t.In(zone).ZoneBounds()
		next := t.AddDate(0, 6, 0)
		if change.After(t) && change.Before(next) && change.Before(to) {
			add(change.Add(-time.Second))
			next = change
		}
		t = next
	}
	add(to)
	return fmt.Sprintf("(VALUES %s) AS offsets(moment, east)", strings.Join(rows, ", "))
}
