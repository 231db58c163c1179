package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/dev/testenv"
)

const membersHeader = "name,kind,state,level,tags,holds_key\n"

// awaitMembers waits until the node lists exactly these rows of CSV.
func (n *node) awaitMembers(rows ...string) {
	n.t.Helper()
	want := membersHeader + strings.Join(rows, "\n") + "\n"
	eventually(n.t, n.name+" lists\n"+want, func() bool { return n.run("member list", "--format", "csv").ok() == want })
}

// member returns what the node believes of a name.
func (n *node) member(name string) api.Member {
	n.t.Helper()
	members, err := n.client().Members(n.t.Context())
	must(n.t, err)
	if i := slices.IndexFunc(members, func(m api.Member) bool { return m.Name == name }); i >= 0 {
		return members[i]
	}
	return api.Member{}
}

// awaitOusted waits until the daemon's log, and then its status, give the text.
func (n *node) awaitOusted(text string) {
	n.t.Helper()
	n.daemon.awaitLog(text)
	eventually(n.t, n.name+" has started", func() bool { return n.run("status").code != 4 })
	n.run("status").fails(3, text, "empty folder")
}

// backUp copies a stopped node's state, and returns the function that puts it back.
func (n *node) backUp() (restore func()) {
	n.t.Helper()
	state, backup := filepath.Join(n.dir, "state"), filepath.Join(n.t.TempDir(), "state")
	must(n.t, os.CopyFS(backup, os.DirFS(state)))
	return func() {
		must(n.t, os.RemoveAll(state))
		must(n.t, os.CopyFS(state, os.DirFS(backup)))
	}
}

func TestSettingAMember(t *testing.T) {
	t.Parallel()
	c := startCluster(t, spec{name: "hub"}, spec{name: "lab", level: 2, tags: []string{"clinic"}})
	hub, lab := c[0], c[1]
	for _, step := range []struct {
		flags []string
		level int
		tags  string
	}{
		{[]string{"--level", "3"}, 3, "clinic"},
		{[]string{"--tag", "north", "--tag", "east"}, 3, "east,north"},
		{[]string{"--level", "0"}, 0, "east,north"},
		{[]string{"--no-tags"}, 0, ""},
	} {
		hub.run("member set", append(step.flags, "lab")...).ok()
		eventually(t, "lab adopts "+strings.Join(step.flags, " "), func() bool {
			s := lab.status()
			return int(s.Level) == step.level && strings.Join(s.Tags, ",") == step.tags
		})
	}
	hub.run("member set", "hub", "--level", "4").ok()
	lab.awaitMembers(`hub,node,active,4,"",true`, `lab,node,active,0,"",false`)
	const want = `{"name":"hub","kind":"node","state":"active","level":4,"tags":[],"holds_key":true}`
	if got := lab.run("member list", "--format", "jsonl").ok(); !strings.HasPrefix(got, want+"\n") {
		t.Errorf("got %s", got)
	}

	hub.run("member set", "LAB", "--level", "1").fails(2, `no member named "LAB"`, "Did you mean lab?")
	hub.run("member set", "lab").fails(2, "nothing to change")
	hub.run("member set", "lab", "--level", "10").fails(2, "no level 10")
	hub.run("member set", "lab", "--tag", "a:b").fails(2, "not a valid tag")
	hub.run("member set", "lab", "--tag", "a", "--no-tags").fails(2, "contradict")
	hub.run("member revoke", "nobody").fails(2, "no member named", "edged member list")
	hub.run("member revoke", "hub").fails(2, "cannot revoke itself", "edged key import")
	lab.run("member set", "lab", "--level", "9").fails(2, "does not hold the cluster key", "on hub")
	lab.run("member revoke", "hub").fails(2, "does not hold the cluster key")
}

func TestChangesOutlastAbsenceAndOldState(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := startCluster(t, spec{name: "hub"}, spec{name: "away", level: 2}, spec{name: "stays"}, spec{name: "van"})
	hub, away, stays, van := c[0], c[1], c[2], c[3]
	away.stop()
	van.stop()
	restoreAway, restoreVan := away.backUp(), van.backUp()
	hub.awaitPeer("away", false)
	hub.run("member set", "away", "--level", "1").says("has not yet reached away")
	hub.run("member revoke", "van").ok()
	eventually(t, "stays has heard", func() bool { return stays.member("van").Revoked })
	hub.kill()
	stays.restart()

	for range 2 {
		away.start()
		van.launch()
		van.awaitOusted("van was revoked")
		for _, n := range []*node{away, stays} {
			n.awaitMembers(`away,node,active,1,"",false`, `hub,node,active,0,"",true`, `stays,node,active,0,"",false`, `van,node,revoked,,"",`)
		}
		away.stop()
		van.stop()
		restoreAway()
		restoreVan()
	}

	// Each keeps what it has learned, with nobody left to tell it again.
	away.start()
	van.launch()
	van.awaitOusted("van was revoked")
	eventually(t, "away has heard", func() bool { return away.member("van").Revoked })
	stays.stop()
	van.stop()
	away.restart()
	if level := away.status().Level; level != 1 || !away.member("van").Revoked {
		t.Errorf("alone, away has level %d and sees %+v", level, away.member("van"))
	}
	away.stop()
	van.launch()
	van.awaitOusted("van was revoked")
}

func TestAUser(t *testing.T) {
	t.Parallel()
	c := startCluster(t, spec{name: "hub"}, spec{name: "lab"})
	hub, lab := c[0], c[1]
	terms := spec{name: "ana", level: 2}
	ana := newNode(t, terms)
	ana.run("join", hub.invite(terms, "--user")).says("Joined as ana at level 2", "runs no daemon")
	lab.awaitMembers(`ana,user,active,2,"",false`, `hub,node,active,0,"",true`, `lab,node,active,0,"",false`)
	if peers := lab.run("peers").ok(); strings.Contains(peers, "ana") {
		t.Errorf("the peers are\n%s", peers)
	}
	ana.run("run").fails(2, "ana is a user")
	ana.run("invite", "--name", "tom").fails(2, "ana is a user", "one that holds the cluster key")
	ana.run("tls").fails(2, "only a node has listeners")
	ana.run("member revoke", "lab").fails(2, "ana is a user", "one that holds the cluster key")
	ana.run("member set", "lab", "--level", "1").fails(2, "ana is a user", "one that holds the cluster key")
	for _, r := range []result{ana.run("watch", "FROM s [NOW]"), ana.run("tables forget", "t", "--node", "lab"), ana.run("reload")} {
		r.fails(2, "ana is a user", "Run it on a node")
		if strings.Contains(r.stderr, "cluster key") {
			t.Errorf("a command that needs no key says %q", r.stderr)
		}
	}
	ana.importKey(hub.run("key export").ok()).fails(2, "ana is a user")
	hub.run("invite", "--name", "ana", "--replace").fails(2, "Add --user")
	hub.run("member revoke", "ana").ok()
	lab.awaitMembers(`ana,user,revoked,,"",`, `hub,node,active,0,"",true`, `lab,node,active,0,"",false`)
}

func TestJobsEndWithTheirMembersRights(t *testing.T) {
	t.Parallel()
	held := func(n *node) bool { return strings.ContainsAny(n.read("ran"), "56789") }
	home := submitter()
	home.level = 1
	worker := func(name string) spec { return spec{name: name, level: 1, config: upperUntil} }
	for name, change := range map[string][]string{"lowered": {"member set", "--level", "0"}, "revoked": {"member revoke"}} {
		t.Run("a worker is "+name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, home, worker("doomed"), worker("other"))
			cli := c[0].task("run", upperJob...).start()
			eventually(t, "both are held up", func() bool { return held(c[1]) && held(c[2]) })
			c[0].run(change[0], append(change[1:], "doomed")...).ok()
			eventually(t, "the worker holds nothing", func() bool {
				left, err := os.ReadDir(filepath.Join(c[1].dir, "state/work"))
				return err == nil && len(left) == 0
			})
			c[2].write("go", "")
			done := cli.wait()
			done.ok()
			done.says(map[string]string{"lowered": "doomed now has level 0, below 1", "revoked": "doomed was revoked"}[name])
			c[0].wantOutputs()
		})
		t.Run("the initiator is "+name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, worker("hub"), home)
			cli := c[1].task("run", upperJob...).start()
			eventually(t, "the worker is held up", func() bool { return held(c[0]) })
			c[0].run(change[0], append(change[1:], "home")...).ok()
			ended := cli.wait()
			ended.says(map[string]string{"lowered": "home lost a level or a tag", "revoked": "home was revoked"}[name])
			if ended.code != 3 {
				t.Errorf("it exited %d", ended.code)
			}
			eventually(t, "the worker holds nothing", func() bool { return c[0].status().Jobs == 0 })
			c[1].doTask("resume").fails(map[string]int{"lowered": 2, "revoked": 3}[name])
		})
	}
}
