package config

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/privacy"
)

const everyKey = `listen = "127.0.0.1:0"
peers = ["192.0.2.7:7420", "lab.example:1", "[2001:db8::7]:7420"]
advertise = ["192.0.2.9:7420"]
mdns = false
memory_limit = "1.5 GiB"

[links.lab]
rate = "5Mbit"

[tables.visits]
path = "visits/*.csv"
nulls = ["NA", ""]
delimiter = "\t"
decimal = ","
encoding = "Latin-1"
skip = 0
header = false
date_format = "%d/%m/%Y"
level = 1
allow = ["tag:clinic", "lab"]
replica = "north"
columns.age = { type = "INTEGER" }

[tables.visits.columns."Größe (m)"]
type = "DOUBLE"

[tables]
open = { path = "/data/open.parquet" }
home = { path = "../home.jsonl", allow = [] }
`

func load(t *testing.T, dir, text string) (*Config, error) {
	t.Helper()
	path := filepath.Join(dir, FileName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func wantInvalid(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	if e := fault.From(err); e.Kind != fault.Invalid || e.Remedy == "" {
		t.Errorf("got %#v, want an invalid-input error with a remedy", e)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func TestEveryKeyHoweverSaved(t *testing.T) {
	crlf := strings.ReplaceAll(everyKey, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"clean": everyKey, "crlf": crlf, "bom": "\ufeff" + everyKey, "utf-16": utf16} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			got, err := load(t, dir, text)
			if err != nil {
				t.Fatal(err)
			}
			want := &Config{
				File:        filepath.Join(dir, FileName),
				Listen:      netip.MustParseAddrPort("127.0.0.1:0"),
				Peers:       []string{"192.0.2.7:7420", "lab.example:1", "[2001:db8::7]:7420"},
				Advertise:   []string{"192.0.2.9:7420"},
				MemoryLimit: 3 << 29,
				Rates:       map[string]float64{"lab": 625_000},
				Tables: []tablespec.Table{
					{Name: "home", Line: 29, Path: filepath.Dir(dir) + "/home.jsonl", Declared: labels.Declared{Allow: privacy.List{}}},
					{Name: "open", Line: 28, Path: "/data/open.parquet"},
					{
						Name: "visits", Line: 10, Path: dir + "/visits/*.csv", Nulls: []string{"NA", ""},
						Delimiter: "\t", Decimal: ",", Encoding: "latin-1", DateFormat: "%d/%m/%Y",
						Skip: new(0), Header: new(false), Replica: "north",
						Declared: labels.Declared{Level: new(privacy.Level(1)), Allow: privacy.List{"tag:clinic", "lab"}},
						Types:    []tablespec.ColumnType{{Column: "Größe (m)", Type: "DOUBLE", Line: 25}, {Column: "age", Type: "INTEGER", Line: 22}},
					},
				},
				Digest: got.Digest, Slots: got.Slots, source: got.source,
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestNoFileGivesDefaults(t *testing.T) {
	c, err := Load(filepath.Join(t.TempDir(), FileName))
	if err != nil {
		t.Fatal(err)
	}
	if c.Listen.String() != "0.0.0.0:7420" || !c.MDNS || c.MemoryLimit < minMemoryLimit || c.MemoryLimit >= host.Memory() {
		t.Errorf("got %+v", c)
	}
}

func TestLinkToMissingFileIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.Symlink("unmounted/edged.toml", path); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path)
	wantInvalid(t, err, "cannot read the config")
}

func TestBadFiles(t *testing.T) {
	const table = "[tables.t]\npath = 't.csv'\n"
	var many strings.Builder
	for i := range maxTables + 1 {
		fmt.Fprintf(&many, "tables.t%d.path = 't.csv'\n", i)
	}
	for _, tc := range []struct{ text, cause, remedy string }{
		{"\nlisen = ':1'", "line 2: lisen is an unknown key", "Did you mean listen?"},
		{"[table.t]", "line 1: table is an unknown key", "Did you mean tables?"},
		{table + "level = 3\nLevel = 0", "line 4: tables.t.Level is an unknown key", "Did you mean level?"},
		{table + "mdns = false", "line 3: tables.t.mdns is an unknown key", "Move it above"},
		{"links.a = {\n speed = 1 }", "line 2: links.a.speed is an unknown key", "The keys here are: rate."},

		{"http_listen = ':1'", "line 1: http_listen is not on loopback, so it needs TLS", "edged tls"},
		{"pg_listen = '192.0.2.7:1'", "pg_listen is not on loopback", "tls_cert and tls_key"},
		{"tls_cert = 'a.crt'", "tls_cert has no tls_key", "Name"},
		{"tls_key = 'a.key'", "tls_key has no tls_cert", "Name"},
		{"pg_listen = 'localhost'", "not an IP address and a port", "127.0.0.1:7422"},
		{table + "table = ''", "line 3: tables.t.table", "SQLite"},
		{table + "quote = ','", "tables.t.quote", "for none"},
		{table + "escape = 'ab'", "tables.t.escape", "backslash"},
		{table + "footer = 101", "tables.t.footer", "0 to 100"},
		{table + "date_format = '%d/%m'", "tables.t.date_format", "strptime"},

		{"mdns = 'no'", "mdns must be true or false", "mdns = false"},
		{"[mdns]", "mdns must be true or false", ""},
		{"mdns.on = true", "mdns must be true or false", ""},
		{"peers = 'a:1'", "peers must be a list", ""},
		{"peers = [1]", "peers must be a list", ""},
		{"peers = [{a = 1}]", "peers must be a list", ""},
		{"[[tables]]", "tables must be a section", "[tables.NAME]"},
		{"[tables]\nt = 't.csv'", "line 2: tables.t must be a section", "[tables.t]"},
		{"mdns = true\nmdns = false", "line 2", "each key once"},
		{"\n\nlisten = “:1”", "line 3", "straight quotes"},
		{table + "skip = 99999999999999999999", "line 3", ""},
		{"peers = " + strings.Repeat("[", 500_000), "line 1", ""},
		{strings.Repeat("#", tomlfile.MaxSize+1), "too large", "1 MiB"},

		{"listen = '7420'", `listen is "7420"`, ""},
		{"listen = ''", `listen is ""`, ""},
		{"listen = ':70000'", "not an IP address and a port", ""},
		{"peers = ['192.0.2.7']", `peers has "192.0.2.7"`, ""},
		{"peers = ['192.0.2.700:1']", "peers has", ""},
		{"peers = ['a:0']", "peers has", ""},
		{"advertise = ['0.0.0.0:7420']", "advertise has", ""},
		{"advertise = [" + strings.Repeat("'a:1',", maxAdvertise+1) + "]", "has 17 addresses", "at most 16"},
		{"memory_limit = '256'", "not a size", ""},
		{"memory_limit = '1,5GB'", "not a size", ""},
		{"memory_limit = '1kB'", "not a size", ""},
		{"[links.lab]", "links.lab has no rate", ""},
		{"links.lab.rate = '5MB'", "not a rate", ""},
		{"links.lab.rate = '0Mbit'", "not a rate", ""},
		{"links.'a b'.rate = '1Mbit'", `links."a b" cannot be`, ""},

		{"[tables.t]", "line 1: tables.t has no path", ""},
		{"tables.''.path = 'a'", "not a usable name", ""},
		{"tables.t.path = 'a[.csv'", "not a valid pattern", ""},
		{`tables.t.path = "data\visits.csv"`, "line 1", "with slashes"},
		{`tables.t.path = "C:\Users\a.csv"`, "line 1", "with slashes"},
		{`tables.t.path = "data\new.csv"`, `tables.t.path is "data\new.csv", which has a control character`, "with slashes"},
		{`tables.t.path = 'C:\data\a.csv'`, "a drive or a share of Windows", "on this machine"},
		{`tables.t.path = '\\server\a.csv'`, "a drive or a share of Windows", ""},
		{"mdns = true\n# caf\xe9\r\n", "line 2", "Save the file as UTF-8"},
		{"m\x00d\x00n\x00s\x00", "line 1", "Save the file as UTF-8"},
		{"mdns = true\rpeers = []\r", "line 1", "line endings"},
		{"\nmdns\u00a0= true", "line 2", "no-break space"},
		{"tables.t.path = '~/a.csv'", "starts with ~", ""},
		{"tables.t.path = 's3://a/b.csv'", "is a URL", ""},
		{many.String(), "has 257 tables", "at most 256"},
		{table + "[tables.T]\npath = 'u.csv'", "line 3: tables.T differs only in letter case from tables.t on line 1", ""},
		{table + "columns.a.type = 'INT'\ncolumns.A.type = 'INT'", "line 4: tables.t.columns.A differs only", ""},
		{table + "[tables.t.columns.a]", "has no type", ""},
		{table + "level = 10", "line 3: tables.t.level", "0 to 9"},
		{table + "level = -1", "tables.t.level", "0 to 9"},
		{table + "skip = -1", "tables.t.skip", ""},
		{table + `delimiter = '\t'`, "tables.t.delimiter", "double quotes"},
		{table + "decimal = ';'", "tables.t.decimal", ""},
		{table + "encoding = 'ebcdic'", "tables.t.encoding", "latin-1"},
		{table + "date_format = 'dd/mm/yyyy'", "tables.t.date_format", "%d/%m/%Y"},
		{table + "replica = ''", "tables.t.replica", ""},
		{table + "allow = ['tag:']", `line 3: tables.t.allow has "tag:"`, ""},
		{table + "allow = ['tags:clinic']", "neither a member's name nor a tag", ""},
		{table + "allow = ['a, b']", "neither", ""},
		{table + "allow = ['*']", "neither", ""},
	} {
		t.Run(tc.cause, func(t *testing.T) {
			_, err := load(t, t.TempDir(), tc.text)
			wantInvalid(t, err, FileName, tc.cause, tc.remedy)
		})
	}
}

func TestTableAboveItsNode(t *testing.T) {
	c, err := load(t, t.TempDir(), everyKey)
	if err != nil {
		t.Fatal(err)
	}
	if err := c.CheckLevel(1); err != nil {
		t.Error(err)
	}
	wantInvalid(t, c.CheckLevel(0), "line 19: tables.visits.level is 1, above this node's level of 0")
}

func TestFolderNameIsNotAPattern(t *testing.T) {
	root := t.TempDir()
	// Each name, read as a pattern, would match "ab" or nothing.
	for _, name := range []string{"ab", "a*", "a?", "a[b]", "a{b,c}", `a\b`, `a\*`, `x\/a[b]/{c}`, `ab\`} {
		dir := filepath.Join(root, name)
		file := filepath.Join(dir, "t.csv")
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for _, path := range []string{"t.csv", "*.csv", "**/t.{csv,tsv}"} {
			c, err := load(t, dir, "tables.t.path = '"+path+"'")
			if strings.Contains(name, `\`) && strings.Contains(path, "{") {
				wantInvalid(t, err, "has braces")
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			if got, err := doublestar.FilepathGlob(c.Tables[0].Path); err != nil || !slices.Equal(got, []string{file}) {
				t.Errorf("%s matches %q (%v), want %s", c.Tables[0].Path, got, err, file)
			}
		}
	}
}

func TestPathsTypedOnWindows(t *testing.T) {
	for typed, want := range map[string]string{
		`'data\visits.csv'`: "data/visits.csv", `"data\\*.csv"`: "data/*.csv", `'.\data\**\[0-9].csv'`: "data/**/[0-9].csv", `'a\[1\].csv'`: `a\[1\].csv`,
	} {
		dir := t.TempDir()
		c, err := load(t, dir, "\ufeff[tables.t]\r\npath = "+typed+"\r\n")
		if err != nil || c.Tables[0].Path != dir+"/"+want {
			t.Errorf("%s gives %+v, %v; want %s", typed, c, err, want)
		}
	}
}

func TestKeepFixed(t *testing.T) {
	running, err := load(t, t.TempDir(), everyKey)
	if err != nil {
		t.Fatal(err)
	}
	next, err := load(t, t.TempDir(), "peers = ['new:1']")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := next.KeepFixed(running), []string{"listen", "advertise", "mdns", "memory_limit"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if again := next.KeepFixed(running); again != nil || !slices.Equal(next.Peers, []string{"new:1"}) {
		t.Errorf("%q still differ, and peers is %q", again, next.Peers)
	}
}
