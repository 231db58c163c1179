package main

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// admitUser returns the folder of a user that this node has invited.
func (n *node) admitUser(s spec) *node {
	n.t.Helper()
	u := newNode(n.t, s)
	u.run("join", n.invite(s, "--user")).ok()
	return u
}

func (n *node) wantPrivateState() {
	n.t.Helper()
	must(n.t, filepath.Walk(filepath.Join(n.dir, "state"), func(path string, info fs.FileInfo, err error) error {
		if name := filepath.Base(path); err == nil && (info.Mode().Perm()&0o077 != 0 || strings.HasPrefix(name, ".tmp") || strings.HasPrefix(name, "result")) {
			n.t.Errorf("%s is there, with mode %v", path, info.Mode())
		}
		return err
	}))
}

// sees returns each node's name and state, as `peers` has them.
func (n *node) sees() string {
	n.t.Helper()
	var seen []string
	for _, p := range rows[struct{ Name, State string }](n.run("peers", "--format", "json")) {
		seen = append(seen, p.Name+" "+p.State)
	}
	return strings.Join(seen, ", ")
}

func TestAUserOutlivesTheNodeThatInvitedIt(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	hub := startCluster(t, spec{name: "hub"})[0]
	ana := hub.admitUser(spec{name: "ana", level: 2})
	lab := newNode(t, spec{name: "lab"})
	lab.run("join", hub.invite(spec{name: "lab"})).ok()
	lab.start()
	hub.awaitPeer("lab", true)
	if got := ana.sees(); got != "hub alive, lab alive" || lab.sees() != got {
		t.Errorf("ana sees %s, and lab sees %s", got, lab.sees())
	}
	hubAt, labAt := hub.status().Listen, lab.status().Listen
	hub.stop()
	if got := ana.run("status", "--format", "csv").ok(); !strings.Contains(got, "\n"+`ana,2,"","",1,1,`) {
		t.Errorf("the status is\n%s", got)
	}
	ana.awaitMembers(`ana,user,active,2,"",false`, `hub,node,active,0,"",true`, `lab,node,active,0,"",false`)
	ana.run("tables", "--node", "hub").fails(4, "node hub is down", "leave out --node")
	ana.run("tables", "--node", "hob").fails(2, `no node "hob"`, "edged peers")
	ana.run("tables", "--node", "ana").fails(2, `no node "ana"`)
	ana.run("tables", "--node", "").fails(2, "--node is empty")
	lab.run("tables", "--node", "hub").fails(2, "lab is a node", "Leave out --node")
	lab.run("task resume", "--node", "lab").fails(2, "no job to resume")

	lab.stop()
	ana.configure("peers = ['" + labAt + "']\n[tables.t]\npath = 't.csv'")
	ana.run("status").fails(4, "ana can reach no node", "hub at "+hubAt, "lab at "+labAt, "the configured peers "+labAt, "line 4: a user runs no daemon")
	ana.run("task list").ok()
	ana.run("audit").ok()
	ana.wantPrivateState()
}
