package config

import (
	"reflect"
	"runtime"
	"testing"
	"time"

	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

func TestCommands(t *testing.T) {
	dir := t.TempDir()
	c, err := load(t, dir, `offload.slots = 0
commands.ocr.run = ["tesseract", "--x={args}"]
[commands.mine]
run = ["bin/mine", "{args}"]
timeout = "2m"
level = 2
allow = []
`)
	if err != nil {
		t.Fatal(err)
	}
	want := []job.Command{
		{Name: "mine", Run: []string{dir + "/bin/mine", job.ArgsPlaceholder}, Timeout: 2 * time.Minute, Level: new(privacy.Level(2)), Allow: privacy.List{}},
		{Name: "ocr", Run: []string{"tesseract", "--x={args}"}, Timeout: job.DefaultTimeout},
	}
	if c.Slots != 0 || !reflect.DeepEqual(c.Commands, want) || !want[0].TakesArgs() || want[1].TakesArgs() {
		t.Errorf("got %d slots and %+v", c.Slots, c.Commands)
	}
	next, err := load(t, dir, "")
	if err != nil || next.KeepFixed(c) != nil || next.Slots != min(runtime.NumCPU(), maxSlots) || next.Commands != nil {
		t.Errorf("a reload gave %+v, %v", next, err)
	}
}

func TestBadCommands(t *testing.T) {
	const command = "[commands.c]\nrun = ['cat']\n"
	for text, want := range map[string]string{
		"slots = 2":                                  "Move it below a line [offload].",
		"offload.slots = -1":                         "offload.slots is -1",
		"\n[commands.c]":                             "line 2: commands.c.run names no program",
		"commands.c.run = 'cat'":                     "must be a list",
		"commands.'a b'.run = ['cat']":               "not a usable name",
		"commands.c.run = ['xz -9']":                 "no shell will split it",
		"commands.c.run = ['{args}']":                "let a peer choose the program",
		"commands.c.run = ['a', '{args}', '{args}']": "twice",
		command + "timeout = '0s'":                   "line 3: commands.c.timeout",
		command + "level = 10":                       "line 3: commands.c.level",
		command + "allow = ['*']":                    "line 3: commands.c.allow",
	} {
		_, err := load(t, t.TempDir(), text)
		wantInvalid(t, err, want)
	}
}
