//go:build cgo

package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

const airStream = "[streams.air]\ntime = 'ts'\nlateness = '0s'\nidle = '1h'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE', wd = 'VARCHAR' }\n"

func reading(second int, station string, pm25 int) string {
	return fmt.Sprintf(`{"ts":"2020-01-01T00:%02d:%02dZ","station":%q,"pm25":%d}`, second/60, second%60, station, pm25)
}

func (n *node) feed(events ...string) {
	n.t.Helper()
	tally, err := n.client().Publish(n.t.Context(), "air", strings.NewReader(strings.Join(events, "\n")))
	if err != nil || tally.Stored != int64(len(events)) {
		n.t.Fatalf("of %d events: %+v, %v", len(events), tally, err)
	}
}

// awaitOutput waits until standard output has so many lines.
func (p *process) awaitOutput(lines int) {
	p.t.Helper()
	eventually(p.t, fmt.Sprint("it has printed ", lines, " lines"), func() bool {
		if !p.running() {
			p.t.Fatalf("it ended:\n%s%s", &p.stdout, &p.stderr)
		}
		return strings.Count(p.stdout.String(), "\n") >= lines
	})
}

func TestWatchFromTheCommandLine(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, spec{name: "home", config: "[tables.sites]\npath = 's.csv'", files: map[string]string{"s.csv": "station,town\nn,Oslo\ns,Oslo\n"}},
		spec{name: "north", config: airStream}, spec{name: "south", config: airStream})
	home, north, south := nodes[0], nodes[1], nodes[2]
	const sql = "SELECT window_end, town, avg(pm25) AS pm25 FROM air [RANGE 1 MINUTE SLIDE 1 MINUTE] JOIN sites USING (station) GROUP BY ALL"
	north.feed(reading(1, "n", 10), reading(61, "n", 30))
	south.feed(reading(2, "s", 20), reading(62, "s", 50))
	watch := home.command("watch", "--from", "start", "--format", "csv", "--final", sql).start()
	watch.awaitOutput(2)

	// A source that stops is waited for, and named.
	south.stop()
	watch.awaitLog("the results wait for stream air: ")
	north.feed(reading(121, "n", 0))
	south.start()
	south.feed(reading(63, "s", 70), reading(122, "s", 0))
	watch.awaitOutput(3)
	if got := watch.signal(syscall.SIGINT).wait().ok(); got != "window_end,town,pm25\n2020-01-01 00:01:00,Oslo,15.0\n2020-01-01 00:02:00,Oslo,50.0\n" {
		t.Errorf("got %s", got)
	}

	plan := home.run("explain", sql).ok()
	for _, want := range []string{"at north: read air (station, pm25) → pre-aggregate", "at home: #1 = keep air [RANGE 1 MINUTE SLIDE 1 MINUTE]", "join", "emit as each window closes"} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %q:\n%s", want, plan)
		}
	}
	home.run("watch", "SELECT pm10 FROM air [NOW]").fails(2, "line 1, column 8", "SELECT pm10 FROM air [NOW]")
	home.run("watch", "--from", "then", sql).fails(2, "start or now")
	home.run("query", sql).fails(2, "edged watch")
}

func TestFromABrokerToAnAlert(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	alerts := broker.Subscribe("alerts/#")
	n := startCluster(t, spec{name: "roof", level: 1, config: airStream + "topic = 'sensors/+/air'\n" + broker.Settings()})[0]
	create := []string{"smog", "SELECT station, max(pm25) AS peak FROM air [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY ALL HAVING peak > 100", "--mqtt", broker.URL, "--topic", "alerts/smog", "--final"}
	n.run("watch create", create...).fails(3, "is only public")
	n.run("watch create", append(create, "--level", "1")...).ok()
	type listed struct {
		State   string
		Results int
	}
	state := func() listed { return rows[listed](n.run("watch list", "--format", "json"))[0] }
	eventually(t, "the node has subscribed", func() bool { return state().State == "running" })

	broker.Publish("sensors/a/air", reading(1, "a", 150), reading(2, "b", 20), reading(11, "a", 160))
	eventually(t, "the first alert is out", func() bool { return len(alerts.Payloads()) > 0 })
	broker.Stop()
	eventually(t, "the list says that it waits", func() bool { return state().State == "waiting" })
	n.feed(reading(21, "b", 170))
	broker.Restart()
	broker.Publish("sensors/b/air", reading(31, "b", 0))
	eventually(t, "all alerts are out", func() bool { return len(alerts.Payloads()) >= 3 })
	if got := strings.Join(alerts.Payloads(), ""); got != `{"station":"a","peak":150.0}{"station":"a","peak":160.0}{"station":"b","peak":170.0}` {
		t.Errorf("got %s", got)
	}
	if audit := n.run("audit", "--format", "csv").ok(); !strings.Contains(audit, "topic alerts/smog at "+broker.URL) {
		t.Errorf("the audit log has\n%s", audit)
	}
	n.run("watch drop", "smog").ok()
	if left := rows[listed](n.run("watch list", "--format", "json")); len(left) > 0 {
		t.Errorf("there is still %+v", left)
	}
}

// TestBeijingAir runs on Song Chen's Beijing Multi-Site Air Quality data (UCI, CC BY 4.0), with a station at each node.
func TestBeijingAir(t *testing.T) {
	t.Parallel()
	datasets := os.Getenv("EDGED_DATASETS")
	if datasets == "" {
		t.Skip("EDGED_DATASETS is not set")
	}
	o, err := oracle.Open()
	must(t, err)
	defer o.Close()
	_, err = o.Exec(fmt.Sprintf(`CREATE TABLE air AS SELECT make_timestamp(year, month, day, hour, 0, 0) AS ts, station, "PM2.5"::DOUBLE AS pm25, wd FROM read_csv('%s', nullstr = 'NA')`,
		filepath.Join(datasets, "beijing-air", "*.csv")))
	must(t, err)
	nodes := startCluster(t, spec{name: "Changping", config: airStream}, spec{name: "Dongsi", config: airStream}, spec{name: "Huairou", config: airStream})
	for _, n := range nodes {
		events, err := o.Ask(fmt.Sprintf("SELECT to_json(air) FROM air WHERE station = '%s' ORDER BY ts", n.name))
		must(t, err)
		var lines []string
		for _, row := range events.Rows {
			lines = append(lines, row[0])
		}
		n.feed(append(lines, `{"ts":"2016-04-20T00:00:00"}`)...)
	}
	for _, hours := range [][2]int{{24, 24}, {24, 6}, {1, 1}, {168, 24}} {
		for _, list := range []string{"station, count(*), count(pm25), avg(pm25), max(pm25)", "count(DISTINCT wd), median(pm25), stddev(pm25)"} {
			want, err := o.Ask(fmt.Sprintf(`SELECT window_start, %s FROM air, range(TIMESTAMP '2015-12-01', TIMESTAMP '2016-04-02', INTERVAL %d HOURS) w(window_start)
				WHERE ts >= window_start AND ts < window_start + INTERVAL %d HOURS GROUP BY ALL`, list, hours[1], hours[0]))
			must(t, err)
			sql := fmt.Sprintf("SELECT window_start, %s FROM air [RANGE %d HOURS SLIDE %d HOURS] GROUP BY ALL", list, hours[0], hours[1])
			watch := nodes[0].command("watch", "--from", "start", "--format", "csv", sql).start()
			watch.awaitOutput(1 + len(want.Rows))
			lines, err := csv.NewReader(strings.NewReader(watch.signal(syscall.SIGINT).wait().ok())).ReadAll()
			must(t, err)
			got := oracle.Answer{Columns: lines[0], Rows: lines[1:]}
			for _, row := range got.Rows {
				for i, value := range row {
					if value == "" {
						row[i] = oracle.Null
					}
				}
			}
			if difference := got.Differs(want, false); difference != "" {
				t.Errorf("%s\n%s", sql, difference)
			}
		}
	}
}
