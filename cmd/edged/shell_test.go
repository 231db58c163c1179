//go:build cgo

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/dev/testenv"
)

const (
	keyUp, keyLeft    = "\x1b[A", "\x1b[D"
	keyF5             = "\x1b[15~"
	ctrlC, ctrlD      = "\x03", "\x04"
	ctrlE, ctrlR      = "\x05", "\x12"
	pasteOn, pasteEnd = "\x1b[200~", "\x1b[201~"
	// atPrompt ends a screen on which the shell awaits a statement.
	atPrompt = `\nedged>$`
)

// openShell keeps its history in the member's folder.
func (n *node) openShell() *terminal {
	n.t.Helper()
	return n.command("query").env("EDGED_HISTORY=" + filepath.Join(n.dir, "history")).onTerminal().shows(atPrompt)
}

func (tm *terminal) leave() {
	tm.t.Helper()
	tm.press(ctrlD).wait().ok()
}

func visits(name, csv string) spec {
	return spec{name: name, config: "[tables.visits]\npath = 'v.csv'\n", files: map[string]string{"v.csv": "ward,unit price\n" + csv}}
}

func TestTheShellEditsCompletesAndRemembers(t *testing.T) {
	t.Parallel()
	a := startCluster(t, visits("a", "north,2\n"), visits("b", "south,3\n"))[0]
	sh := a.openShell()
	sh.press("SEL\t sum(unit\t) AS total\r").shows(`edged> SELECT sum\("unit price"\) AS total\n?.*$`)
	sh.press("FROM vi\t;\r").shows(`FROM visits;\ntotal\n-+\n +5\n1 row in [\d.]+ m?s` + atPrompt)
	// The second Up moves within the statement.
	sh.press(keyUp).shows(`FROM visits;$`).press(keyUp + ctrlE + "s\r").shows(`totals\n-+\n +5\n.*` + atPrompt)
	sh.press("FROM visits v WHERE v.\t").shows(`_node +"unit price" +ward`).press(ctrlC).shows(atPrompt)
	sh.press("SELECT 'größe' || 1;" + keyLeft + keyF5 + "2\r").shows(`\ngröße12\n.*` + atPrompt)
	sh.press("SELECT nope FROM visits; SELECT 1;\r").shows(`(?s)error: line 1, column 8.*Not run: 1 statement after it.` + atPrompt)
	sh.press("\\d visits\r").shows(`unit price +BIGINT +b .*` + atPrompt)
	sh.press("explain FROM visits;\r").shows(`(?s)at b: scan visits.*` + atPrompt)
	sh.press(" SELECT 'unsaved';\r").shows(`\nunsaved\n.*` + atPrompt).leave()

	if info, err := os.Stat(filepath.Join(a.dir, "history")); err != nil || info.Mode() != 0o600 || strings.Contains(a.read("history"), "unsaved") {
		t.Errorf("the history is %v, %v:\n%s", info, err, a.read("history"))
	}
	sh = a.openShell()
	sh.press(keyUp).shows(`edged> explain FROM visits;$`).press(ctrlC).shows(atPrompt)
	sh.press(ctrlR + "totals").shows(`AS totals`).press("\r").shows(`(?s)totals\n-+\n +5\n.*` + atPrompt).leave()
}

func TestCtrlCCancelsALongQueryAndKeepsTheShell(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, holder("a", 0, "", "k\n1\n"), holder("quick", 0, "", "k\n2\n"), holder("slow", 0, "", "k\n4\n"))
	a, slow := nodes[0], nodes[2]
	for _, asker := range []*node{a, a.admitUser(spec{name: "ana"})} {
		sh := asker.openShell()
		sh.press("SELECT sum(k) AS s FROM \t;\r").shows(`FROM t;\ns\n-\n7\n.*` + atPrompt)
		sh.press("SELECT max(hash(i + k)) FROM t, range(1e15::BIGINT) r(i);\r").shows(`\n\d+\.\d s  (running|\d of \d sites done).*$`)
		sh.press(ctrlC).shows(`r\(i\);\nCancelled.` + atPrompt)
		for _, n := range nodes {
			eventually(t, n.name+" has stopped", func() bool { return n.status().Queries == 0 })
		}
		sh.press("SELECT 6 * 7 AS n;\r").shows(`\n42\n.*` + atPrompt).leave()
	}
	sh := a.openShell()
	slow.daemon.signal(syscall.SIGSTOP)
	sh.press("FROM t ORDER BY k;\r").shows(`s  1 of 3 sites done, \d+ B received, waiting for slow$`)
	slow.daemon.signal(syscall.SIGCONT)
	sh.shows(`BY k;\nk\n-\n1\n2\n4\n3 rows in .*` + atPrompt)

	// The shell outlives the daemon, and a signal ends it.
	a.stop()
	sh.press("SELECT 1;\r").shows(`error: no daemon is running.*\n.*` + atPrompt)
	if code := sh.signal(syscall.SIGTERM).wait().code; code != 1 {
		t.Errorf("it exits %d", code)
	}
}

func TestNoNameOrValueCommandsTheTerminal(t *testing.T) {
	t.Parallel()
	// Each would set the window's title.
	const seven, eight = "\x1b]0;pwned\x07", "\u009d0;pwned\u009c"
	a := startCluster(t, holder("a", 0, "", "k,\"n"+eight+"\"\n1,\""+seven+eight+"\"\n"))[0]
	sh := a.openShell()
	for _, format := range output.Formats {
		sh.press(`\format ` + format + "\r").shows(`is ` + format + `\.` + atPrompt)
		sh.press("FROM t;\r").shows(`(?s)pwned.*\n1 row in [^\n]*` + atPrompt)
		sh.press("\\d t\r").shows(`\\d t\n[^>]*` + atPrompt)
	}
	sh.press("SELECT COLUMNS('n.*')::INT FROM t;\r").shows(`(?s)error: .*pwned.*` + atPrompt)
	sh.press("SELECT t.\t").shows(`_node +k`).press(ctrlC).shows(atPrompt)
	sh.press(pasteOn + "SELECT '" + seven + "';" + pasteEnd + "\r").shows(`has a control character.*\n.*` + atPrompt).leave()
	once := a.command("query", "--format", "csv", "FROM t").onTerminal().shows(`\\x1b\]0;pwned`)
	for _, tm := range []*terminal{sh, once} {
		if sent := tm.sent.String(); strings.Contains(sent, "\x1b]") || strings.Contains(sent, "\u009d") {
			t.Errorf("the terminal was sent %q", sent)
		}
	}
	if piped := a.run("query", "--format", "csv", "FROM t").ok(); !strings.Contains(piped, seven+eight) {
		t.Errorf("a pipe is sent %q", piped)
	}
}

func TestTheShellWatchesUntilCtrlC(t *testing.T) {
	t.Parallel()
	a := startCluster(t, spec{name: "a", config: airStream})[0]
	sh := a.openShell().press("SELECT station FROM air [NOW];\r").shows(`Watching, until Ctrl-C`)
	a.feed(reading(1, "north", 1), reading(60, "south", 1))
	sh.shows(`\nnorth`).press(ctrlC).shows(`\d rows?` + atPrompt).leave()
}

func (n *node) script(text string) result {
	n.t.Helper()
	p := n.command("query", "--format", "csv")
	p.cmd.Stdin = strings.NewReader(text)
	return p.start().wait()
}

func TestAScriptStopsAtTheFirstFailureWithItsCode(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	nodes := startCluster(t, spec{name: "a"}, holder("high", 1, "", "k\n1\n"), visits("gone", "north,2\n"))
	a := nodes[0]
	nodes[2].stop()
	a.awaitPeer("gone", false)
	for _, asker := range []*node{a, a.admitUser(spec{name: "ana"})} {
		if r := asker.script("\ufeffSELECT ';' AS a; -- b;\r\n\\format jsonl\r\nSELECT\r\n2 AS b"); r.ok() != "a\n;\n{\"b\":2}\n" || r.stderr != "" {
			t.Errorf("it prints %q and %q", r.stdout, r.stderr)
		}
	}
	for sql, code := range map[string]int{
		"SELECT error('no')": 1, "SELECT nope": 2, `\nope`: 2, "SELECT '\xe9'": 2, "SELECT '" + strings.Repeat("x", 1<<20) + "'": 2, "FROM t": 3, "FROM visits": 4,
	} {
		r := a.script("SELECT 1 AS n;\n\n" + sql + ";\nSELECT 2 AS n;")
		r.says("begins on line 3")
		if r.code != code || r.stdout != "n\n1\n" {
			t.Errorf("%.40s exits %d, and prints %q", sql, r.code, r.stdout)
		}
	}
	a.script("-- nothing\n").fails(2, "no SQL")

	// Each answer comes before the input ends, and a signal needs no more input.
	p := a.command("query", "--format", "csv")
	input, err := p.cmd.StdinPipe()
	must(t, err)
	_, err = input.Write([]byte("SELECT 1 AS n;\nSELECT 2"))
	must(t, err)
	p.start().awaitOutput(2)
	if r := p.signal(os.Interrupt).wait(); r.code != 1 || r.stdout != "n\n1\n" {
		t.Errorf("it exits %d, and prints %q", r.code, r.stdout)
	}
}
