package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/reference"
)

var updateReference = flag.Bool("update-reference", false, "write "+commandsPage+" anew")

const (
	commandsPage = "../../docs/reference/commands.md"
	regenerate   = "go generate ./cmd/edged"
)

func TestThePageOfCommandsIsCurrent(t *testing.T) {
	want := reference.Markdown(newRootCommand(), regenerate)
	if *updateReference {
		must(t, os.WriteFile(commandsPage, []byte(want), 0o644))
	}
	got, err := os.ReadFile(commandsPage)
	must(t, err)
	if string(got) != want {
		t.Errorf("%s is stale: run %s", commandsPage, regenerate)
	}
}

func TestEveryCommandIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile(commandsPage)
	must(t, err)
	for _, cmd := range newRootCommand().Commands() {
		if cmd.Name() != "help" && !strings.Contains(string(manual), "\n## "+cmd.Name()+"\n") {
			t.Errorf("%s has no section on %s", commandsPage, cmd.Name())
		}
	}
}

func TestEveryCommandHasAManPage(t *testing.T) {
	dir := t.TempDir()
	must(t, reference.WriteManPages(newRootCommand(), dir, "1.2.0"))
	for cmd := range commandsUnder(newRootCommand()) {
		page, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		if !cmd.IsAvailableCommand() {
			if err == nil {
				t.Errorf("%s is not listed, and has a page", cmd.CommandPath())
			}
			continue
		}
		must(t, err)
		for _, want := range []string{"Generated from", `"edged 1.2.0"`, ".SH EXAMPLE"} {
			if !strings.Contains(string(page), want) {
				t.Errorf("the page of %s lacks %q:\n%s", cmd.CommandPath(), want, page)
			}
		}
	}
}
