//go:build cgo

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

func TestBashCompletesNames(t *testing.T) {
	t.Parallel()
	const library = "/usr/share/bash-completion/bash_completion"
	_, err := os.Stat(library)
	testenv.Need(t, "bash-completion", err)
	s := visits("hub", "north,2\n")
	s.config += "[tables.'v$(touch ran)']\npath = 'v.csv'\n" + airStream + "[commands.cat]\nrun = ['cat']\n"
	hub := startCluster(t, s)[0]
	ana := hub.admitUser(spec{name: "ana"})
	hub.token("--name", "grafana")
	hub.doTask("run", "--command", "cat", "--input", "v.csv", "--output", "out").ok()

	// The test binary goes on the path, as edged.
	p, bin := command(t), t.TempDir()
	must(t, os.Symlink(p.cmd.Path, filepath.Join(bin, "edged")))
	hub.write("bashrc", "PS1='$ '\nsource "+library+"\nsource <(edged completion bash)\n")
	p.cmd.Path, err = exec.LookPath("bash")
	must(t, err)
	p.cmd.Args, p.cmd.Dir = []string{"bash", "--rcfile", "bashrc", "-i"}, hub.dir
	must(t, os.Symlink(ana.dir, filepath.Join(hub.dir, "ana")))
	bash := p.env("PATH="+bin+":"+os.Getenv("PATH"), "EDGED_DIR="+hub.dir, "HISTFILE=").onTerminal().shows(`\$$`)
	for typed, rest := range map[string]string{
		"memb":                     "er ",
		"member rev":               "oke ",
		"member revoke a":          "na ",
		"tables v":                 "isits ",
		"tables --dir ana v":       "isits ",
		"query --dir ana --node ":  "hub ",
		"publish ":                 "air ",
		"token revoke ":            "grafana ",
		"task status ":             hub.lastJob().ID + " ",
		"audit --table vi":         "sits ",
		"explain --format d":       "ot ",
		"query --allow-p":          "artial ",
		"query -f bash":            "rc ",
		"token revoke bash":        "",
		"tables --dir nowhere vis": "",
	} {
		// The mark shows that the Tab is done, and Ctrl-U then clears the line.
		bash.press("\x15edged " + typed + "\t#").shows(`(^|\n)\$ edged ` + typed + rest + `#$`)
	}
}

func TestEachCompleterIsOfARealCommandOrFlag(t *testing.T) {
	known := map[string]bool{}
	for cmd := range commandsUnder(newRootCommand()) {
		path := strings.TrimPrefix(cmd.CommandPath(), "edged ")
		known[path] = true
		for place := range completers {
			if _, flag, ok := strings.Cut(place, "--"); ok && cmd.Flag(flag) != nil {
				known["--"+flag], known[path+" --"+flag] = true, true
			}
		}
	}
	for place := range completers {
		if !known[place] {
			t.Errorf("there is no %s to complete", place)
		}
	}
}
