//go:build cgo

package streams

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edged/edged/internal/api"
)

// rule gives an alert for some of the high readings, on a topic of its own. Its conditions are in the SQL that edged
// and eKuiper share. No window holds two high readings of one station, so the alerts do not depend on its bounds.
type rule struct {
	// where may be empty. level is a condition on pm25, or in a window on its maximum, and has X for that.
	where, level string
	// window is 0 for a filter.
	window time.Duration
}

const alertTopics = "alerts/"

func ruleName(i int) string  { return fmt.Sprint("rule", i) }
func ruleTopic(i int) string { return fmt.Sprint(alertTopics, i) }

// station returns one for each rule, in the order in which they have high readings.
func station(i int) string { return fmt.Sprint("s", i*highEvery%stations) }

// threshold spreads so many evenly over the high levels, and equals none of those.
func threshold(i, count int) float64 { return highLevel + float64(100_000*i/count)/1000 + 0.0005 }

// filterRules differ only in their constants. Each watches one station.
func filterRules(count int) (rules []rule) {
	for i := range count {
		rules = append(rules, rule{where: "station = '" + station(i) + "'", level: fmt.Sprintf("X > %.3f", highLevel+float64(i)/1000)})
	}
	return rules
}

// windowRules differ only in their HAVING. Each watches all stations, so half of them fire at a high reading.
func windowRules(count int) (rules []rule) {
	for i := range count {
		rules = append(rules, rule{level: fmt.Sprintf("X > %.4f", threshold(i, count)), window: 2 * time.Second})
	}
	return rules
}

// shapedRules has 300 shapes: each is one way to say that a level is high, one to name stations, and one
// condition on the weather. One in seven is a window, of one to four seconds.
func shapedRules(count int) (rules []rule) {
	for i := range count {
		c := threshold(i*7%count, 2*count)
		levels := []string{
			fmt.Sprintf("X > %.4f", c),
			fmt.Sprintf("X BETWEEN %.4f AND 2000.5", c),
			fmt.Sprintf("X * 2 > %.4f", 2*c),
			fmt.Sprintf("abs(X - 1000) < %.4f", 1000-c),
			fmt.Sprintf("sqrt(X) > %.9f", math.Sqrt(c)),
			fmt.Sprintf("ln(X + 1) > %.9f", math.Log(c+1)),
			fmt.Sprintf("power(X, 2) > %.4f", c*c),
			fmt.Sprintf("floor(X / 10) >= %d", int(c/10)),
			fmt.Sprintf("ceil(X) - 1 >= %d", int(c)),
			fmt.Sprintf("CASE WHEN X > %.4f THEN 1 ELSE 0 END = 1", c),
			fmt.Sprintf("(X > %.4f OR X < 0)", c),
			fmt.Sprintf("X / 3 + X / 7 > %.9f", c/3+c/7),
		}
		places := []string{
			fmt.Sprintf("station = '%s'", station(i)),
			fmt.Sprintf("station IN ('%s', '%s', '%s')", station(i), station(i+1), station(i+2)),
			fmt.Sprintf("station LIKE '%s%%'", station(i)),
			fmt.Sprintf("upper(station) = '%s'", strings.ToUpper(station(i))),
			fmt.Sprintf("(station = '%s' OR station = '%s')", station(i), station(i+50)),
		}
		weathers := []string{
			"",
			fmt.Sprintf(" AND celsius > %d", i%11),
			fmt.Sprintf(" AND humidity BETWEEN %d AND %d", i%13, 100-i%17),
			fmt.Sprintf(" AND celsius + humidity / 8 < %d", 35+i%19),
			fmt.Sprintf(" AND abs(celsius - 20) < %d", 12+i%9),
		}
		rest := i / len(levels)
		r := rule{level: levels[i%len(levels)], where: places[rest%len(places)] + weathers[rest/len(places)%len(weathers)]}
		if i%7 == 6 {
			r.window = time.Duration(1+i%4) * time.Second
		}
		rules = append(rules, r)
	}
	return rules
}

// condition is that on one reading.
func (r rule) condition() string {
	return strings.TrimPrefix(r.where+" AND "+strings.ReplaceAll(r.level, "X", "pm25"), " AND ")
}

// grouped is a window's query, given the clauses in which the dialects differ.
func (r rule) grouped(from, groupBy string) string {
	if r.where != "" {
		from += " WHERE " + r.where
	}
	return "SELECT station, max(pm25) AS level FROM " + from + " GROUP BY " + groupBy + " HAVING " + strings.ReplaceAll(r.level, "X", "max(pm25)")
}

func (r rule) filter(from string) string {
	return "SELECT station, pm25 AS level FROM " + from + " WHERE " + r.condition()
}

func (r rule) cql() string {
	if r.window == 0 {
		return r.filter("air [NOW]")
	}
	return r.grouped(fmt.Sprintf("air [RANGE %.0f SECONDS SLIDE %.0[1]f SECONDS]", r.window.Seconds()), "station")
}

func (r rule) ekuiperSQL() string {
	if r.window == 0 {
		return r.filter("air")
	}
	return r.grouped("air", fmt.Sprintf("station, TUMBLINGWINDOW(ss, %.0f)", r.window.Seconds()))
}

// alert is a rule's number, and the level of the reading that made it fire.
type alert struct {
	rule  int
	level float64
}

// alertsOf asks DuckDB which alerts the first readings of a series must give.
func alertsOf(t testing.TB, rules []rule, series func(int) reading, readings int) (alerts []alert) {
	var high []string
	for i := range readings {
		if r := series(i); r.isHigh() {
			high = append(high, fmt.Sprintf("('s%d', %v, %d, %d)", r.station, r.pm25, r.celsius, r.humidity))
		}
	}
	db := openOracle(t, "CREATE TABLE air (station VARCHAR, pm25 DOUBLE, celsius DOUBLE, humidity DOUBLE); INSERT INTO air VALUES "+strings.Join(high, ", "))
	for i, r := range rules {
		rows, err := db.Query("SELECT pm25 FROM air WHERE " + r.condition())
		must(t, err)
		for rows.Next() {
			a := alert{rule: i}
			must(t, rows.Scan(&a.level))
			alerts = append(alerts, a)
		}
		must(t, rows.Err())
	}
	return alerts
}

// create makes a standing query of each rule, a few at a time, so that some are compiled while others wait for the disk.
func (n node) create(rules []rule, broker string) {
	var all errgroup.Group
	all.SetLimit(4)
	for i, r := range rules {
		all.Go(func() error {
			_, err := n.client.CreateWatch(n.t.Context(), api.CreateWatchRequest{
				WatchRequest: api.WatchRequest{SQL: r.cql()}, Name: ruleName(i), MQTT: broker, Topic: ruleTopic(i),
			})
			if err != nil {
				return fmt.Errorf("%s, %s: %w", ruleName(i), r.cql(), err)
			}
			return nil
		})
	}
	must(n.t, all.Wait())
}

// awaitRunning returns once `watch list` says that so many are. It asks seldom, as a long list takes work.
func (n node) awaitRunning(count int) {
	n.t.Helper()
	must(n.t, poll(250*time.Millisecond, patience, func() error {
		list, err := n.client.ListWatches(n.t.Context())
		for _, s := range list {
			if s.State != "running" {
				return fmt.Errorf("%s is %s: %s", s.Name, s.State, s.Problem)
			}
		}
		if err == nil && len(list) != count {
			return fmt.Errorf("there are %d standing queries, want %d", len(list), count)
		}
		return err
	}))
}
