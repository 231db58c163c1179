//go:build cgo

package stream

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/source/mqtt"
	"github.com/edged/edged/internal/stream/sink"
	"github.com/edged/edged/privacy"
)

const outSection = "[streams.out]\nschema = { k = 'VARCHAR', total = 'BIGINT' }\n"

func (n *node) create(name, sql string, to sink.Destination) error {
	_, err := n.Create(n.t.Context(), Definition{Name: name, Request: Request{SQL: sql, FromStart: true}, Destination: to})
	return err
}

func (n *node) holds(want string) {
	n.t.Helper()
	var got string
	meshtest.Eventually(n.t, "the stream has "+want, func() bool {
		got = n.ask("FROM out")
		return len(got) >= len(want)
	})
	if got != want {
		n.t.Errorf("the stream has %s\nwant           %s", got, want)
	}
}

// comesTo waits until a one-off query has an answer.
func (n *node) comesTo(sql, want string) {
	n.t.Helper()
	var got string
	defer func() {
		if got != want {
			n.t.Errorf("%s\ngives %s\nwant  %s\n%+v", sql, got, want, n.List())
		}
	}()
	meshtest.Eventually(n.t, "the answer is as wanted", func() bool {
		got = n.ask(sql)
		return got == want
	})
}

// restart starts the service anew, and returns the checkpoints that it stopped with.
func (n *node) restart() []byte {
	n.stop()
	saved, err := os.ReadFile(n.Folder.Path(statesFile))
	if !errors.Is(err, fs.ErrNotExist) {
		must(n.t, err)
	}
	n.start()
	return saved
}

// crash starts it anew as if it had died with some checkpoints on its disk, or with none.
func (n *node) crash(saved []byte) {
	n.stop()
	must(n.t, os.RemoveAll(n.Folder.Path(statesFile)))
	if saved != nil {
		must(n.t, os.WriteFile(n.Folder.Path(statesFile), saved, 0o600))
	}
	n.start()
}

func TestARestartLosesNoRowAndRepeatsNone(t *testing.T) {
	t.Parallel()
	for sql, stages := range map[string][3]string{
		"SELECT k, sum(v) AS total FROM s [RANGE 20 SECONDS SLIDE 10 SECONDS] GROUP BY k": {"a,1|b,2", "|a,5|b,2", "|a,12"},
		"SELECT k, sum(v) AS total FROM s GROUP BY k":                                     {"a,1|b,2", "|a,5", "|a,13"},
		"SELECT DSTREAM k, v AS total FROM s [ROWS 1]":                                    {"a,1", "|b,2", "|a,4"},
		"SELECT k, sum(v) AS total FROM s [SESSION 9 SECONDS BY k] GROUP BY k":            {"a,1|b,2", "|a,4", "|a,8"},
	} {
		t.Run(sql, func(t *testing.T) {
			c := sources(t, 2, "idle = '1h'")
			home, north := c[0], c[1]
			home.configure(outSection)
			c.settle()
			must(t, home.create("q", sql, sink.Destination{Stream: "out"}))
			north.publish("s", event(1, "a", 1), event(2, "b", 2), event(11, "a", 4))
			home.holds(stages[0])
			later := home.restart()
			north.publish("s", event(21, "a", 8))
			home.holds(stages[0] + stages[1])
			for _, checkpoint := range [][]byte{nil, later} {
				home.crash(checkpoint)
				meshtest.Eventually(t, "it has caught up", func() bool { return home.List()[0].Events == 4 })
			}
			north.publish("s", event(31, "a", 16))
			home.holds(stages[0] + stages[1] + stages[2])
		})
	}
}

func TestAStandingQueryIsCheckedListedAndDropped(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	const sql = "SELECT k, sum(v) AS total FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k"
	out := sink.Destination{Stream: "out"}
	wantFault(t, n.create("q", sql, out), fault.Invalid, "has no stream out", `schema = { "k" = "VARCHAR", "total" = "HUGEINT" }`)
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
	wantFault(t, n.create("../q", sql, out), fault.Invalid, "cannot name")
	wantFault(t, n.create("q", sql, sink.Destination{}), fault.Invalid, "--into STREAM")
	wantFault(t, n.create("q", "SELECT v FROM s", out), fault.Invalid, `the results' "v"`)
	wantFault(t, n.create("q", "SELECT k FROM s", sink.Destination{Stream: "s"}), fault.Invalid, `no column "ts"`)
	wantFault(t, n.create("q", "FROM out", out), fault.Invalid, "its own results")
	must(t, n.create("q", sql, out))
	wantFault(t, n.create("q", sql, out), fault.Invalid, "already")

	n.publish("s", event(1, "a", 1), event(11, "a", 1))
	n.holds("a,1")
	n.publish("s", event(2, "a", 1))
	for i := range 40 {
		n.publish("s", event(21+i/10, "a", 0))
	}
	meshtest.Eventually(t, "the list shows the late event", func() bool {
		s := n.List()[0]
		return s.Late == 1 && s.Results == 3 && s.Revisions == 1 && s.Rate > 0 && s.State == "running"
	})

	n.comesTo("FROM out ORDER BY total", "a,1|a,2")
	n.stop()
	n.write("state/watches/q", "edged watch 2\ntorn")
	n.start()
	meshtest.Eventually(t, "the list shows the damage", func() bool { return strings.Contains(n.List()[0].Problem, "is damaged") })
	_, err := n.Drop("q")
	must(t, err)
	n.restart()
	if len(n.List()) > 0 {
		t.Errorf("after the drop there is %+v", n.List())
	}
	_, err = n.Drop("q")
	wantFault(t, err, fault.Invalid, "no standing query")
}

func TestASinksLabelMustCoverTheResults(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "home", Level: 2, Tags: []string{"care"}}, privacy.Member{Name: "clinic", Level: 2})
	home, clinic := c[0], c[1]
	clinic.configure(section("s", "lateness = '0s'", "level = 0", "columns.k.level = 2", "columns.k.allow = ['tag:care']"))
	c.settle()
	const sql = "SELECT k, v AS total FROM s [NOW]"
	topic := sink.Destination{Broker: mqtt.Broker{URL: "tcp://127.0.0.1:1"}, Topic: "t"}
	for i, label := range []string{"level = 0", "level = 2", "level = 1\nallow = ['tag:care']", "allow = ['tag:care', 'kiosk']"} {
		home.configure(outSection + label)
		wantFault(t, home.create(fmt.Sprint("q", i), sql, sink.Destination{Stream: "out"}), fault.Refused, "labelled level 2", "[streams.out]")
	}
	wantFault(t, home.create("topic", sql, topic), fault.Refused, "topic t at tcp://127.0.0.1:1 is only public", "--level")
	topic.Level, topic.Allow = 2, privacy.List{"tag:care"}
	must(t, home.create("topic", sql, topic))
	_, err := home.Drop("topic")
	must(t, err)

	home.configure(outSection + "allow = ['tag:care']")
	must(t, home.create("q", sql, sink.Destination{Stream: "out"}))
	clinic.publish("s", event(1, "secret", 1), event(2, "later", 2))
	home.holds("secret,1|later,2")
	home.configure(outSection + "level = 0")
	clinic.publish("s", event(3, "end", 3))
	meshtest.Eventually(t, "the query is refused", func() bool { return strings.HasPrefix(home.List()[0].Problem, "refused") })
	home.holds("secret,1|later,2")
}

func TestAReplacedQueryGoesOnWhereTheOldOneStopped(t *testing.T) {
	t.Parallel()
	const window = " FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS] GROUP BY k"
	for _, tc := range []struct{ old, first, next, then string }{
		{"SELECT k, sum(v) AS total" + window, "a,1", "SELECT k, max(v) AS total" + window, "|a,4"},
		{"SELECT k, v AS total FROM s", "a,1|a,4", "SELECT k, -v AS total FROM s", "|a,-2|a,-8"},
		// With the same text it keeps its state.
		{"SELECT k, sum(v) AS total FROM s GROUP BY k", "a,1", "SELECT k, sum(v) AS total FROM s GROUP BY k", "|a,5|a,7"},
	} {
		t.Run(tc.next, func(t *testing.T) {
			n := sources(t, 1)[0]
			n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
			replace := func(sql string) error {
				_, err := n.Create(t.Context(), Definition{Name: "q", Request: Request{SQL: sql}, Destination: sink.Destination{Stream: "out"}, Replace: true})
				return err
			}
			must(t, replace(tc.old))
			n.publish("s", event(1, "a", 1), event(11, "a", 4))
			n.holds(tc.first)
			wantFault(t, replace("SELECT nothing FROM s"), fault.Invalid, "nothing")
			must(t, replace(tc.next))
			n.restart()
			n.publish("s", event(12, "a", 2), event(21, "a", 8))
			n.holds(tc.first + tc.then)
			if list := n.List(); len(list) != 1 || list[0].SQL != tc.next {
				t.Errorf("the list has %+v", list)
			}
		})
	}
}

func TestAReplacementWithOtherWindowsLeavesNoGapAndRepeatsNoHistory(t *testing.T) {
	n := sources(t, 1)[0]
	n.configure(section("s", "lateness = '0s'", "idle = '1h'") + outSection)
	replace := func(seconds int, fromStart bool) error {
		sql := fmt.Sprintf("SELECT strftime(window_start, '%%S') AS k, sum(v) AS total FROM s [RANGE %[1]d SECONDS SLIDE %[1]d SECONDS] GROUP BY ALL", seconds)
		_, err := n.Create(t.Context(), Definition{Name: "q", Request: Request{SQL: sql, FromStart: fromStart}, Destination: sink.Destination{Stream: "out"}, Replace: true})
		return err
	}
	must(t, replace(20, true))
	n.publish("s", event(1, "a", 1), event(11, "a", 2), event(21, "a", 4), event(26, "a", 8), event(31, "a", 16))
	n.holds("00,3")
	must(t, replace(20, true))
	wantFault(t, replace(5, true), fault.Invalid, "twice")
	must(t, replace(5, false))
	n.holds("00,3|20,4|25,8")
	// Only a window of the new query's can be revised.
	n.publish("s", event(2, "a", 32), event(22, "a", 64), event(36, "a", 0))
	n.comesTo("FROM out ORDER BY k", "00,3|20,68|25,8|30,16")
}

func TestAQueryNeverReadsAColumnAsItsFormerType(t *testing.T) {
	c := sources(t, 2)
	home, source := c[0], c[1]
	declare := func(typ string) {
		source.configure("[streams.w]\nschema = { v = '" + typ + "' }\n")
	}
	home.configure("[streams.out]\nschema = { v = 'DOUBLE' }\n[streams.sums]\nschema = { v = 'DOUBLE' }\n[streams.pairs]\nschema = { v = 'DOUBLE' }\n")
	declare("INTEGER")
	c.settle()
	must(t, home.create("high", "SELECT v FROM w WHERE v > 150", sink.Destination{Stream: "out"}))
	must(t, home.create("sum", "SELECT sum(v) AS v FROM w", sink.Destination{Stream: "sums"}))
	must(t, home.create("window", "SELECT sum(v) AS v FROM w [ROWS 2]", sink.Destination{Stream: "pairs"}))
	w := home.watch(t, "FROM w")
	source.publish("w", `{"v": 151}`)
	home.comesTo("FROM out", "151.0")
	home.comesTo("FROM pairs", "151.0")
	w.gives("151")

	declare("DOUBLE")
	source.publish("w", `{"v": 180.5}`, `{"v": 181}`)
	const changed = "column v of stream w has changed from INTEGER to DOUBLE"
	w.fails(fault.Failed, changed)
	home.comesTo("FROM out", "151.0|180.5|181.0")
	home.comesTo("SELECT max(v) FROM pairs", "361.5")
	// No log is sure to hold all that a running sum does, so only its owner can have it begin again.
	meshtest.Eventually(t, "the sum has stopped", func() bool {
		sum := home.List()[1]
		return sum.State == "failed" && strings.Contains(sum.Problem, changed) && strings.Contains(sum.Problem, "--replace")
	})
}

func TestAStandingQueryFollowsTheTypesOfAJoinedFile(t *testing.T) {
	c := sources(t, 1)
	n := c[0]
	declare := func(most string) {
		n.write("limits.csv", "k,most\na,"+most+"\n")
		n.configure(section("s") + outSection + "[tables.limits]\npath = 'limits.csv'")
		c.settle()
	}
	declare("5")
	must(t, n.create("q", "SELECT k, v AS total FROM s [NOW] JOIN limits USING (k) WHERE v > most", sink.Destination{Stream: "out"}))
	n.publish("s", event(1, "a", 5), event(2, "a", 6))
	n.holds("a,6")
	declare("4.5")
	meshtest.Eventually(t, "an event meets the new limit", func() bool {
		n.publish("s", event(3, "a", 5))
		return strings.HasPrefix(n.ask("FROM out"), "a,6|a,5")
	})
}

func TestAQueryThatCannotKeepUpShowsItsLag(t *testing.T) {
	n := sources(t, 1, "idle = '1h'")[0]
	gate := make(chan struct{})
	w := n.watch(t, "SELECT v FROM s")
	w.locked(func() { w.gate = gate })
	n.publish("s", event(1, "a", 1))
	w.counts("the lag grows", func(s Status) bool { return s.Lag > 300*time.Millisecond })
	close(gate)
	w.counts("it has caught up", func(s Status) bool { return s.Lag == 0 && s.Results == 1 })
}
