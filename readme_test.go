//go:build cgo

package edged_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/dev/testenv"
)

var codeBlock = regexp.MustCompile("(?s)```\\w*\n(.*?)```")

// blocksUnder returns the code in one section of the README.
func blocksUnder(t *testing.T, heading string, count int) (blocks []string) {
	text, err := os.ReadFile("README.md")
	must(t, err)
	_, section, _ := strings.Cut(string(text), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, m := range codeBlock.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, m[1])
	}
	if len(blocks) != count {
		t.Fatalf("%q has %d blocks of code, and this test knows %d", heading, len(blocks), count)
	}
	return blocks
}

// box is a host with a network and a home of its own.
type box struct {
	t         *testing.T
	namespace *netns.Namespace
	env       []string
}

func newBox(t *testing.T, env ...string) box {
	home := t.TempDir()
	namespace, err := netns.New()
	must(t, err)
	t.Cleanup(func() { must(t, namespace.Close()) })
	return box{t, namespace, append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}, env...)}
}

// run types a script into the box's shell, and returns its standard output.
func (b box) run(script string) string {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nsenter", "--net="+b.namespace.Path(), "bash", "-e", "-c", script)
	// Files, since a daemon in the background would hold a pipe open.
	dir := b.t.TempDir()
	stdout, err := os.Create(filepath.Join(dir, "stdout"))
	must(b.t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(dir, "stderr"))
	must(b.t, err)
	defer stderr.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = b.env, stdout, stderr
	if err := cmd.Run(); err != nil {
		said, _ := os.ReadFile(stderr.Name())
		b.t.Fatalf("%s\n%v\n%s", script, err, said)
	}
	out, err := os.ReadFile(stdout.Name())
	must(b.t, err)
	return string(out)
}

// onOneSwitch returns boxes on a LAN that reaches nothing else. They share Go's caches, and so one build.
func onOneSwitch(t *testing.T, count int) (boxes []box) {
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	must(t, err)
	paths := strings.Split(string(caches), "\n")
	env := []string{"GOCACHE=" + paths[0], "GOMODCACHE=" + paths[1], "GOPATH=" + t.TempDir(), "GOPROXY=off", "GOFLAGS=-buildvcs=false"}
	lan := newBox(t)
	lan.run("ip link add lan up type bridge")
	for i := range count {
		b := newBox(t, env...)
		lan.run(fmt.Sprintf("ip link add port%d up master lan type veth peer name eth0 netns %s", i, b.namespace.Path()))
		b.run(fmt.Sprintf("ip link set lo up; ip address add 192.0.2.%d/24 dev eth0; ip link set eth0 up", i+1))
		boxes = append(boxes, b)
	}
	return boxes
}

func TestThreeFreshBoxesFollowTheREADME(t *testing.T) {
	testenv.Long(t)
	testenv.NeedNamespaces(t)
	for _, program := range []string{"ip", "psql", "curl"} {
		_, err := exec.LookPath(program)
		testenv.Need(t, program, err)
	}
	if _, err := os.Stat("/var/lib/edged"); err == nil {
		t.Skip("the commands would act on this machine's own node")
	}
	blocks := blocksUnder(t, "Three boxes to a first join", 5)
	install, answer, boxes, began := blocks[0], blocks[4], onOneSwitch(t, 3), time.Now()
	words := strings.Fields(boxes[0].run(install + blocks[1]))
	paste := strings.NewReplacer("LAB_TOKEN", words[len(words)-2], "DOCTOR_TOKEN", words[len(words)-1])
	boxes[1].run(install + paste.Replace(blocks[2]))
	if got := boxes[2].run(install + paste.Replace(blocks[3])); got != answer {
		t.Errorf("got\n%s\nand the README has\n%s", got, answer)
	}
	t.Logf("the first join came after %v", time.Since(began).Round(time.Second))

	_, query, _ := strings.Cut(blocks[3], "edged query")
	query = "edged query" + query
	if got := boxes[1].run(install + "if " + query + "then echo answered; else echo $?; fi"); got != "3\n" {
		t.Errorf("at the lab, the query gives %s", got)
	}

	// What the README says in words, on a node with no tables and no config so far.
	const restart = `printf 'http_listen = "127.0.0.1:7421"\npg_listen = "127.0.0.1:7422"\n' > ~/.config/edged/edged.toml
		pkill --ns $$ --nslist net -x edged; while pgrep --ns $$ --nslist net -x -r RSD edged >/dev/null; do sleep 0.1; done
		edged run & until edged status >/dev/null 2>&1; do sleep 0.1; done
	`
	got := strings.Join(strings.Fields(boxes[2].run(install+restart+blocksUnder(t, "From psql, a program or a browser", 1)[0])), " ")
	if !strings.Contains(got, "- 3 (1 row)") || !strings.HasSuffix(got, `[ {"count_star()":3} ]`) {
		t.Errorf("psql and curl print %s", got)
	}
}
