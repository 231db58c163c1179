//go:build cgo

package main

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/job"
)

var newFixture = flag.String("new-fixture", "", "make testdata/fixtures/NAME from this build; it must not exist")

// The longest retention keeps the events for a century.
const fixtureConfig = `level = 0
columns.k.level = 1

[tables.visits]
path = 'visits.csv'
level = 0
columns.diagnosis.level = 2
columns.cost.level = 2
release = [{ level = 0, aggregates = ['count(*)', 'avg(cost)'], by = ['diagnosis'], min_rows = 10 }]

[streams.air]
time = 'ts'
lateness = '0s'
idle = '1h'
retain = '36500d'
schema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }

[streams.sums]
retain = '36500d'
schema = { station = 'VARCHAR', total = 'DOUBLE' }

[streams.results]
retain = '36500d'
schema = { query = 'VARCHAR', total = 'DOUBLE' }

[streams.ticks]
time = 'ts'
lateness = '0s'
idle = '1h'
retain = '36500d'
schema = { ts = 'TIMESTAMP' }

[streams.counts]
retain = '36500d'
schema = { n = 'BIGINT' }

[streams.gusts]
time = 'ts'
lateness = '0s'
idle = '1h'
retain = '36500d'
schema = { ts = 'TIMESTAMP', speed = 'DOUBLE' }

[streams.peaks]
retain = '36500d'
schema = { query = 'VARCHAR', speed = 'DOUBLE' }

[commands.upper]
run = ['sh', '-c', '[ -e go ] || [ $EDGED_UNIT = a ] && echo $EDGED_UNIT >> ran && tr a-z A-Z']
`

const fixtureLabConfig = `level = 0

[tables.samples]
path = 't.csv'
level = 1
allow = ['hub']
`

// fixtureWatches has a standing query for each kind of state that a checkpoint keeps.
var fixtureWatches = map[string]string{
	"sliding":   "sum(pm25) AS total FROM air [RANGE 2 MINUTES SLIDE 1 MINUTE]",
	"median":    "median(pm25) AS total FROM air [RANGE 2 MINUTES SLIDE 2 MINUTES]",
	"session":   "sum(pm25) AS total FROM air [SESSION 30 SECONDS BY station] GROUP BY station",
	"rows":      "sum(pm25) AS total FROM air [ROWS 3]",
	"unbounded": "sum(pm25) AS total FROM air [UNBOUNDED]",
}

// leaveRevisions leaves a revised window, and its first event in a sealed segment. It returns the config that the node then has.
func leaveRevisions(hub *node, config string) string {
	const peak = " AS query, max(speed) AS speed FROM gusts [RANGE 1 MINUTE SLIDE 1 MINUTE]"
	hub.run("watch create", "revising", "SELECT 'revising'"+peak, "--from", "start", "--into", "peaks").ok()
	hub.run("watch create", "final", "SELECT 'final'"+peak, "--from", "start", "--into", "peaks", "--final").ok()
	hub.publish("gusts", gust(1, 5)+gust(61, 1)).ok()
	hub.awaitAnswer(fixturePeaks, "final,5.0 revising,5.0")

	// Another schema begins another segment.
	config = strings.Replace(config, "ts = 'TIMESTAMP', speed = 'DOUBLE'", "ts = 'TIMESTAMP', speed = 'DOUBLE', bearing = 'INTEGER'", 1)
	hub.reload(config)
	hub.publish("gusts", gust(2, 7)).ok()
	hub.awaitAnswer(fixturePeaks, "final,5.0 revising,7.0")
	eventually(hub.t, "the first segment is sealed", func() bool {
		sealed, _ := filepath.Glob(filepath.Join(hub.dir, "state", "streams", "gusts", "*.parquet"))
		return sealed != nil
	})
	return config
}

// TestMakeAFixture leaves what [TestEveryFixtureOpensWhole] expects.
func TestMakeAFixture(t *testing.T) {
	if *newFixture == "" {
		t.Skip("only with -new-fixture NAME")
	}
	target := filepath.Join(fixtures, *newFixture)
	if _, err := os.Stat(target); err == nil {
		t.Fatalf("%s exists, and a fixture is never made again", target)
	}
	first := holder("hub", 2, fixtureConfig, "k\n1\n2\n")
	first.tags, first.files["in/a"], first.files["in/b"] = []string{"roof"}, "first", "second"
	first.files["visits.csv"] = "ward,diagnosis,cost\n" + strings.Repeat("north,flu,10\n", 10) + strings.Repeat("south,gout,30\n", 12)
	c := startCluster(t, first, holder("lab", 1, fixtureLabConfig, "k\n4\n"), spec{name: "van"})
	hub, lab := c[0], c[1]
	hub.admitUser(spec{name: "ana", level: 1})
	hub.invite(spec{name: "late", level: 1})
	hub.write("grafana.token", hub.token("--name", "grafana", "--level", "1", "--read-only"))
	hub.write("sensor.token", hub.token("--name", "sensor", "--publish", "air"))
	lab.wantAnswer("SELECT diagnosis, avg(cost) FROM visits GROUP BY ALL ORDER BY 1", "flu,10.0 gout,30.0")
	hub.run("member revoke", "van").ok()
	hub.run("member set", "lab", "--tag", "wet").ok()
	lab.wantAnswer("SELECT k FROM t WHERE _node = 'hub' ORDER BY k", "1 2")

	hub.run("watch create", "totals", "SELECT station, sum(pm25) AS total FROM air [RANGE 1 MINUTE SLIDE 1 MINUTE] GROUP BY station",
		"--from", "start", "--into", "sums").ok()
	for name, query := range fixtureWatches {
		hub.run("watch create", name, "SELECT '"+name+"' AS query, "+query, "--from", "start", "--into", "results").ok()
	}
	hub.feed(reading(1, "n", 1), reading(2, "n", 2), reading(61, "n", 4))
	hub.awaitAnswer("FROM sums", "n,3.0")
	hub.awaitAnswer(fixtureResults, "rows,1.0+3.0 session,3.0 sliding,3.0 unbounded,1.0+3.0")
	first.config = leaveRevisions(hub, first.config)
	hub.run("watch create", "count", "SELECT count(*) AS n FROM ticks [UNBOUNDED]", "--from", "start", "--into", "counts").ok()
	hub.publish("ticks", reading(1, "", 0)+"\n"+reading(2, "", 0)+"\n"+reading(3, "", 0)).ok()
	hub.awaitAnswer("SELECT max(n) FROM counts", "2")

	// The paths that are stored lead to the daemon's working folder, wherever a copy is run.
	hub.stop()
	// Only the saved state can then give the running count.
	must(t, os.RemoveAll(filepath.Join(hub.dir, "state", "streams", "ticks")))
	hub.configure(strings.ReplaceAll(first.config, "path = '", "path = '/proc/self/cwd/"))
	run := hub.command("run")
	run.cmd.Dir = hub.dir
	hub.daemon = run.start()
	hub.awaitReady()
	work := job.Spec{Input: "/proc/self/cwd/in", Output: "/proc/self/cwd/out", Attempts: 1, Stages: []job.Stage{{Command: "upper"}}}
	must(t, hub.client().RunJob(t.Context(), job.Request{Spec: work}, func(job.Status) error { return nil }))
	hub.stop()

	must(t, filepath.WalkDir(hub.dir, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(t.Name())) {
			t.Fatalf("%s holds a path of this machine", path)
		}
		return err
	}))
	must(t, os.CopyFS(target, os.DirFS(hub.dir)))
}
