//go:build cgo

package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
)

// files describes each file and folder of a node, so that any write changes a line.
func (n *node) files() (lines []string) {
	must(n.t, filepath.Walk(n.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			lines = append(lines, fmt.Sprintln(path, stat.Ino, stat.Size, stat.Ctim))
		}
		return nil // a file that has just gone shows in its folder's time
	}))
	return lines
}

// changedSince returns the files that have been written since files returned before.
func (n *node) changedSince(before []string) []string {
	return slices.DeleteFunc(n.files(), func(line string) bool { return slices.Contains(before, line) })
}

// startIdle returns nodes that have a table and streams each, and a standing query with a window
// open. The last is down. All that they had to save is saved, as they have been stopped once.
func startIdle(t testing.TB) []*node {
	const streams = airStream + doorStream + "[streams.sums]\nschema = { total = 'DOUBLE' }\n"
	c := startCluster(t, holder("hub", 1, streams, "k\n1\n"), holder("lab", 1, airStream, "k\n2\n"), holder("van", 1, "", "k\n4\n"))
	hub, lab, van := c[0], c[1], c[2]
	hub.run("watch create", "sums", "SELECT sum(pm25) AS total FROM air [RANGE 1 MINUTE SLIDE 1 MINUTE]", "--from", "start", "--into", "sums").ok()
	hub.publish("door", "{}").ok()
	for _, n := range c[:2] {
		n.feed(reading(1, n.name, 1), reading(61, n.name, 1))
	}
	hub.awaitAnswer("FROM sums", "2.0")
	lab.awaitSum(7)
	van.stop()
	hub.restart()
	eventually(t, "the standing query runs", func() bool { return strings.Contains(hub.run("watch list").ok(), "running") })
	return c
}

// Each return of the peer sets off the polls and the exchanges that an idle node makes by the clock.
func TestAnIdleNodeWritesNothingWhileAPeerComesAndGoes(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := startIdle(t)
	hub, van := c[0], c[2]
	before := hub.files()
	for _, command := range []string{"status", "tables", "member list", "watch list", "task list", "audit"} {
		van.start()
		hub.awaitPeer("van", true)
		hub.run(command).ok()
		van.stop()
		hub.awaitPeer("van", false)
	}
	hub.wantAnswer("SELECT count(*) FROM door", "1")
	// A node measures its speed at each start, and another figure is news.
	isNews := func(line string) bool {
		return strings.Contains(line, "/adverts ") || strings.Contains(line, "/adverts/van ")
	}
	if changed := slices.DeleteFunc(hub.changedSince(before), isNews); len(changed) > 0 {
		t.Errorf("it wrote\n%s", changed)
	}
	if lines := strings.Count(hub.daemon.stderr.String(), `"a node is down" node=van`); lines > 5 {
		t.Errorf("it logged %d times that the peer was down", lines)
	}
}

// BenchmarkIdleWrites leaves two nodes alone for five minutes, with a third that is down.
func BenchmarkIdleWrites(b *testing.B) {
	nodes := startIdle(b)[:2]
	var files, logged int
	for b.Loop() {
		var before [2][]string
		for i, n := range nodes {
			before[i], logged = n.files(), logged-len(n.daemon.stderr.String())
		}
		time.Sleep(5 * time.Minute)
		for i, n := range nodes {
			changed := n.changedSince(before[i])
			files, logged = files+len(changed), logged+len(n.daemon.stderr.String())
			b.Log(n.name, "wrote", changed)
		}
	}
	b.ReportMetric(float64(files), "files")
	b.ReportMetric(float64(logged), "log-bytes")
}
