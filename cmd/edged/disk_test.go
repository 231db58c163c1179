//go:build cgo

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/testenv"
)

const (
	diskFull     = "the disk is full"
	diskReadOnly = "the disk is read-only"
)

// moveTo moves the folder of a node that has no identity yet to a disk.
func (n *node) moveTo(disk testenv.Disk) *node {
	n.t.Helper()
	dir := filepath.Join(disk.Dir, n.name)
	must(n.t, os.CopyFS(dir, os.DirFS(n.dir)))
	disk.Sync()
	n.dir = dir
	return n
}

// reboot starts a node whose card has failed. With its config lost, it would listen on every address.
func (n *node) reboot(card *testenv.Card) {
	n.t.Helper()
	card.Reboot()
	if !strings.HasPrefix(n.read(config.FileName), loopback) {
		n.t.Fatal("the card has lost the config")
	}
	n.start()
}

// startOnDisk runs a hub on the disk, with a public table t, a labelled one, a stream and a
// job's inputs. It has two peers on other disks, of which lab can work on the job.
func startOnDisk(t *testing.T, disk testenv.Disk) (hub, lab, van *node) {
	s := submitter()
	s.name, s.level = "hub", 1
	s.config += "\n[tables.t]\npath = 't.csv'\nlevel = 0\n[tables.secret]\npath = 't.csv'\n" + doorStream + "level = 0\n[streams.copy]\nschema.n = 'BIGINT'\n"
	s.files["t.csv"] = "k\n1\n2\n"
	hub = newNode(t, s).moveTo(disk)
	hub.run("init", s.flags()...).ok()
	hub.start()
	admit := func(s spec) *node {
		n := newNode(t, s)
		n.run("join", hub.invite(s)).ok()
		n.start()
		hub.awaitPeer(s.name, true)
		return n
	}
	lab, van = admit(spec{name: "lab", level: 1, config: upperUntil, files: map[string]string{"go": ""}}), admit(spec{name: "van"})
	hub.publish("door", `{"n": 1}`).ok()
	return hub, lab, van
}

// wantRefusals tries all that needs the hub's disk, and some of what does not.
func wantRefusals(hub, lab *node, cause string) {
	hub.t.Helper()
	hub.publish("door", `{"n": 100}`).fails(1, cause)
	hub.run("invite", "--name", "more").fails(1, cause)
	hub.doTask("run", upperJob...).fails(1, cause)
	hub.run("watch create", "w", "SELECT n FROM door [NOW]", "--into", "copy").fails(1, cause)
	if r := lab.run("query", "FROM secret"); r.code == 0 || r.stdout != "" || !strings.Contains(r.stderr, "its audit log: "+cause) {
		hub.t.Errorf("labelled data gives exit code %d, %q and %q", r.code, r.stdout, r.stderr)
	}
	hub.run("status").says(cause)
	hub.wantAnswer("SELECT sum(k) FROM secret", "3")
	lab.wantAnswer("SELECT sum(k), (SELECT sum(n) FROM door) FROM t", "3,1")
}

func TestAFullDiskStopsOnlyWhatNeedsItAndOnlyUntilThereIsRoom(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	disk := testenv.SmallDisk(t, 4<<20)
	hub, lab, van := startOnDisk(t, disk)
	late := spec{name: "late"}
	token, free := hub.invite(late), disk.Fill()
	hub.kill()
	hub.start()
	lab.awaitPeer("hub", true)
	wantRefusals(hub, lab, diskFull)
	guest := newNode(t, late)
	guest.run("join", token).fails(1, "the inviting node cannot write to its disk")
	hub.run("member set", "van", "--tag", "roaming").fails(1, "the change is in force", diskFull)
	van.daemon.awaitLog("adopted a new certificate")

	free()
	hub.publish("door", `{"n": 2}`).ok()
	lab.wantAnswer("SELECT sum(k) FROM secret", "3")
	guest.run("join", token).ok()
	hub.doTask("run", upperJob...).ok()
	hub.wantOutputs()
	if hub.run("status").stderr != "" {
		t.Errorf("the status still says %s", hub.run("status").stderr)
	}

	// Alone, so that it knows only what its own disk has.
	eventually(t, "the change is saved", func() bool { return strings.Contains(hub.read("state/roster"), "roaming") })
	lab.kill()
	van.kill()
	hub.kill()
	hub.start()
	hub.wantAnswer("SELECT n FROM door", "1 2")
	if !strings.Contains(hub.run("member list").ok(), "roaming") {
		t.Error("the hub has forgotten the change")
	}
}

func TestACardThatWearsOutUnderARunningNode(t *testing.T) {
	t.Parallel()
	card := testenv.NewCard(t, 16<<20)
	hub, lab, van := startOnDisk(t, card.Disk)
	card.WearOut()
	wantRefusals(hub, lab, diskReadOnly)
	hub.run("member revoke", "van").fails(1, "the change is in force", diskReadOnly)
	van.awaitOusted("van was revoked")
	hub.kill()
	hub.run("run").fails(1, diskReadOnly, "copy its files")
	hub.run("key export").ok()

	// Its peers remember for it.
	hub.reboot(card)
	hub.wantAnswer("SELECT n FROM door", "1")
	eventually(t, "the hub has learned of the revocation", func() bool { return strings.Contains(hub.run("member list").ok(), "revoked") })
}

func TestAllThatWasAcknowledgedOutlivesAPowerCut(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	card := testenv.NewCard(t, 16<<20)
	hub, lab, van := startOnDisk(t, card.Disk)
	late := spec{name: "late"}
	token := hub.invite(late)
	hub.run("member revoke", "van").ok()
	hub.doTask("run", upperJob...).ok()
	hub.publish("door", `{"n": 2}`).ok()
	card.CutPower()
	for _, n := range []*node{hub, lab, van} {
		n.kill()
	}
	hub.reboot(card)
	hub.wantAnswer("SELECT n FROM door", "1 2")
	hub.run("member set", "van", "--level", "1").fails(2, "van was revoked")
	newNode(t, late).run("join", token).ok()
	hub.wantOutputs()
	if hub.lastJob().State != "done" {
		t.Errorf("the job is %+v", hub.lastJob())
	}
}

func TestInitAndJoinCanBeRepeatedWhereverTheDiskRanOut(t *testing.T) {
	t.Parallel()
	hub := startCluster(t, holder("hub", 0, "", "k\n1\n"))[0]
	for name, args := range map[string][]string{"init": {"--name", "a"}, "join": {hub.invite(spec{name: "a"})}} {
		disk := testenv.SmallDisk(t, 1<<20)
		n := newNode(t, spec{name: "a"}).moveTo(disk)
		undo := disk.ReadOnly()
		n.run(name, args...).fails(1, diskReadOnly)
		undo()
		// Each try has one more page than the last.
		const pages = 16
		n.write("ballast", strings.Repeat("x", pages*os.Getpagesize()))
		free := disk.Fill()
		for left := pages; ; left-- {
			must(t, os.Truncate(filepath.Join(n.dir, "ballast"), int64(left*os.Getpagesize())))
			r := n.run(name, args...)
			if r.code == 0 && left < pages {
				break
			}
			r.fails(1, diskFull, "Free some space")
		}
		free()
		n.start()
		if name == "join" {
			n.wantAnswer("FROM t", "1")
		}
	}
}

func TestAUserAsksFromAReadOnlyDisk(t *testing.T) {
	t.Parallel()
	hub := startCluster(t, holder("hub", 0, "", "k\n1\n"))[0]
	disk, s := testenv.SmallDisk(t, 1<<20), spec{name: "ana"}
	ana := newNode(t, s).moveTo(disk)
	ana.run("join", hub.invite(s, "--user")).ok()
	disk.ReadOnly()
	ana.wantAnswer("FROM t", "1")
	ana.run("audit").ok()
}
