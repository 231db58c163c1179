package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestRunRefusesToStart(t *testing.T) {
	t.Parallel()
	n := newNode(t, spec{name: "a"})
	n.run("run").fails(2, "holds no member", "edged init")
	n.command("run").env("EDGED_JOIN_TOKEN=nonsense").start().wait().fails(2, "mistyped")
	n.run("init", "--name", "a", "--level", "1").ok()

	n.configure("peer = []")
	n.run("run").fails(2, "line 3: peer is an unknown key", "Did you mean peers?")
	n.configure("[tables.t]\npath = 't.csv'\nlevel = 2")
	n.run("run").fails(2, "line 5", "above this node's level of 1")

	taken, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	n.write(config.FileName, "mdns = false\nlisten = '"+taken.LocalAddr().String()+"'")
	n.run("run").fails(1, "already in use")
}

func TestSecondDaemonLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	a := startCluster(t, spec{name: "a"})[0]
	a.run("run").fails(1, "another edged is using")
	a.run("status").ok()
}

func TestRunInALongFolder(t *testing.T) {
	t.Parallel()
	n := &node{t: t, name: "a", dir: filepath.Join(t.TempDir(), strings.Repeat("long [name] ", 15))}
	n.configure("")
	n.run("init", "--name", "a").ok()
	n.start()
	n.run("status").ok()
}

func TestRunJoinsOnceTheInviterIsUp(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	a, b := startCluster(t, spec{name: "a"})[0], newNode(t, spec{name: "b"})
	token := a.invite(spec{name: "b"})
	a.stop()

	b.launch("EDGED_JOIN_TOKEN=" + token)
	b.daemon.awaitLog("will keep trying")
	b.stop()

	b.launch("EDGED_JOIN_TOKEN=" + token)
	b.daemon.awaitLog("will keep trying")
	b.daemon.signal(syscall.SIGHUP)
	a.start()
	b.awaitReady()
	a.awaitPeer("b", true)
	if strings.Contains(a.daemon.stderr.String()+b.daemon.stderr.String(), token) {
		t.Error("the token is in a log")
	}

	// A container keeps its environment, and with it the spent token.
	b.stop()
	b.start("EDGED_JOIN_TOKEN=" + token)
}

func TestClusterComesBackWithoutItsFirstNode(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "a"}, spec{name: "b"}, spec{name: "c"})
	a, b, c := nodes[0], nodes[1], nodes[2]
	a.stop()
	b.awaitPeer("a", false)
	c.restart()
	c.stop()
	b.stop()

	// Alone, a node waits a while for the others before it calls itself ready.
	b.launch()
	eventually(t, "b says that it is starting", func() bool {
		_, err := b.client().Status(t.Context())
		return err != nil && strings.Contains(err.Error(), "still starting")
	})
	c.start()
	b.awaitReady()
	b.awaitPeer("c", true)
	c.awaitPeer("a", false)
}

func TestReload(t *testing.T) {
	t.Parallel()
	a := startCluster(t, spec{name: "a"})[0]
	for _, tc := range []struct{ config, logs, warns string }{
		{"mdsn = true", "line 3: mdsn is an unknown key", "the old config is in force"},
		{"memory_limit = '99MB'", "need a restart", "restart the daemon to apply memory_limit"},
		{"", "reloaded the config", ""},
	} {
		if logged := a.reload(tc.config); !strings.Contains(logged, tc.logs) {
			t.Errorf("%q: logged %q", tc.config, logged)
		}
		r := a.run("status")
		r.ok()
		r.says(tc.warns)
		if tc.warns == "" && r.stderr != "" {
			t.Errorf("still warns: %s", r.stderr)
		}
	}
}

func TestReloadedPeersFindAMovedNode(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "a"}, spec{name: "b"})
	a, b := nodes[0], nodes[1]
	a.stop()
	b.stop()
	for _, n := range nodes {
		n.write(config.FileName, "listen = '127.0.0.2:0'\nmdns = false")
		n.launch()
	}
	a.awaitReady()
	b.awaitReady()
	a.awaitPeer("b", false)
	a.reload("peers = ['" + b.status().Listen + "']")
	a.awaitPeer("b", true)
}

func TestDaemonOutlivesItsLogReader(t *testing.T) {
	t.Parallel()
	n := newNode(t, spec{name: "a"})
	n.run("init", "--name", "a").ok()
	reader, writer, err := os.Pipe()
	must(t, err)
	reader.Close()
	defer writer.Close()
	n.daemon = n.command("run")
	n.daemon.cmd.Stderr = writer
	n.daemon.start()
	n.awaitReady()
	n.stop()
}

func TestInterruptingACommand(t *testing.T) {
	t.Parallel()
	n := newNode(t, spec{name: "a"})
	silent, err := net.Listen("unix", filepath.Join(n.dir, "edged.sock"))
	must(t, err)
	defer silent.Close()
	p := n.command("peers").start()
	conn, err := silent.Accept()
	must(t, err)
	defer conn.Close()
	p.signal(os.Interrupt).wait().fails(1, "interrupted")
}
