//go:build cgo

package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/source/mqtt/mqtttest"
)

const (
	totalsStream = "[streams.totals]\nschema = { second = 'BIGINT', total = 'DOUBLE' }\n"
	tenSeconds   = "SELECT second(window_start) AS second, sum(pm25) AS total FROM air [RANGE 10 SECONDS SLIDE 10 SECONDS]"
)

// watchListed is a row of `watch list`.
type watchListed struct {
	State, SQL, Failure                      string
	Events, Results, Late, Revisions, Failed int
	Unreachable                              []string
}

// awaitListed waits until the list has a standing query in some condition.
func (n *node) awaitListed(name, what string, condition func(watchListed) bool) (w watchListed) {
	n.t.Helper()
	eventually(n.t, name+" "+what, func() bool {
		w = rows[watchListed](n.run("watch list", name, "--format", "json"))[0]
		return condition(w)
	})
	return w
}

// alertTo creates a standing query with a topic of its own, and returns what gives that topic's messages.
func (n *node) alertTo(broker *mqtttest.Server, name, sql string, flags ...string) (received func() []string) {
	n.t.Helper()
	inbox := broker.Subscribe("alerts/" + name)
	n.run("watch create", append(flags, name, sql, "--mqtt", broker.URL, "--topic", "alerts/"+name)...).ok()
	return inbox.Payloads
}

// lines returns those that it has finished printing.
func (p *process) lines() []string {
	all := strings.Split(p.stdout.String(), "\n")
	return all[:len(all)-1]
}

// awaitResults waits for as many results as are wanted, which they must then be.
func awaitResults(t *testing.T, received func() []string, want ...string) {
	t.Helper()
	eventually(t, "there is "+want[len(want)-1], func() bool { return len(received()) >= len(want) })
	if got := received(); !slices.Equal(got, want) {
		t.Fatalf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestALateEventRevisesItsWindowUnlessFinal(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	n := startCluster(t, spec{name: "roof", config: airStream + totalsStream})[0]
	const sql = tenSeconds + " GROUP BY ALL HAVING total < 100"
	watch := func(flags ...string) *process {
		return n.command("watch", append(flags, "--from", "start", sql)...).start()
	}
	revising, final, csv := watch("--format", "jsonl"), watch("--format", "jsonl", "--final"), watch("--format", "csv")
	revisingTopic, finalTopic := n.alertTo(broker, "revising", sql), n.alertTo(broker, "final", sql, "--final")
	n.run("watch create", "totals", sql, "--into", "totals").ok()
	const (
		first     = `{"second":0,"total":1.0}`
		revised   = `{"second":0,"total":3.0,"_revision":1,"_partial":[]}`
		retracted = `{"window_start":"2020-01-01 00:00:00","window_end":"2020-01-01 00:00:10","_revision":2,"_retracted":true}`
		second    = `{"second":10,"total":8.0}`
	)
	awaitRevising := func(stored string, want ...string) {
		t.Helper()
		awaitResults(t, revising.lines, want...)
		awaitResults(t, revisingTopic, want...)
		csv.awaitOutput(1 + len(slices.DeleteFunc(want, func(r string) bool { return r == retracted })))
		n.awaitAnswer("FROM totals", stored)
	}
	n.feed(reading(1, "a", 1), reading(11, "a", 8))
	awaitRevising("0,1.0", first)
	awaitResults(t, final.lines, first)
	n.feed(reading(2, "a", 2))
	awaitRevising("0,3.0", first, revised)
	csv.awaitLog("is revised, so its new rows replace the earlier ones")
	n.feed(reading(3, "a", 100))
	awaitRevising("", first, revised, retracted)
	csv.awaitLog("the window that ends at 2020-01-01 00:00:10 has no rows after all")
	n.feed(reading(21, "a", 0))
	awaitRevising("10,8.0", first, revised, retracted, second)

	awaitResults(t, final.lines, first, second)
	awaitResults(t, finalTopic, first, second)
	final.awaitLog("late events are left out of the results")
	n.awaitListed("final", "has left out two events", func(w watchListed) bool { return w.Late == 2 && w.Revisions == 0 })
	n.awaitListed("revising", "has revised twice", func(w watchListed) bool { return w.Late == 2 && w.Revisions == 2 })
}

func TestASiteThatIsDownSilencesNoOtherAndIsHeardOnItsReturn(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	broker := mqtttest.Start(t, mqtttest.Options{})
	nodes := startCluster(t, spec{name: "home", config: totalsStream}, spec{name: "north", config: airStream}, spec{name: "south", config: airStream})
	home, north, south := nodes[0], nodes[1], nodes[2]
	alerts := home.alertTo(broker, "smog", "SELECT station FROM air [NOW] WHERE pm25 >= 100")
	topic, final := home.alertTo(broker, "revising", tenSeconds+" GROUP BY ALL"), home.alertTo(broker, "final", tenSeconds+" GROUP BY ALL", "--final")
	home.run("watch create", "totals", tenSeconds+" GROUP BY ALL", "--into", "totals").ok()
	watch := home.command("watch", "--from", "start", "--format", "jsonl", tenSeconds+" GROUP BY ALL").start()
	const (
		whole   = `{"second":0,"total":3.0}`
		partial = `{"second":10,"total":100.0,"_revision":0,"_partial":["south"]}`
		revised = `{"second":10,"total":300.0,"_revision":1,"_partial":[]}`
	)
	north.feed(reading(1, "n", 1), reading(11, "n", 0))
	south.feed(reading(2, "s", 2), reading(12, "s", 0))
	awaitResults(t, watch.lines, whole)
	awaitResults(t, topic, whole)

	south.kill()
	north.feed(reading(13, "n", 100), reading(21, "n", 0))
	awaitResults(t, alerts, `{"station":"n"}`)
	awaitResults(t, watch.lines, whole, partial)
	awaitResults(t, topic, whole, partial)
	home.awaitAnswer("FROM totals", "0,3.0 10,100.0")
	home.awaitListed("smog", "runs without south", func(w watchListed) bool {
		return w.State == "running" && slices.Equal(w.Unreachable, []string{"south"})
	})
	home.awaitListed("final", "waits for south", func(w watchListed) bool {
		return w.State == "waiting" && slices.Equal(w.Unreachable, []string{"south"})
	})
	awaitResults(t, final, whole)

	// The home is held still, so that it finds the site back with its backlog stored.
	home.daemon.signal(syscall.SIGSTOP)
	south.start()
	south.feed(reading(14, "s", 200), reading(22, "s", 0))
	home.daemon.signal(syscall.SIGCONT)
	awaitResults(t, alerts, `{"station":"n"}`, `{"station":"s"}`)
	awaitResults(t, watch.lines, whole, partial, revised)
	awaitResults(t, topic, whole, partial, revised)
	awaitResults(t, final, whole, `{"second":10,"total":300.0}`)
	home.awaitAnswer("FROM totals", "0,3.0 10,300.0")
}

func TestASiteWhoseBrokerIsDownSilencesNoOther(t *testing.T) {
	t.Parallel()
	northern, southern := mqtttest.Start(t, mqtttest.Options{}), mqtttest.Start(t, mqtttest.Options{})
	nodes := startCluster(t, spec{name: "north", config: airStream + "topic = 'air'\n" + northern.Settings()},
		spec{name: "south", config: airStream + "topic = 'air'\n" + southern.Settings()})
	north := nodes[0]
	alerts := north.alertTo(northern, "smog", "SELECT station FROM air [NOW] WHERE pm25 >= 100")
	for _, n := range nodes {
		eventually(t, n.name+" is subscribed", func() bool { return n.status().StreamProblems == nil })
	}
	southern.Stop()
	north.awaitListed("smog", "runs without south", func(w watchListed) bool {
		return w.State == "running" && slices.Equal(w.Unreachable, []string{"south"})
	})
	northern.Publish("air", reading(30, "n", 100))
	awaitResults(t, alerts, `{"station":"n"}`)
	southern.Restart()
	southern.Publish("air", reading(1, "s", 100))
	awaitResults(t, alerts, `{"station":"n"}`, `{"station":"s"}`)
}
