package job

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/privacy"
)

const staged = `input = "big.csv"
output = "/results"
level = 1
allow = []
attempts = 5

[split]
by = "csv"
records = 100

[[stages]]
wasm = "bin/clean.wasm"
args = ["{unit}"]
memory = "64MiB"

[stages.require]
tags = ["camera"]
arch = ["arm64"]
memory = "1GB"
max_delay = "50ms"
min_speed = 2
min_share = 0

[[stages]]
command = "ocr"
max_output = "1MB"
require.min_share = 0.5

[[stages]]
command = "ocr"
timeout = "2m"

[gather]
file = "all.csv"
command = "sort"
`

func loadText(t *testing.T, dir, text string) (Spec, error) {
	t.Helper()
	path := filepath.Join(dir, "job.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestEveryKeyHoweverSaved(t *testing.T) {
	dir, usual := t.TempDir(), Require{MaxDelay: time.Second, MinShare: 0.1}
	want := Spec{
		Input: dir + "/big.csv", Output: "/results", Level: new(privacy.Level(1)), Allow: privacy.List{}, Attempts: 5,
		Cut: &partition.Cut{CSV: true, Records: 100},
		Stages: []Stage{
			{
				Name: "clean.wasm", Wasm: dir + "/bin/clean.wasm", Args: []string{"{unit}"}, Timeout: 10 * time.Minute, Memory: 64 << 20, MaxOutput: 1 << 30,
				Require: Require{[]string{"camera"}, []string{"arm64"}, 1e9, 50 * time.Millisecond, 2, AnyShare},
			},
			{Name: "ocr", Command: "ocr", MaxOutput: 1e6, Require: Require{MaxDelay: time.Second, MinShare: 0.5}},
			{Name: "ocr-3", Command: "ocr", Timeout: 2 * time.Minute, MaxOutput: 1 << 30, Require: usual},
		},
		Gather: &Gather{File: "all.csv", Stage: &Stage{Name: "sort", Command: "sort", MaxOutput: 1 << 30, Require: usual}},
	}
	crlf := strings.ReplaceAll(staged, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for _, text := range []string{staged, crlf, "\ufeff" + staged, utf16} {
		if got, err := loadText(t, dir, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
		}
	}

	var journalled Spec
	if text, _ := json.Marshal(want); json.Unmarshal(text, &journalled) != nil {
		t.Fatalf("cannot read %s", text)
	}
	if again, err := journalled.Resolve(); err != nil || !reflect.DeepEqual(again, want) {
		t.Errorf("after JSON, got %+v, %v", again, err)
	}
}

func TestGridWithItsStageAtTheTop(t *testing.T) {
	s, err := loadText(t, t.TempDir(), `command = "fit"
args = ["--z={z}", "{a}{unit}", "{other} {{z}}"]
[grid]
z = [1_000, 0x10, +1.0, 1e-3, true, 2026-01-02]
a = ["{z}"]
`)
	if err != nil {
		t.Fatal(err)
	}
	units, err := partition.Grid(s.Grid)
	if err != nil {
		t.Fatal(err)
	}
	for i, z := range []string{"1000", "16", "1.0", "1e-3", "true", `"2026-01-02"`} {
		if got := string(units[i].Text()); got != `{"z":`+z+`,"a":"{z}"}`+"\n" {
			t.Errorf("got %s, want %s", got, z)
		}
	}
	if got := s.Stages[0].Arguments(units[1]); !slices.Equal(got, []string{"--z=16", "{z}z=16,a=%7Bz%7D", "{other} {16}"}) {
		t.Errorf("got %q", got)
	}
}

func wantInvalid(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != fault.Invalid || fault.From(err).Remedy == "" || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q and a remedy", err, want)
	}
}

func TestBadFiles(t *testing.T) {
	const top, stage = "command = 'c'\n", "[[stages]]\ncommand = 'c'\n"
	for text, want := range map[string]string{
		"":                                       "line 1: command is missing",
		top + "inptu = 'a'":                      "line 2: inptu is an unknown key.\nDid you mean input?",
		top + "command = 'd'":                    "line 2",
		top + "wasm = 'a'":                       "line 2: wasm cannot go with a command",
		top + stage:                              "line 1: command is at the top",
		"command = 'xz -9'":                      "cannot be a command's name",
		top + "input = '~/a'":                    "line 2: input starts with ~",
		top + "input = 'a'\noutput = 'a/'":       "line 3: output is the same as the input",
		top + "attempts = 0":                     "line 2: attempts is 0",
		top + "level = 10":                       "line 2: level is 10",
		top + "allow = ['*']":                    "line 2: allow has",
		top + "args = [1]":                       "line 2: args must be a list of texts",
		top + "memory = '1GB'":                   "move it below [require]",
		"wasm = 'a'\nmemory = '5GiB'":            "line 2: memory is out of range",
		"wasm = 'a'\ntimeout = '0s'":             "line 2: timeout",
		"[stages]":                               "Start each with the line [[stages]]",
		"[stages.require]":                       "[[stages]]",
		"stages = [{command = 'c'},\n{}]":        "line 2: stages[2].command is missing",
		stage + "[[stages]]":                     "line 3: stages[2].command is missing",
		stage + stage + "timeout = '5'":          "line 5: stages[2].timeout",
		stage + "tags = ['a']":                   "Move it below a line [stages.require]",
		stage + "output = 'a'":                   "Move it above",
		stage + "max_output = '17GiB'":           "line 3: stages[1].max_output",
		strings.Repeat(stage+"name = 'n'\n", 2):  "a name of its own",
		strings.Repeat(stage, 17):                "line 33: stages[17] is one stage too many",
		top + "require.arch = ['aarch64']":       `Write "arm64"`,
		top + "require.min_share = -1":           "line 2: require.min_share",
		top + "require.min_speed = nan":          "line 2: require.min_speed",
		top + "[split]":                          "line 2: split does not say how",
		top + "split.by = 'rows'":                `"lines" or "csv"`,
		top + "split = {by='file', records=1}":   "no effect",
		top + "split = {by='csv', size='4'}":     "not a size",
		top + "[grid]":                           "no parameters",
		top + "[grid]\na = 1":                    "line 3: grid.a must be a list",
		top + "[grid]\na = []":                   "line 3: grid.a",
		top + "grid.a = [1, 0x1]":                "twice",
		top + "grid.a = [inf]":                   "neither a number",
		top + "grid.a = [1]\ngrid.a = [2]":       "line 3",
		top + "grid.unit = [1]":                  "Rename",
		top + "grid.a = [1]\ninput = 'a'":        "line 3: input cannot go with a grid",
		top + "grid.a = [1]\nfollow = true":      "line 3: follow cannot go with a grid",
		top + "[gather]":                         "line 2: gather has no file",
		top + "gather.file = '../a'":             "not a plain name",
		top + "gather = {file='a', args=[]}":     "gather.command is missing",
		top + "follow = true\ngather.file = 'a'": "line 3: gather cannot go with follow",
	} {
		_, err := loadText(t, t.TempDir(), text)
		wantInvalid(t, err, want)
	}
	_, err := Load(filepath.Join(t.TempDir(), "absent.toml"))
	wantInvalid(t, err, "cannot read the job file")
}

func TestResolve(t *testing.T) {
	given := Spec{Input: "in", Cut: &partition.Cut{}, Stages: []Stage{{Wasm: "a.wasm"}}}
	_, err := given.Resolve()
	wantInvalid(t, err, "output is missing")
	given.Output = "out"
	s, err := given.Resolve()
	if err != nil || !filepath.IsAbs(s.Input) || s.Attempts != 3 || s.Cut.Size != 4e6 || s.Stages[0].Memory != 128<<20 || s.Stages[0].Check() != nil {
		t.Errorf("got %+v, %v", s, err)
	}
	if given.Cut.Size != 0 || given.Stages[0].Name != "" {
		t.Error("the caller's spec has changed")
	}
	s.Stages[0].Memory = 0
	wantInvalid(t, s.Stages[0].Check(), "memory is out of range")
}

func TestPathsTypedOnWindows(t *testing.T) {
	dir := t.TempDir()
	spec, err := loadText(t, dir, "\ufeffinput = 'in\\frames'\r\noutput = \"..\\\\out\"\r\nwasm = '.\\bin\\a.wasm'\r\n")
	if err != nil || spec.Input != dir+"/in/frames" || spec.Output != filepath.Dir(dir)+"/out" || spec.Stages[0].Wasm != dir+"/bin/a.wasm" {
		t.Errorf("got %+v, %v", spec, err)
	}
	for path, want := range map[string]string{`"in\frames"`: "control character", `"in\photos"`: "with slashes", `'D:\in'`: "a drive"} {
		if _, err := loadText(t, dir, "command = 'ocr'\ninput = "+path); err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", path, err, want)
		}
	}
}
