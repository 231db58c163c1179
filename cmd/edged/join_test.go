package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func TestInit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	edged(t, "init", "--dir", dir, "--name", "a b").fails(2, "not a valid name")
	edged(t, "init", "--dir", dir, "--name", "a", "--level", "10").fails(2, "no level 10")
	edged(t, "init", "--dir", dir, "--name", "a", "--tag", "x,y").fails(2, "not a valid tag")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused init made the folder")
	}
	r := edged(t, "init", "--dir", dir, "--name", "a")
	r.says("level 0", "edged run")
	if r.ok() != "" {
		t.Errorf("printed %q as a result", r.stdout)
	}
	edged(t, "init", "--dir", dir, "--name", "b").fails(2, "already holds a member")
}

func TestInvite(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, spec{name: "a"}, spec{name: "b"})
	a, b := nodes[0], nodes[1]
	if out := a.run("invite", "--name", "c", "--ttl", "7d").ok(); !regexp.MustCompile(`^\S+\n$`).MatchString(out) {
		t.Errorf("the token is not alone: %q", out)
	}
	a.run("invite", "--name", "B").fails(2, "already has a member named b")
	a.run("invite", "--name", "tag:x").fails(2, "not a valid name")
	a.run("invite", "--name", "c", "--level", "-1").fails(2, "no level -1")
	a.run("invite", "--name", "c", "--ttl", "366d").fails(2, "cannot live for")
	b.run("invite", "--name", "c").fails(2, "does not hold the cluster key")
}

func TestJoin(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	a := startCluster(t, spec{name: "a"})[0]
	b, c := newNode(t, spec{name: "b"}), newNode(t, spec{name: "c"})
	token := a.invite(spec{name: "b", level: 3})

	b.run("join", token[:len(token)-1]).fails(2, "mistyped")
	b.run("join", a.invite(spec{name: "b"}, "--ttl", "1ns")).fails(2, "expired")
	a.run("join", token).fails(2, "already holds a member")
	a.stop()
	b.run("join", token).fails(4, "unreachable")

	// The token outlives those failures and the inviter's restart.
	a.start()
	r := b.run("join", token)
	r.ok()
	r.says("Joined as b at level 3")
	c.run("join", token).fails(2, "already used")
}
