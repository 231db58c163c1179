//go:build cgo

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
)

const doorStream = "[streams.door]\nschema = { n = 'BIGINT', who = 'VARCHAR' }\n"

func (n *node) publish(stream, input string) result {
	n.t.Helper()
	p := n.command("publish", stream)
	p.cmd.Stdin = strings.NewReader(input)
	return p.start().wait()
}

// answer returns a query's rows as CSV, with a space for each line break.
func (n *node) answer(sql string) string {
	n.t.Helper()
	_, rows, _ := strings.Cut(n.run("query", "--format", "csv", sql).ok(), "\n")
	return strings.Join(strings.Fields(rows), " ")
}

func (n *node) wantAnswer(sql, want string) {
	n.t.Helper()
	if got := n.answer(sql); got != want {
		n.t.Errorf("%s gives %q, want %q", sql, got, want)
	}
}

func (n *node) awaitAnswer(sql, want string) {
	n.t.Helper()
	eventually(n.t, sql+" gives "+want, func() bool { return n.answer(sql) == want })
}

func TestPublishSaysWhatItStored(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "hall", config: doorStream})[0]
	if r := n.publish("DOOR", "{\"n\": 1, \"who\": \"ann\"}\n{\"n\": 2}\n"); r.ok() != "" || r.stderr != "" {
		t.Errorf("it printed %q and %q", r.stdout, r.stderr)
	}
	n.publish("door", "").ok()
	n.publish("door", "{\"n\": 3}\n\n{\"n\": \"four\"}\n{\"n\": 5}").fails(2, `line 3: field n is "four", which is not a number`, "stored 2 events, and skipped line 3")
	n.publish("door", strings.Repeat("\x1b[2J\n", 7)).fails(2, `line 5: it is not valid JSON: \x1b[2J`, "stored 0 events, and skipped 7 bad lines")
	n.publish("window", "{}").fails(2, `no stream "window"`, "door")
	n.run("publish").fails(2, "needs STREAM")
	status := n.run("status")
	status.ok()
	status.says("warning: stream door has rejected 8 events", "because it is not valid JSON")

	// Exit 0 means that they are durable.
	n.kill()
	n.publish("door", "{}").fails(4, "no daemon is running")
	n.start()
	n.wantAnswer("FROM door", "1,ann 2, 3, 5,")
}

func TestPublishThatIsCutShortSaysHowFarItGot(t *testing.T) {
	t.Parallel()
	n := startCluster(t, spec{name: "hall", config: doorStream})[0]
	begin := func(number int) *process {
		p := n.command("publish", "door")
		input, err := p.cmd.StdinPipe()
		must(t, err)
		p.start()
		_, err = fmt.Fprintf(input, "{\"n\": %d}\n{\"n\": 9", number)
		must(t, err)
		n.awaitAnswer("SELECT max(n) FROM door", fmt.Sprint(number))
		return p
	}
	begin(1).signal(syscall.SIGINT).wait().fails(1, "interrupted; stored at least ")
	p := begin(2)
	if problems := n.status().StreamProblems; len(problems) > 0 {
		t.Errorf("the line that was cut off is taken for a bad one: %v", problems)
	}
	n.restart()
	p.wait().fails(4, "stopping; stored 1 event, up to line 1")
	p = begin(3)
	n.kill()
	p.wait().fails(1, "lost the daemon", "; stored at least ")
	n.start()
	n.wantAnswer("SELECT n FROM door", "1 2 3")
}

func TestAStreamsShardsAreReadLikeATable(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const labelled = doorStream + "level = 0\ncolumns.who.level = 2\n"
	nodes := startCluster(t, spec{name: "lobby"}, spec{name: "north", level: 2, config: labelled}, spec{name: "south", level: 2, config: labelled})
	lobby, north, south := nodes[0], nodes[1], nodes[2]
	north.publish("door", "{\"n\": 1, \"who\": \"ann\"}\n{\"n\": 2, \"who\": \"bob\"}").ok()
	south.publish("door", `{"n": 4, "who": "ann"}`).ok()
	north.wantAnswer("SELECT who, sum(n) FROM door GROUP BY ALL ORDER BY ALL", "ann,5 bob,2")
	lobby.wantAnswer("SELECT _node, sum(n) FROM door GROUP BY ALL ORDER BY ALL", "north,3 south,4")
	for _, sql := range []string{"FROM door", "SELECT count(*) FROM door WHERE who = 'ann'"} {
		lobby.run("query", sql).fails(3, "who")
	}
	lobby.publish("door", "{}").fails(2, "this node has no stream", "[streams.NAME]", "Or use a node that has door: north, south.")
	north.publish("gate", "{}").fails(2, "Name one that it has: door.\n")

	// A node that stops with events to write is still known to have its shard.
	p := south.command("publish", "door")
	input, err := p.cmd.StdinPipe()
	must(t, err)
	p.start()
	_, err = io.WriteString(input, "{}\nbad\n")
	must(t, err)
	eventually(t, "south has read both lines", func() bool { return len(south.status().StreamProblems) > 0 })
	south.stop()
	lobby.awaitPeer("south", false)
	if got := fmt.Sprint(rows[struct{ Name, Kind, Node string }](lobby.run("tables", "--format", "json"))); got != "[{door stream north} {door stream south}]" {
		t.Errorf("the tables are %s", got)
	}
	lobby.run("query", "SELECT count(*) FROM door").fails(4, "south")
	south.start()
	lobby.awaitPeer("south", true)
	lobby.wantAnswer("SELECT count(*) FROM door", "4")
}

// BenchmarkPublish times the command on a file, from its start until every event is durable.
func BenchmarkPublish(b *testing.B) {
	const events = 2_000_000
	n := startCluster(b, spec{name: "roof", config: "[streams.air]\ntime = 'ts'\nschema = { ts = 'TIMESTAMP', station = 'VARCHAR', pm25 = 'DOUBLE' }"})[0]
	var text []byte
	for i, first := 0, time.Now().Add(-time.Hour); i < events; i++ {
		at := first.Add(time.Duration(i) * time.Millisecond).UTC().Format(time.RFC3339Nano)
		text = fmt.Appendf(text, "{\"ts\":%q,\"station\":\"station-%d\",\"pm25\":%.1f}\n", at, i%100, float64(i*7919%3000)/10)
	}
	n.write("air.jsonl", string(text))
	for b.Loop() {
		input, err := os.Open(filepath.Join(n.dir, "air.jsonl"))
		must(b, err)
		p := n.command("publish", "air")
		p.cmd.Stdin = input
		p.start().wait().ok()
		input.Close()
	}
	b.ReportMetric(float64(b.N)*events/b.Elapsed().Seconds(), "events/s")
}
