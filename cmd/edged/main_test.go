package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWrongUsage(t *testing.T) {
	for _, tc := range []struct {
		args          []string
		cause, remedy string
	}{
		{[]string{"pers", "--dir", "x"}, `unknown command "pers"`, "Did you mean peers?"},
		{[]string{"frobnicate"}, "unknown command", "edged --help"},
		{[]string{"peers", "--colour"}, "unknown flag: --colour", "edged peers --help"},
		{[]string{"peers", "--format", "xml"}, "table, csv, json and jsonl", ""},
		{[]string{"status", "--dir", ""}, "it is empty", ""},
		{[]string{"status", "--dir", "main.go"}, "not a folder", ""},
		{[]string{"status", "extra"}, `takes no argument, so "extra"`, "edged status"},
		{[]string{"init"}, `"name" not set`, "edged init --help"},
		{[]string{"init", "--name", "a", "--level", "high"}, "--level", ""},
		{[]string{"invite", "--name", "a", "--ttl", "0s"}, "above zero", ""},
		{[]string{"invite", "--name", "a", "--ttl", "soon"}, "such as 30m", ""},
		{[]string{"join"}, "`edged join` needs TOKEN", `edged join "$(ssh`},
		{[]string{"testbed", "link", "a"}, "`edged testbed link` needs OTHER", "edged testbed link office barn"},
		{[]string{"testbed", "kill"}, "needs NODE.\n", "edged testbed kill barn"},
		{[]string{"query", "SELECT", "1"}, `"1" is one too many`, "in quotes"},
		{[]string{"member", "revoke", "a", "b"}, `takes only NAME, so "b" is one too many`, "edged member revoke van"},
		{[]string{"member", "expel"}, `unknown command "expel"`, "edged member --help"},
		{[]string{"completion", "tcsh"}, `unknown command "tcsh"`, "edged completion --help"},
		{[]string{"peers", "--\x1b[2J"}, `\x1b[2J`, ""},
	} {
		r := edged(t, tc.args...)
		r.fails(2, tc.cause, tc.remedy)
		if !strings.HasPrefix(r.stderr, "edged: ") || strings.Count(r.stderr, "\n") != 2 {
			t.Errorf("want a line of cause and a line of remedy, got %q", r.stderr)
		}
	}
}

func TestVersion(t *testing.T) {
	if got := edged(t, "--dir", t.TempDir(), "version").ok(); !strings.HasPrefix(got, "edged ") || !strings.Contains(got, "protocol") {
		t.Errorf("got %q", got)
	}
}

func TestDefaultDir(t *testing.T) {
	service := t.TempDir()
	absent := filepath.Join(service, "absent")
	for _, tc := range []struct{ env, service, xdg, want string }{
		{"/env", service, "/xdg", "/env"},
		{"", service, "/xdg", service},
		{"", absent, "/xdg", "/xdg/edged"},
		{"", absent, "", ""},
	} {
		t.Setenv("EDGED_DIR", tc.env)
		t.Setenv("XDG_CONFIG_HOME", tc.xdg)
		t.Setenv("HOME", "")
		if got, err := defaultDir(tc.service); got != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%+v: got %q, %v", tc, got, err)
		}
	}
}

func TestFlagOutranksEnvironment(t *testing.T) {
	byEnv, byFlag := t.TempDir(), t.TempDir()
	command(t, "status").env("EDGED_DIR="+byEnv).start().wait().fails(4, byEnv)
	command(t, "status", "--dir", byFlag).env("EDGED_DIR="+byEnv).start().wait().fails(4, byFlag)
}

func TestNoDaemon(t *testing.T) {
	n := newNode(t, spec{name: "a"})
	n.run("init", "--name", "a").ok()
	for _, args := range [][]string{{"status"}, {"peers"}, {"invite", "--name", "b"}} {
		n.run(args[0], args[1:]...).fails(4, "no daemon is running", "edged run --dir "+n.dir)
	}
}
