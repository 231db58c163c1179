package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func (n *node) importKey(text string) result {
	n.t.Helper()
	p := n.command("key import")
	p.cmd.Stdin = strings.NewReader(text)
	return p.start().wait()
}

func TestExportAndBadImports(t *testing.T) {
	t.Parallel()
	hub, other := newNode(t, spec{name: "hub"}), newNode(t, spec{name: "other"})
	hub.run("key export").fails(2, "holds no member")
	hub.run("init", "--name", "hub").ok()
	other.run("init", "--name", "other").ok()
	key := hub.run("key export").ok()

	named, redirected := filepath.Join(hub.dir, "named"), filepath.Join(hub.dir, "redirected")
	hub.run("key export", named).ok()
	hub.run("key export", named).fails(2, "already there")
	file, err := os.Create(redirected)
	must(t, err)
	defer file.Close()
	must(t, file.Chmod(0o644))
	p := hub.command("key export")
	p.cmd.Stdout = file
	p.start().wait().ok()
	for _, path := range []string{named, redirected} {
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || hub.read(filepath.Base(path)) != key {
			t.Errorf("%s is %v, %v", path, info, err)
		}
	}

	other.importKey(key).fails(2, "another cluster")
	hub.importKey(key[:40]).fails(2, "damaged or cut short")
	hub.importKey(strings.Repeat(key, 1000)).fails(2, "damaged")
	hub.run("key import").fails(2, "no key to import")
	hub.run("key import", "absent").fails(2, "cannot read absent")
	misplaced := hub.run("key import", strings.TrimSpace(key))
	misplaced.fails(2, "cannot be an argument")
	if strings.Contains(misplaced.stderr, key[10:30]) {
		t.Error("the error quotes the key")
	}
	hub.run("key import", named).ok()
}

func TestAnImportedKeyTakesOver(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := startCluster(t, spec{name: "hub"}, spec{name: "heir"}, spec{name: "van"})
	hub, heir, van := c[0], c[1], c[2]
	heir.run("key export").fails(2, "does not hold the cluster key")
	key := hub.run("key export").ok()
	hub.run("member revoke", "van").ok()
	van.awaitOusted("van was revoked")
	eventually(t, "heir has heard", func() bool { return heir.member("van").Revoked })
	hub.kill()

	heir.importKey(key).ok()
	heir.run("invite", "--name", "hub").fails(2, "already has a member named hub")
	heir.run("invite", "--name", "van", "--replace").fails(2, "retired")
	late := newNode(t, spec{name: "late"})
	late.run("join", heir.invite(spec{name: "late"})).ok()
	late.start()
	heir.run("member set", "late", "--level", "2").ok()
	heir.run("member revoke", "hub").says("hub holds the cluster key")
	late.awaitMembers(`heir,node,active,0,"",true`, `hub,node,revoked,,"",`, `late,node,active,2,"",false`, `van,node,revoked,,"",`)
	hub.launch()
	hub.awaitOusted("hub was revoked")
	hub.run("member revoke", "heir").fails(3, "hub was revoked")
}

func TestTwoKeyHoldersConverge(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := startCluster(t, spec{name: "a"}, spec{name: "b"})
	a, b := c[0], c[1]
	for _, s := range []spec{{name: "x", level: 2}, {name: "y", level: 2}} {
		newNode(t, s).run("join", a.invite(s)).ok()
	}
	eventually(t, "b knows both", func() bool { return b.member("y").Level == 2 })
	b.stop()
	b.importKey(a.run("key export").ok()).ok()
	a.run("member revoke", "x").ok()
	a.run("member set", "y", "--level", "1").ok()
	a.stop()
	b.start()
	b.run("member set", "x", "--level", "3").ok()
	b.run("member set", "x", "--level", "4").ok()
	b.run("member set", "y", "--level", "5").ok()
	a.start()
	for _, n := range c {
		n.awaitMembers(`a,node,active,0,"",true`, `b,node,active,0,"",true`, `x,node,revoked,,"",`, `y,node,active,1,"",false`)
	}
}
