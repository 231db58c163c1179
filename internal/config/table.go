package config

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/source/labels"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/privacy"
)

const (
	maxTables = 256
	maxSkip   = 1_000_000
	// maxExtraRows bounds the rows of units, and those of a footer.
	maxExtraRows = 100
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

func readTables(section key, docs map[string]tableDocument) (tables []tablespec.Table, err error) {
	names := slices.Sorted(maps.Keys(docs))
	if len(names) > maxTables {
		return nil, section.invalid("has %d tables", len(names)).Fix("Keep at most %d; one table's path can match many files.", maxTables)
	}
	if err := section.checkSQLNames(names); err != nil {
		return nil, err
	}
	for _, name := range names {
		t, err := readTable(section.with(name), name, docs[name])
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, checkSubtraction(section.file, tables)
}

func readTable(at key, name string, doc tableDocument) (t tablespec.Table, err error) {
	t = tablespec.Table{
		Name: name, Line: at.line(),
		Table: doc.Table, Nulls: doc.Nulls, Delimiter: doc.Delimiter, Quote: doc.Quote, Escape: doc.Escape, Decimal: doc.Decimal,
		Encoding: strings.ToLower(doc.Encoding), DateFormat: doc.DateFormat,
		Skip: doc.Skip, Header: doc.Header, Units: doc.Units, Footer: doc.Footer, Growing: doc.Growing,
		Replica: doc.Replica, Declared: labels.Declared{Level: doc.Level},
	}
	if err := checkOptions(at, t); err != nil {
		return t, err
	}
	t.Allow, err = at.with("allow").allowList(doc.Allow)
	if err != nil {
		return t, err
	}
	t.Types, t.Labels, err = readColumns(at.with("columns"), doc.Columns)
	if err != nil {
		return t, err
	}
	t.Releases, err = readReleases(at.with("release"), doc.Release)
	if err != nil {
		return t, err
	}
	t.Path, err = readPattern(at, doc.Path)
	return t, err
}

func isQuoteChar(text string) bool { return len(text) == 1 && strings.ContainsAny(text, "\"'`\\^~") }

func within(n *int, most int) bool { return n != nil && *n >= 0 && *n <= most }

func checkOptions(at key, t tablespec.Table) error {
	_, knownEncoding := charset.Lookup(t.Encoding)
	for _, option := range []struct {
		name string
		ok   bool
		want string
	}{
		{"delimiter", utf8.RuneCountInString(t.Delimiter) == 1 && !strings.ContainsAny(t.Delimiter, "\r\n\"\x00"),
			`one character, such as ";", or "\t" in double quotes for a tab`},
		{"decimal", t.Decimal == "." || t.Decimal == ",", `"." or ","`},
		{"quote", t.Quote != nil && *t.Quote != cmp.Or(t.Delimiter, ",") && (*t.Quote == "" || isQuoteChar(*t.Quote)), `"'" for single quotes, or "" for none`},
		{"escape", isQuoteChar(t.Escape) && t.Escape != t.Delimiter, `'\' for a backslash`},
		{"encoding", knownEncoding, `a name such as "windows-1252", "latin-1", "gbk" or "utf-16le"`},
		{"date_format", tabular.CheckDateFormat(t.DateFormat) == nil, `a strptime format, such as "%d/%m/%Y"`},
		{"skip", within(t.Skip, maxSkip), "a number of lines from 0 to 1000000"},
		{"units", within(t.Units, maxExtraRows), "a number of rows from 0 to 100"},
		{"footer", within(t.Footer, maxExtraRows), "a number of rows from 0 to 100"},
		{"table", t.Table != "" && !strings.ContainsRune(t.Table, 0), "the name of a table or a view in the SQLite file"},
		{"level", t.Level != nil && isLevel(*t.Level), "a level from 0 to 9"},
		{"replica", pki.CheckName(t.Replica) == nil, `a name such as a node could have, like "north"`},
	} {
		if setting := at.with(option.name); setting.isSet() && !option.ok {
			return setting.invalid("has a value that it cannot take").Fix("Set it to %s.", option.want)
		}
	}
	return nil
}

// readPattern returns a table's path as an absolute pattern.
func readPattern(table key, path string) (string, error) {
	at := table.with("path")
	path, err := at.slashed(path)
	switch {
	case err != nil:
		return "", err
	case path == "":
		return "", table.invalid("has no path").Fix(`Name its files, like this: path = "visits/*.csv"`)
	case strings.HasPrefix(path, "~/"):
		return "", at.invalid("starts with ~, which only a shell expands").Fix("Write the folder out in full.")
	case strings.Contains(path, "://"):
		return "", at.invalid("is a URL").Fix("Name files on this machine.")
	case !doublestar.ValidatePattern(path):
		return "", at.invalid("is %q, which is not a valid pattern", path).
			Fix(`Close each [ and {, or put a backslash before one that is part of a name.`)
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case strings.Contains(at.file, `\`) && strings.Contains(path, "{"):
		// To expand braces, doublestar reads the folder's name as a pattern again.
		return "", at.invalid("has braces, which cannot be matched under a folder with a backslash in its name").
			Fix("Rename the folder, or match the files with * instead.")
	}
	return filepath.Join(globEscaper.Replace(filepath.Dir(at.file)), path), nil
}
