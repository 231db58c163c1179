//go:build cgo

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

func TestAReplacedQueryGoesOnWhereTheOldOneStopped(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "roof", config: airStream + totalsStream})[0]
	const before, after = tenSeconds + " GROUP BY ALL", tenSeconds + " WHERE station = 'a' GROUP BY ALL"
	n.run("watch create", "totals", before, "--into", "totals", "--replace").ok()
	n.feed(reading(1, "a", 1), reading(2, "b", 2), reading(11, "a", 4), reading(12, "b", 8))
	n.awaitAnswer("FROM totals", "0,3.0")

	n.run("watch create", "totals", after, "--into", "totals").fails(2, "there is already a standing query totals", "--replace")
	n.run("watch create", "totals", "SELECT pm10 FROM air [NOW]", "--into", "totals", "--replace").fails(2, "pm10")
	n.awaitListed("totals", "is as it was", func(w watchListed) bool { return w.State == "running" && w.SQL == before })

	// The open window has the events from before the change, and the closed one does not come again.
	n.run("watch create", "totals", after, "--into", "totals", "--replace").ok()
	n.kill()
	n.start()
	n.feed(reading(13, "a", 16), reading(21, "a", 0))
	eventually(t, "the window has closed", func() bool { return n.answer("FROM totals") != "0,3.0" })
	n.wantAnswer("FROM totals", "0,3.0 10,20.0")
	n.awaitListed("totals", "is the new one", func(w watchListed) bool { return w.State == "running" && w.SQL == after })
}

func TestAnEventOnWhichAnExpressionFailsIsCountedAndStopsNothing(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	nodes := startCluster(t, spec{name: "home"}, spec{name: "roof", config: airStream})
	home, roof := nodes[0], nodes[1]
	const cast = "SELECT station FROM air [NOW] WHERE CAST(station AS INTEGER) > 0"
	casting, plain := home.alertTo(broker, "casting", cast), home.alertTo(broker, "plain", "SELECT station FROM air [NOW]")
	watch := home.command("watch", "--from", "start", "--format", "jsonl", cast).start()
	roof.feed(reading(1, "1", 0), reading(2, "two", 0), reading(3, "3", 0))
	awaitResults(t, casting, `{"station":"1"}`, `{"station":"3"}`)
	awaitResults(t, watch.lines, `{"station":"1"}`, `{"station":"3"}`)
	awaitResults(t, plain, `{"station":"1"}`, `{"station":"two"}`, `{"station":"3"}`)
	watch.awaitLog("1 so far: CAST(station AS INTEGER)")
	home.awaitListed("casting", "has counted it", func(w watchListed) bool { return w.State == "running" && w.Failed == 1 && w.Results == 2 })
	home.awaitListed("plain", "has no failure", func(w watchListed) bool { return w.Results == 3 && w.Failed == 0 && w.Failure == "" })
	home.run("watch list").says("casting has left out rows that failed", "CAST(station AS INTEGER)", "'two'")
	if csv := home.run("watch list", "casting", "--format", "csv").ok(); !strings.Contains(csv, ",lost,unreachable,sql,revisions,failed\n") || !strings.HasSuffix(csv, "> 0,0,1\n") {
		t.Errorf("a script reads:\n%s", csv)
	}
}

func TestAResultTooLargeForTheBrokerIsReportedAndPassed(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"max_packet_size 1000", "message_size_limit 1000"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			broker := mqtttest.Start(t, mqtttest.Options{Config: limit})
			n := startCluster(t, spec{name: "roof", config: airStream})[0]
			alerts := n.alertTo(broker, "all", "SELECT station FROM air [NOW]")
			n.feed(reading(1, "a", 0), reading(2, strings.Repeat("x", 2000), 0), reading(3, "b", 0))
			n.awaitListed("all", "has passed it", func(w watchListed) bool { return w.State == "running" && w.Failed == 1 })
			n.run("watch list").says("all has left out rows that failed", "the broker at "+broker.URL)
			n.restart()
			n.feed(reading(4, "c", 0))
			awaitResults(t, alerts, `{"station":"a"}`, `{"station":"b"}`, `{"station":"c"}`)
			n.awaitListed("all", "still counts it", func(w watchListed) bool { return w.Results == 4 && w.Failed == 1 })
		})
	}
}

// awaitPlan waits until a query's plan has a text.
func (n *node) awaitPlan(sql, want string) {
	n.t.Helper()
	var plan string
	defer func() {
		if !strings.Contains(plan, want) {
			n.t.Log(plan)
		}
	}()
	eventually(n.t, "the plan has "+want, func() bool {
		plan = n.run("explain", "--format", "csv", sql).ok()
		return strings.Contains(plan, want)
	})
}

func TestExplainShowsWhatIsShared(t *testing.T) {
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	home := startCluster(t, spec{name: "home"}, spec{name: "roof", config: airStream})[0]
	above := func(limit int) string { return fmt.Sprint("SELECT station FROM air [NOW] WHERE pm25 > ", limit) }
	having := func(limit int) string { return fmt.Sprint(tenSeconds, " GROUP BY ALL HAVING total > ", limit) }
	if plan := home.run("explain", above(3)).ok(); strings.Contains(plan, "share") {
		t.Errorf("with nothing running, the plan is\n%s", plan)
	}
	for name, sql := range map[string]string{"a": above(1), "b": above(2), "c": "SELECT pm25 FROM air [NOW] WHERE station = 'n'", "d": having(1), "e": having(2)} {
		home.alertTo(broker, name, sql)
	}
	home.awaitPlan(above(3), "share the scan with 3, the index with 2 of the running queries")
	home.awaitPlan(having(3), "share the scan with 2, the panes with 2 of the running queries")
	home.run("watch drop", "a").ok()
	home.awaitPlan(above(3), "share the scan with 2, the index with 1 of the running queries")
}

func TestALowMemberLearnsNothingFromSharingASourceWithAHighOne(t *testing.T) {
	t.Parallel()
	const seen = "[streams.seen]\nschema = { n = 'BIGINT' }\n"
	nodes := startCluster(t, spec{name: "hall", level: 2, config: doorStream + "level = 0\ncolumns.who.level = 2\n"},
		spec{name: "guard", level: 2, config: seen}, spec{name: "kiosk", config: seen})
	hall, guard, kiosk := nodes[0], nodes[1], nodes[2]
	const public, labelled = "SELECT n FROM door [NOW] WHERE n > 1", "SELECT n FROM door [NOW] WHERE n > 1 AND who = 'secret-bob'"
	alone := kiosk.run("explain", public).ok()
	guard.run("watch create", "bob", labelled, "--into", "seen").ok()
	guard.run("watch create", "cast", "SELECT n FROM door [NOW] WHERE who::INTEGER > 0", "--into", "seen").ok()
	high := guard.command("watch", "--from", "start", "--format", "jsonl", "SELECT n, who FROM door [NOW] WHERE n > 1").start()
	hall.publish("door", `{"n": 1, "who": "secret-ann"}`).ok()
	guard.awaitListed("cast", "runs", func(w watchListed) bool { return w.Failed == 1 })
	if plan := kiosk.run("explain", public).ok(); plan != alone {
		t.Errorf("the plan was\n%s\nand with another member's queries it is\n%s", alone, plan)
	}

	kiosk.run("watch create", "public", public, "--into", "seen", "--from", "start").ok()
	low := kiosk.command("watch", "--from", "start", "--format", "jsonl", public).start()
	kiosk.run("watch", labelled).fails(3, "who")
	kiosk.run("watch create", "bob", labelled, "--into", "seen").fails(3, "who")
	hall.publish("door", `{"n": 2, "who": "secret-bob"}`+"\n"+`{"n": 3, "who": "secret-cy"}`).ok()
	awaitResults(t, high.lines, `{"n":2,"who":"secret-bob"}`, `{"n":3,"who":"secret-cy"}`)
	awaitResults(t, low.lines, `{"n":2}`, `{"n":3}`)
	guard.awaitAnswer("FROM seen WHERE _node = 'guard'", "2")
	kiosk.awaitAnswer("FROM seen WHERE _node = 'kiosk'", "2 3")
	guard.awaitListed("cast", "has failed on each event", func(w watchListed) bool { return w.Failed == 3 })
	if w := kiosk.awaitListed("public", "has its results", func(w watchListed) bool { return w.Results == 2 }); w.Failed > 0 || w.Failure != "" || low.stderr.String() != "" {
		t.Errorf("the low member is told %+v and %q", w, &low.stderr)
	}

	kiosk.stop()
	if found := kiosk.holds("secret-"); found != nil {
		t.Errorf("labelled values are in %s", found)
	}
	type entry struct {
		To      string
		Level   int
		Allowed bool
	}
	highest := map[string]int{}
	for _, e := range rows[entry](hall.run("audit", "--format", "json")) {
		if e.Allowed {
			highest[e.To] = max(highest[e.To], e.Level)
		}
	}
	if highest["guard"] != 2 || highest["kiosk"] != 0 {
		t.Errorf("by the audit log, the highest levels sent are %v", highest)
	}
}
