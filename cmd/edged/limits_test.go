//go:build cgo

package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/dev/testenv"
)

// A daemon and its commands share the memory of a small board. Time is capped in
// seconds of CPU, which a busy machine does not use up.
const (
	boardMemory    = 512 << 20
	commandSeconds = 10
	daemonSeconds  = 60
)

// cappedNode is a node whose processes the kernel kills if they pass their caps.
type cappedNode struct {
	*node
	caps cgroup.Group
}

func newCapped(t *testing.T) cappedNode {
	caps, err := cgroup.New("edged-limits-"+rand.Text()[:8], 0, boardMemory)
	testenv.Need(t, "root, to cap memory", err)
	t.Cleanup(func() { must(t, caps.Remove()) })
	b := cappedNode{newNode(t, holder("board", 0, airStream+"[commands.cat]\nrun = ['cat']\n", "k\n1\n")), caps}
	b.run("init", "--name", "board").ok()
	return b
}

// startCapped also runs the daemon, which must still answer when the test ends.
func startCapped(t *testing.T) cappedNode {
	b := newCapped(t)
	b.daemon = b.capped(b.command("run"), daemonSeconds).start()
	b.awaitReady()
	t.Cleanup(func() {
		if !b.daemon.running() {
			t.Fatalf("the daemon ended with %v:\n%.3000s", b.daemon.cmd.ProcessState, &b.daemon.stderr)
		}
		b.wantAnswer("FROM t", "1")
	})
	return b
}

func (b cappedNode) capped(p *process, seconds int) *process {
	argv := b.caps.Wrap(slices.Concat([]string{"/bin/sh", "-c", fmt.Sprintf(`ulimit -t %d; exec "$@"`, seconds), "sh"}, p.cmd.Args))
	p.cmd.Path, p.cmd.Args, p.cmd.Dir = argv[0], argv, b.dir
	return p
}

// give runs a command with an input.
func (b cappedNode) give(input io.Reader, name string, args ...string) result {
	b.t.Helper()
	p := b.capped(b.command(name, args...), commandSeconds)
	p.cmd.Stdin = input
	r := p.start().wait()
	r.args = []string{name}
	if len(r.stderr) > 10_000 {
		b.t.Errorf("%s says %d bytes: %.300s", name, len(r.stderr), r.stderr)
		r.stderr = r.stderr[:10_000]
	}
	return r
}

// file writes one in the node's folder, and returns its name.
func (b cappedNode) file(text string) string {
	b.write("given", text)
	return "given"
}

// endless yields its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), max(len(p)/len(e), 1))), nil
}

// numberedText repeats a text, in which # counts from 1 and @ from 0.
func numberedText(count int, format string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.NewReplacer("#", fmt.Sprint(i+1), "@", fmt.Sprint(i)).Replace(format))
	}
	return text.String()
}

func nestedText(depth int, open, middle, end string) string {
	return strings.Repeat(open, depth) + middle + strings.Repeat(end, depth)
}

func TestQueriesPastTheLimits(t *testing.T) {
	t.Parallel()
	b := startCapped(t)
	b.give(nil, "query", "-f", "/dev/zero").fails(2, "longer than 256 KiB")
	for _, c := range [][2]string{
		{"SELECT " + nestedText(100_000, "(", "1", ")"), "more than 128 brackets"},
		{"SELECT " + nestedText(129, "[", "1", "]"), "more than 128 brackets"},
		{"SELECT 1" + strings.Repeat(",1", 100_000), "more than 25000 words"},
		{"SELECT " + strings.Repeat("/*", 100_000), "comment"},
		{"SELECT " + nestedText(40, "nullif(", "k", ", 2)") + " FROM t", "more than 25000 terms"},
		{"SELECT " + nestedText(40, "CASE ", "k", " WHEN 1 THEN 1 WHEN 2 THEN 2 END") + " FROM t", "more than 25000 terms"},
		{"FROM " + nestedText(30, "(SELECT *, * FROM ", "t", ")"), "more than 4096 columns"},
		{"SELECT k" + strings.Repeat(" + k", 900) + " FROM t", "depth of more than 400"},
	} {
		b.give(nil, "query", "-f", b.file(c[0])).fails(2, c[1])
	}
	const window = "air [RANGE 1 MINUTE SLIDE 1 MINUTE]"
	for _, c := range [][2]string{
		{"SELECT " + nestedText(50_000, "(", "1", ")") + " FROM " + window, "more than 128 brackets"},
		{"SELECT 1 FROM air " + strings.Repeat("[", 100_000), "line 1"},
		{"SELECT 1 FROM t" + numberedText(9, ", air [NOW] a#"), "more than 8 windows"},
		{"SELECT 1 FROM air [RANGE 3661 DAYS]", "line 1"},
		{"SELECT 1 FROM air [RANGE " + strings.Repeat("9", 100_000) + " DAYS]", "line 1"},
		{"SELECT 1 FROM air [ROWS 10000001]", "line 1"},
		{"SELECT 1 FROM air [RANGE 1 DAY SLIDE 1 SECOND]", "more than 10,000 times"},
	} {
		b.give(nil, "watch", "-f", b.file(c[0])).fails(2, c[1])
	}
}

func TestFilesOfSettingsPastTheLimits(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	b := newCapped(t)
	const table = "[tables.t]\npath = 't.csv'\n"
	deep := [][2]string{
		{strings.Repeat("#", 1<<20+1), "1 MiB"},
		{"a = " + strings.Repeat("[", 1_000_000), "line "},
		{"a = " + nestedText(200_000, "{a=", "1", "}"), "line "},
		{"a" + strings.Repeat(".a", 500_000) + " = 1", "line "},
		{"[a" + strings.Repeat(".a", 500_000) + "]", "line "},
		{numberedText(80_000, "k#=1\n"), "line "},
	}
	for _, c := range slices.Concat(deep, [][2]string{
		{"peers = [" + strings.Repeat("'127.0.0.1:1',", 50_000) + "]", "at most 256"},
		{numberedText(30_000, "tables.t#.path='t'\n"), "at most 256"},
		{numberedText(65, "commands.c#.run=['cat']\n"), "at most 64"},
		{"commands.c.run = [" + strings.Repeat("'x',", 200_000) + "]", "at most 256"},
		{table + "allow = [" + numberedText(65, "'m#',") + "]", "at most 64"},
		{table + strings.Repeat("[[tables.t.release]]\n", 33), "at most 32"},
		{"[tables." + strings.Repeat("t", 500_000) + "]\npath = 't.csv'", "line 3"},
		{"streams.s.schema.a = '" + nestedText(100_000, "STRUCT(a ", "INT", ")") + "'", "line "},
	}) {
		b.configure(c[0])
		b.give(nil, "run").fails(2, c[1])
	}

	b = startCapped(t)
	const job = "input = 't.csv'\noutput = 'out'\n"
	b.give(nil, "task run", "-f", "/dev/zero").fails(2, "1 MiB")
	for _, c := range slices.Concat(deep, [][2]string{
		{job + strings.Repeat("[[stages]]\ncommand = 'cat'\n", 30_000), "at most 16"},
		{job + "command = 'cat'\nargs = [" + strings.Repeat("'x',", 200_000) + "]", "256 arguments"},
		{job + "command = 'cat'\nattempts = 101", "attempts"},
		{"output = 'out'\ncommand = 'cat'\n[grid]\n" + numberedText(33, "p# = [1]\n"), "at most 32"},
		{"output = 'out'\ncommand = 'cat'\n[grid]\n" + numberedText(32, "p# = [1, 2, 3, 4]\n"), "1,000,000"},
	}) {
		b.give(nil, "task run", "-f", b.file(c[0])).fails(2, c[1])
	}
	// A reload that fails leaves the old config in force.
	b.reload("a = " + strings.Repeat("[", 1_000_000))
}

func TestInputsPastTheLimits(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	b := startCapped(t)
	b.give(io.LimitReader(endless("x"), boardMemory), "publish", "air").fails(2, "larger than 256 KiB")
	b.give(strings.NewReader(`{"a":`+strings.Repeat("[", 250_000)), "publish", "air").fails(2, "line 1")
	b.give(strings.NewReader(`{"a":`+nestedText(101, "[", "1", "]")+"}"), "publish", "air").fails(2, "more than 100 deep")
	b.give(io.LimitReader(endless("{]\n"), 1<<20), "publish", "air").fails(2, "bad lines")

	b.give(endless("a"), "key import").fails(2, "key")
	long := strings.Repeat("a", 100_000)
	b.give(nil, "join", "edged-"+long).fails(2, "token")
	b.give(nil, "invite", "--name", long).fails(2, "name")
	b.give(nil, "invite", "--name", "a", "--tag", long).fails(2, "tag")
	b.give(nil, "invite", strings.Fields("--name a"+numberedText(17, " --tag t#"))...).fails(2, "at most 16")
	b.give(nil, "invite", "--name", "a", "--ttl", "8761h").fails(2, "8760h")
	b.give(nil, "member revoke", long).fails(2, "member")
	b.give(nil, "watch drop", long).fails(2, "no standing query")
	b.give(nil, "task cancel", long).fails(2, "no job")
	b.give(strings.NewReader("{}"), "publish", long[:1000]).fails(2, "no stream")

	const head = "\x00asm\x01\x00\x00\x00"
	module := func(code string, size int64) result {
		name := b.file(code)
		must(t, os.Truncate(filepath.Join(b.dir, name), max(size, int64(len(code)))))
		return b.give(nil, "task run", "--wasm", name, "--input", "t.csv", "--output", "out")
	}
	module(head, 8<<30).fails(2, "larger than 64 MiB")
	// A section of 2^32-1 types, and a function with as many locals.
	for code, want := range map[string]string{
		head + "\x01\x05\xff\xff\xff\xff\x0f": "not a WASI command",
		head + "\x01\x04\x01\x60\x00\x00" + "\x03\x02\x01\x00" + "\x05\x03\x01\x00\x01" + "\x0a\x0a\x01\x08\x01\xff\xff\xff\xff\x0f\x7f\x0b": "too many local variables",
	} {
		if r := module(code, 0); r.code == 0 || !strings.Contains(r.stderr, want) {
			t.Errorf("%q gives exit code %d and %s", code, r.code, r.stderr)
		}
	}
	must(t, os.Truncate(filepath.Join(b.dir, "given"), 16<<30+1))
	b.give(nil, "task run", "--command", "cat", "--input", "given", "--output", "out").fails(2, "larger than 16 GiB")
}
