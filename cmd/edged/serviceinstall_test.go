package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// manager listens as systemd does.
type manager struct {
	t *testing.T
	*net.UnixConn
}

// underManager launches the daemon with a watchdog of 100 ms.
func underManager(t *testing.T, n *node) manager {
	address := &net.UnixAddr{Name: "@" + t.TempDir(), Net: "unixgram"}
	conn, err := net.ListenUnixgram(address.Net, address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	n.launch("NOTIFY_SOCKET="+address.Name, "WATCHDOG_USEC=100000")
	return manager{t, conn}
}

// next returns "" if nothing comes in time.
func (m manager) next(within time.Duration) string {
	must(m.t, m.SetReadDeadline(time.Now().Add(within)))
	message := make([]byte, 256)
	n, _ := m.Read(message)
	return string(message[:max(n, 0)])
}

func (m manager) await(text string) {
	m.t.Helper()
	eventually(m.t, "the daemon says "+text, func() bool { return strings.Contains(m.next(time.Second), text) })
}

func TestTheWatchdogIsFedOnlyWhileTheDaemonAnswers(t *testing.T) {
	t.Parallel()
	n := newNode(t, spec{name: "a"})
	n.run("init", "--name", "a").ok()
	m := underManager(t, n)
	m.await("READY=1")
	n.status()
	m.await("WATCHDOG=1")

	// The process runs on, but what is asked of it is never answered.
	socket := filepath.Join(n.dir, "edged.sock")
	must(t, os.Rename(socket, socket+".real"))
	stuck, err := net.Listen("unix", socket)
	must(t, err)
	request, err := stuck.Accept()
	must(t, err)
	eventually(t, "the beats end", func() bool { return m.next(300*time.Millisecond) == "" })
	stuck.Close()
	request.Close()
	if got := m.next(300 * time.Millisecond); got != "" {
		t.Errorf("with no socket, the daemon says %q", got)
	}
	must(t, os.Rename(socket+".real", socket))
	m.await("WATCHDOG=1")

	n.daemon.signal(syscall.SIGTERM)
	m.await("STOPPING=1")
}

func TestASlowStartAsksForMoreTime(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, spec{name: "a"}, spec{name: "b"})
	for _, n := range nodes {
		n.stop()
	}
	// It waits three seconds for the other.
	if got := underManager(t, nodes[0]).next(testTimeout); !strings.Contains(got, "EXTEND_TIMEOUT_USEC=120000000") {
		t.Errorf("the first message is %q", got)
	}
}

func TestReloadGivesItsVerdict(t *testing.T) {
	t.Parallel()
	a := startCluster(t, spec{name: "a"})[0]
	a.configure("mdsn = true")
	a.run("reload").fails(2, "line 3: mdsn is an unknown key")
	a.configure("memory_limit = '99MB'")
	r := a.run("reload")
	r.ok()
	r.says("Reloaded", "restart the daemon to apply memory_limit")
}

// To install is tested in internal/dev/dist, on a Debian root of its own.
func TestServicePrintsItsUnit(t *testing.T) {
	t.Parallel()
	if got := edged(t, "service", "install", "--print", "--dir", "/srv/node").ok(); !strings.Contains(got, "\nExecStart=/usr/local/bin/edged run --dir /srv/node\n") {
		t.Errorf("the unit is\n%s", got)
	}
	edged(t, "service", "install", "--print", "--dir", "/srv/%h").fails(2, "ASCII letters")
}
