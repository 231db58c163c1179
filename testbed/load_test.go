package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	got, err := Load(write(t, dir, "t.toml", "\ufeff"+strings.ReplaceAll(`
[nodes.z]
level = 2
tags = ["x"]
cpus = 0.5
memory = "64MiB"
memory_limit = "20MB"
[nodes."a.1"]
[links]
z."a.1" = { rate = "unlimited", loss = "25%" }
[default_link]
delay = "20ms"
rate = "5Mbit"
`, "\n", "\r\n")))
	must(t, err)
	want := Topology{
		Dir:     dir,
		Nodes:   []Node{{Name: "z", Level: 2, Tags: []string{"x"}, CPUs: 0.5, Memory: 64 << 20, Config: "memory_limit = '20MB'\n"}, {Name: "a.1"}},
		Links:   []Link{{"z", "a.1", Shape{Delay: 20 * time.Millisecond, Loss: 0.25}}},
		Default: Shape{Delay: 20 * time.Millisecond, Rate: 5e6},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// Each text follows two nodes, and is wrong on its last line.
var mistakes = []struct{ text, want string }{
	{"level = ", "straight quotes"},
	{"[nodes.a]", "already"},
	{"[nodes.A]", "name of an earlier node"},
	{`[nodes."../c"]`, "not a valid name"},
	{"[node.c]", "Did you mean nodes?"},
	{"[nodes]\nc = 1", "nodes.c must be a section"},
	{"cpu = 1", "Did you mean cpus?"},
	{"Level = 1", "Did you mean level?"},
	{"colour = 1", "those of edged.toml"},
	{"level = 10", "no level 10"},
	{"level = '1'", "level = 2"},
	{"tags = ['ok', 1]", `["clinic"]`},
	{"tags = ['a b']", "not a valid tag"},
	{"cpus = nan", "cpus = 0.5"},
	{"cpus = 0.001", "0.05"},
	{"disk = 64", `disk = "64MiB"`},
	{`disk = "1TiB"`, "4GiB"},
	{"memory = 512", `"512MiB"`},
	{"memory = '1MB'", "32MiB"},
	{"memory_limit = 'lots'", "on node b, memory_limit"},
	{"listen = '127.0.0.1:1'", "gives each node its addresses"},
	{"[nodes.b.tables.t]", "has no path"},
	{"[nodes.b.tables.t]\npath = 'x'\n\nlevel = 3", "above this node's level"},
	{"[nodes.b.tables.t]\npath = 'x'\ndelimeter = ';'", "Did you mean delimiter?"},
	{"[nodes.b.tables.t]\npath = 'x'\nmemory_limit = '1GB'", "just below [nodes.b]"},
	{"tables.T.path = 'x'\ntables.t.path = 'x'", "tables.T on line 3"},
	{"[links]\na.c = {}", "The nodes are: a, b."},
	{"[links]\na.a = {}", "to itself"},
	{"[links]\na.b = {}\nb.a = {}", "both directions"},
	{"[links]\na = '5ms'", "does not name two nodes"},
	{"[links]\n'a-b' = {delay = '4ms'}", "like this: a.b = {"},
	{"[links.'b.a']", "like this: b.a = {"},
	{"[nodes.a-1]\n[links]\na-1-b = {loss = '1%'}", "like this: a-1.b = {"},
	{"[links]\na = {delay = '4ms'}", "a dot between the nodes"},
	{"[links]\na.b = '5ms'", "must be a section"},
	{"[[links]]", "must be a section"},
	{"[links.a.b]\ndelay = 20", `"20ms"`},
	{"[links.a.b]\nrate = '1Mbit'\ndelay = '-1ms'", "0 to 10s"},
	{"[links.a.b]\nrate = '5MB'", `"5Mbit"`},
	{"[links.a.b]\nrate = '5bit'", "1kbit"},
	{"[links.a.b]\nloss = '0.5'", `"0.5%"`},
	{"[links.a.b]\nloss = 'NaN%'", "0% to 100%"},
	{"[links.a.b]\n[default_link]\nloss = '101%'", "0% to 100%"},
	{"[default_link]\nlatency = '1ms'", "delay, rate, loss"},
	{strings.Repeat("k.", 100_000) + "k = 1", "too deeply"},
}

func TestAMistakeGivesItsLine(t *testing.T) {
	for _, tc := range mistakes {
		path := write(t, t.TempDir(), "t.toml", "[nodes.a]\n[nodes.b]\n"+tc.text)
		_, err := Load(path)
		wantError(t, err, fmt.Sprintf("%s, line %d: ", path, 3+strings.Count(tc.text, "\n")), tc.want)
		if err != nil && (fault.From(err).Kind != fault.Invalid || fault.From(err).Remedy == "") {
			t.Errorf("%.40q: %#v is not invalid input with a remedy", tc.text, err)
		}
	}
}

func TestAWrongColumnTypeGivesItsLine(t *testing.T) {
	needSQL(t)
	const text = "[nodes.a]\n[nodes.a.tables.t]\ncolumns.z.type = 'DATE'\ncolumns.field.type = '%s'\npath = 'x.csv'\n"
	path := write(t, t.TempDir(), "t.toml", fmt.Sprintf(text, "NOPE"))
	_, err := Load(path)
	wantError(t, err, path+`, line 4: on node a, "NOPE" is not`, "VARCHAR")
	_, err = Load(write(t, t.TempDir(), "t.toml", fmt.Sprintf(text, "text")))
	must(t, err)
}

func TestLimits(t *testing.T) {
	var many strings.Builder
	for i := range 65 {
		fmt.Fprintf(&many, "[nodes.n%d]\n", i)
	}
	for text, want := range map[string]string{
		"":                           "no nodes",
		many.String():                "line 65: nodes.n64 is one node too many",
		strings.Repeat("#", 1<<20+1): "too large",
	} {
		_, err := Load(write(t, t.TempDir(), "t.toml", text))
		wantError(t, err, want)
	}
	_, err := Load(filepath.Join(t.TempDir(), "absent.toml"))
	wantError(t, err, "no such file")
}

func FuzzLoad(f *testing.F) {
	for _, tc := range mistakes[:len(mistakes)-1] {
		f.Add("[nodes.a]\n[nodes.b]\n" + tc.text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Load(write(t, dir, "t.toml", text)); err != nil && fault.From(err).Kind != fault.Invalid {
			t.Errorf("got %#v", err)
		}
	})
}
