package main

import (
	"regexp"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func TestPeersAndStatus(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t,
		spec{name: "hub", level: 2, tags: []string{"clinic", "north"}}, spec{name: "lab", level: 1}, spec{name: "van"})
	hub, lab, van := nodes[0], nodes[1], nodes[2]
	van.kill()
	lab.awaitPeer("van", false)

	for format, want := range map[string]string{
		"jsonl": `^{"name":"hub","state":"alive","level":2,"tags":\["clinic","north"\],"rtt_ms":[\d.]+,"relay":null}
{"name":"lab","state":"alive","level":1,"tags":\[\],"rtt_ms":0.00,"relay":null}
{"name":"van","state":"down","level":0,"tags":\[\],"rtt_ms":null,"relay":null}
$`,
		"csv":   "^name,state,level,tags,rtt_ms,relay\nhub,alive,2,\"clinic,north\",[\\d.]+,\nlab,alive,1,\"\",0.00,\nvan,down,0,\"\",,\n$",
		"table": `(?m)^hub +alive +2 +clinic,north +[\d.]+\b`,
	} {
		if got := lab.run("peers", "--format", format).ok(); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: got\n%s\nwant\n%s", format, got, want)
		}
	}

	type status struct {
		Name  string
		Level int
		Alive int `json:"nodes_alive"`
		Down  int `json:"nodes_down"`
	}
	if got := rows[status](lab.run("status", "--format", "json")); len(got) != 1 || got[0] != (status{"lab", 1, 2, 1}) {
		t.Errorf("got %+v", got)
	}

	// A killed daemon leaves its socket behind.
	van.run("status").fails(4, "no daemon is running")
	van.start()
	hub.awaitPeer("van", true)
	lab.awaitPeer("van", true)
}
