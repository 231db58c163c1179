//go:build cgo

package edged_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
)

// step is some commands of the tutorial. If it is from a console block, output is what the page shows of it.
type step struct {
	commands, output string
	shown            bool
}

var tutorialBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")

func tutorialSteps(page string) (steps []step) {
	for _, block := range tutorialBlock.FindAllStringSubmatch(page, -1) {
		if block[1] == "sh" {
			steps = append(steps, step{commands: block[2]})
			continue
		}
		for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, output, _ := strings.Cut(exchange, "\n")
			// What it prints says whether it was meant to fail.
			steps = append(steps, step{commands: command + " || true", output: output, shown: true})
		}
	}
	return steps
}

// shows reports whether a command printed what the page has, where … stands for the rest of a line.
func (s step) shows(printed string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(s.output)), "…", ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(strings.TrimSpace(printed))
}

func TestTheTutorialGivesWhatItShows(t *testing.T) {
	testenv.Long(t)
	page, err := os.ReadFile("docs/tutorial.md")
	must(t, err)
	bin, home := t.TempDir(), t.TempDir()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, "./cmd/edged").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const between = "--- next step ---\n"
	steps := tutorialSteps(string(page))
	var script strings.Builder
	for _, s := range steps {
		fmt.Fprintf(&script, "%s\nprintf %%s '%s'\n", s.commands, between)
	}

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", script.String())
	shell.Dir, shell.Env = home, []string{"HOME=" + home, "PATH=" + bin + ":" + os.Getenv("PATH")}
	// If a step fails, the daemons outlive the shell and hold its output open.
	shell.SysProcAttr, shell.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	out, err := shell.CombinedOutput()
	if err != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // they may have gone already
		t.Fatalf("%v\n%s", err, out)
	}
	compared := 0
	for i, printed := range strings.Split(string(out), between)[:len(steps)] {
		if !steps[i].shown {
			continue
		}
		compared++
		if !steps[i].shows(printed) {
			t.Errorf("%s\nprints\n%s\nand the tutorial has\n%s", steps[i].commands, printed, steps[i].output)
		}
	}
	if compared == 0 {
		t.Error("the tutorial shows no output")
	}
}
