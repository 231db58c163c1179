package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/privacy"
)

const (
	maxTables     = 256
	maxNameLength = 255
	maxSkip       = 1_000_000
	maxAside      = 100
)

type tableDocument struct {
	Path       string
	Table      string
	Nulls      []string
	Delimiter  string
	Quote      *string
	Escape     string
	Decimal    string
	Encoding   string
	DateFormat string `toml:"date_format"`
	Skip       *int
	Header     *bool
	Units      *int
	Footer     *int
	Growing    *bool
	Level      *privacy.Level
	Allow      *[]string
	Replica    string
	Columns    map[string]columnDocument
	Release    []releaseDocument
}

// globEscaper makes a folder's name match only itself. A backslash goes in a
// class, because doublestar.SplitPattern leaves an escaped one doubled.
var globEscaper = strings.NewReplacer(
	`\`, `[\\]`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func (c *Config) setTables(docs map[string]tableDocument) error {
	names := slices.Sorted(maps.Keys(docs))
	if len(names) > maxTables {
		return c.source.Invalid(keyPath{"tables"}, "has %d tables", len(names)).
			Fix("Keep at most %d; one table's path can match many files.", maxTables)
	}
	if err := c.checkSQLNames(keyPath{"tables"}, names); err != nil {
		return err
	}
	for _, name := range names {
		t, err := c.table(name, docs[name])
		if err != nil {
			return err
		}
		c.Tables = append(c.Tables, t)
	}
	return c.checkSubtraction()
}

func (c *Config) table(name string, doc tableDocument) (t tablespec.Table, err error) {
	at := keyPath{"tables", name}
	t = tablespec.Table{
		Name: name, Line: c.source.Line(at),
		Table: doc.Table, Nulls: doc.Nulls, Delimiter: doc.Delimiter, Quote: doc.Quote, Escape: doc.Escape, Decimal: doc.Decimal,
		Encoding: strings.ToLower(doc.Encoding), DateFormat: doc.DateFormat,
		Skip: doc.Skip, Header: doc.Header, Units: doc.Units, Footer: doc.Footer, Growing: doc.Growing,
		Replica: doc.Replica, Declared: labels.Declared{Level: doc.Level},
	}
	if err := c.checkOptions(at, t); err != nil {
		return t, err
	}
	if t.Allow, err = c.allowList(at.With("allow"), doc.Allow); err != nil {
		return t, err
	}
	if err := c.setColumns(&t, at.With("columns"), doc.Columns); err != nil {
		return t, err
	}
	if err := c.setReleases(&t, at.With("release"), doc.Release); err != nil {
		return t, err
	}
	t.Path, err = c.pattern(at, doc.Path)
	return t, err
}

func isSign(text string) bool { return len(text) == 1 && strings.ContainsAny(text, "\"'`\\^~") }

func within(n *int, most int) bool { return n != nil && *n >= 0 && *n <= most }

func (c *Config) checkOptions(at keyPath, t tablespec.Table) error {
	_, encoded := charset.Lookup(t.Encoding)
	for _, option := range []struct {
		name string
		ok   bool
		want string
	}{
		{"delimiter", utf8.RuneCountInString(t.Delimiter) == 1 && !strings.ContainsAny(t.Delimiter, "\r\n\"\x00"),
			`one character, such as ";", or "\t" in double quotes for a tab`},
		{"decimal", t.Decimal == "." || t.Decimal == ",", `"." or ","`},
		{"quote", t.Quote != nil && *t.Quote != cmp.Or(t.Delimiter, ",") && (*t.Quote == "" || isSign(*t.Quote)), `"'" for single quotes, or "" for none`},
		{"escape", isSign(t.Escape) && t.Escape != t.Delimiter, `'\' for a backslash`},
		{"encoding", encoded, `a name such as "windows-1252", "latin-1", "gbk" or "utf-16le"`},
		{"date_format", tabular.CheckDateFormat(t.DateFormat) == nil, `a strptime format, such as "%d/%m/%Y"`},
		{"skip", within(t.Skip, maxSkip), "a number of lines from 0 to 1000000"},
		{"units", within(t.Units, maxAside), "a number of rows from 0 to 100"},
		{"footer", within(t.Footer, maxAside), "a number of rows from 0 to 100"},
		{"table", t.Table != "" && !strings.ContainsRune(t.Table, 0), "the name of a table or a view in the SQLite file"},
		{"level", t.Level != nil && *t.Level >= 0 && *t.Level <= privacy.MaxLevel, "a level from 0 to 9"},
		{"replica", pki.CheckName(t.Replica) == nil, `a name such as a node could have, like "north"`},
	} {
		if key := at.With(option.name); c.source.Has(key) && !option.ok {
			return c.source.Invalid(key, "has a value that it cannot take").Fix("Set it to %s.", option.want)
		}
	}
	return nil
}

func (c *Config) pattern(table keyPath, path string) (string, error) {
	at := table.With("path")
	path, e := tomlfile.Slashed(path)
	switch {
	case e != nil:
		return "", c.source.Invalid(at, "%s", e.Cause).Fix("%s", e.Remedy)
	case path == "":
		return "", c.source.Invalid(table, "has no path").Fix(`Name its files, like this: path = "visits/*.csv"`)
	case strings.HasPrefix(path, "~/"):
		return "", c.source.Invalid(at, "starts with ~, which only a shell expands").Fix("Write the folder out in full.")
	case strings.Contains(path, "://"):
		return "", c.source.Invalid(at, "is a URL").Fix("Name files on this machine.")
	case !doublestar.ValidatePattern(path):
		return "", c.source.Invalid(at, "is %q, which is not a valid pattern", path).
			Fix(`Close each [ and {, or put a backslash before one that is part of a name.`)
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case strings.Contains(c.File, `\`) && strings.Contains(path, "{"):
		// To expand braces, doublestar reads the folder's name as a pattern again.
		return "", c.source.Invalid(at, "has braces, which cannot be matched under a folder with a backslash in its name").
			Fix("Rename the folder, or match the files with * instead.")
	}
	return filepath.Join(globEscaper.Replace(filepath.Dir(c.File)), path), nil
}

func (c *Config) allowList(at keyPath, terms *[]string) (privacy.List, error) {
	if terms == nil {
		return nil, nil
	}
	if e := pki.CheckAllow(*terms); e != nil {
		return nil, c.source.Invalid(at, "%s", e.Cause).Fix("%s", e.Remedy)
	}
	return append(privacy.List{}, *terms...), nil
}

// checkSQLNames checks the names of a section's tables or columns.
func (c *Config) checkSQLNames(in keyPath, names []string) error {
	seen := make(map[string]keyPath, len(names))
	for _, name := range names {
		at := in.With(name)
		if name == "" || len(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
			return c.source.Invalid(at, "is not a usable name").Fix("Use 1 to %d bytes of printable text.", maxNameLength)
		}
		if other, ok := seen[strings.ToLower(name)]; ok {
			if c.source.Line(other) > c.source.Line(at) {
				at, other = other, at
			}
			return c.source.Invalid(at, "differs only in letter case from %s on line %d", other, c.source.Line(other)).
				Fix("Rename or remove one, since SQL cannot tell them apart.")
		}
		seen[strings.ToLower(name)] = at
	}
	return nil
}
