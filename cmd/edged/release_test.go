//go:build cgo

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// flat returns a query's rows as "a,b|c,d".
func (n *node) flat(sql string, flags ...string) string {
	n.t.Helper()
	_, body, _ := strings.Cut(n.run("query", append(flags, "--format", "csv", sql)...).ok(), "\n")
	return strings.ReplaceAll(strings.TrimSpace(body), "\n", "|")
}

func (n *node) answers(sql, want string, flags ...string) {
	n.t.Helper()
	if got := n.flat(sql, flags...); got != want {
		n.t.Errorf("%s\nat %s gives %q, want %q", sql, n.name, got, want)
	}
}

// numbered returns the lines for the numbers from first to last, which the format is given.
func numbered(format string, first, last int) (text string) {
	for i := first; i <= last; i++ {
		text += fmt.Sprintf(format+"\n", i)
	}
	return text
}

const (
	wardRule = "[[tables.visits.release]]\nlevel = 0\naggregates = ['count(*)', 'avg(cost)']\nby = ['ward']\nmin_rows = 10\n"
	byWard   = "SELECT ward, count(*), sum(cost) FROM visits GROUP BY ALL ORDER BY ALL"
)

var wardVisits = "id,ward,cost\n" + numbered("%d,east,%[1]d", 1, 20) + numbered("%d,west,%[1]d", 21, 30)

func startOwner(t *testing.T, config, visits string) (owner, town *node) {
	nodes := startCluster(t, spec{name: "owner", level: 2, config: "[tables.visits]\npath = 'visits.csv'\n" + config, files: map[string]string{"visits.csv": visits}}, spec{name: "town"})
	return nodes[0], nodes[1]
}

func TestATotalLessTheReleasedCountsIsNoSmallGroup(t *testing.T) {
	t.Parallel()
	const counts = "SELECT diagnosis, count(*) FROM visits GROUP BY ALL ORDER BY ALL"
	visits := "id,diagnosis\n" + numbered("%d,flu", 1, 12) + numbered("%d,gout", 13, 22) + "23,rare\n"
	owner, town := startOwner(t, "level = 0\ncolumns.diagnosis.level = 2\n[[tables.visits.release]]\nlevel = 0\naggregates = ['count(*)']\nby = ['diagnosis']\nmin_rows = 10\n", visits)
	town.answers("SELECT count(*) FROM visits", "23")
	town.answers(counts, "flu,12")
	// With enough that is hidden anyway, no cell is dropped for it.
	owner.write("visits.csv", visits+numbered("%d,odd%[1]d", 24, 40))
	town.answers(counts, "flu,12|gout,10")
}

func TestACellStandsUntilEnoughOfItsRowsHaveChanged(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	owner, town := startOwner(t, wardRule, wardVisits)
	const first = "east,20,210|west,10,255"
	town.answers(byWard, first)
	for _, visits := range []string{
		wardVisits + "31,east,98765\n",
		wardVisits + "31,east,0.5\n",
		strings.Replace(wardVisits, "\n3,east,3\n", "\n3,east,98765\n", 1),
		strings.Replace(wardVisits, "\n25,west,25\n", "\n", 1),
		wardVisits + "31,east,98765\n" + numbered("%d,east,", 32, 50),
		"id,ward,cost\n" + numbered("9%d,east,%[1]d", 1, 20) + numbered("%d,west,%[1]d", 21, 30) + "31,east,98765\n",
	} {
		owner.write("visits.csv", visits)
		if got := strings.ReplaceAll(town.flat(byWard), ".0", ""); got != first {
			t.Errorf("got %s for\n%s", got, visits)
		}
	}
	owner.restart()
	town.awaitPeer("owner", true)
	town.answers(byWard, first)
	town.run("query", byWard).says("the answer is released", "the oldest is under 2 minutes old")

	// Nor does another rule release the same rows afresh.
	owner.reload("[tables.visits]\npath = 'visits.csv'\n" + strings.Replace(wardRule, "'avg(cost)'", "'sum(cost)', 'max(cost)'", 1))
	town.answers("SELECT ward, sum(cost), max(cost) FROM visits GROUP BY ALL", "west,255,30")
	town.run("query", byWard).says("has been edited, and some cells are left out")
	owner.write("visits.csv", wardVisits+numbered("%d,east,100", 31, 40))
	town.answers(byWard, "east,30,1210|west,10,255")
	// Those ten go again, and one comes: that is far from the last release, and not from the first.
	owner.write("visits.csv", wardVisits+"41,east,98765\n")
	town.answers(byWard, "east,30,1210|west,10,255")
	owner.write("visits.csv", "id,ward,cost\n"+numbered("%d,east,%[1]d", 1, 20))
	town.answers(byWard, "east,20,210")
}

func TestADamagedReleaseIsNotMadeAfresh(t *testing.T) {
	t.Parallel()
	owner, town := startOwner(t, wardRule, wardVisits)
	town.answers(byWard, "east,20,210|west,10,255")
	owner.stop()
	stored, err := filepath.Glob(filepath.Join(owner.dir, "state", "releases", "*"))
	if err != nil || len(stored) != 1 {
		t.Fatalf("the stored releases are %q, %v", stored, err)
	}
	whole, err := os.ReadFile(stored[0])
	must(t, err)
	owner.write("visits.csv", wardVisits+"31,east,98765\n")
	owner.start()
	town.awaitPeer("owner", true)
	for _, damaged := range [][]byte{nil, whole[:len(whole)/2], append(append([]byte{}, whole[:99]...), append([]byte{whole[99] ^ 1}, whole[100:]...)...)} {
		must(t, os.WriteFile(stored[0], damaged, 0o600))
		town.run("query", byWard).fails(4, "its stored release is damaged", "`edged status` on that node")
	}
	owner.run("status").says(stored[0]+" is damaged", "restore the file from a backup")
	must(t, os.WriteFile(stored[0], whole, 0o600))
	town.answers(byWard, "east,20,210|west,10,255")
}

func TestARuleWithAUnitCountsPeople(t *testing.T) {
	t.Parallel()
	visits := "patient,ward,cost\n" + numbered("ann,solo,%d", 1, 12) + numbered("p%d,east,%[1]d", 1, 10)
	owner, town := startOwner(t, wardRule+"unit = 'patient'\n", visits)
	town.answers(byWard, "east,10,55")
	owner.write("visits.csv", visits+numbered("p1,east,%d", 101, 112))
	town.answers(byWard, "east,10,55")
	owner.write("visits.csv", visits+numbered("p%d,east,100", 1, 10))
	town.answers(byWard, "east,20,1055")
	town.run("query", "SELECT count(DISTINCT patient) FROM visits").fails(3)
}

func TestReplicasReleaseTheSameCells(t *testing.T) {
	t.Parallel()
	replica := func(name, visits string) spec {
		return spec{name: name, level: 2, config: "[tables.visits]\npath = 'visits.csv'\nreplica = 'r'\n" + wardRule, files: map[string]string{"visits.csv": visits}}
	}
	nodes := startCluster(t, spec{name: "town"}, replica("a", wardVisits), replica("b", wardVisits+"31,east,98765\n"))
	town, a, b := nodes[0], nodes[1], nodes[2]
	const first = "east,20,210|west,10,255"
	town.answers(byWard, first)
	eventually(t, "b has the release", func() bool {
		stored, _ := filepath.Glob(filepath.Join(b.dir, "state", "releases", "v*"))
		return len(stored) > 0
	})
	a.stop()
	town.answers(byWard, first)
	// Nor does b start afresh once a is given up.
	town.awaitPeer("a", false)
	b.awaitPeer("a", false)
	b.run("tables forget", "visits", "--node", "a").ok()
	town.answers(byWard, first)
	b.write("visits.csv", wardVisits+numbered("%d,east,100", 31, 40))
	town.answers(byWard, "east,30,1210|west,10,255")
}
