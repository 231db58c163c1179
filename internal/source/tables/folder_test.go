//go:build cgo

package tables

import (
	"bytes"
	"compress/gzip"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/privacy"
)

type files = map[string]string

// folder holds the files of an engine's table t.
type folder struct {
	testing.TB
	e   *node
	dir string
}

func newFolder(t testing.TB, e *node, settings string, content files) *folder {
	t.Helper()
	f := &folder{t, e, t.TempDir()}
	for name, text := range content {
		f.write(name, text)
	}
	must(t, f.configure(settings))
	return f
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) write(name, text string) {
	f.Helper()
	must(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	must(f, os.WriteFile(f.path(name), []byte(text), 0o600))
}

// writer opens a file as a logger does.
func (f *folder) writer(name string) *os.File {
	w, err := os.OpenFile(f.path(name), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(f, err)
	f.Cleanup(func() { w.Close() })
	return w
}

func (f *folder) append(name, text string) {
	w := f.writer(name)
	_, err := w.WriteString(text)
	must(f, errors.Join(err, w.Close()))
}

func (f *folder) configure(settings string) error {
	cfg, err := config.Parse(f.path(config.FileName), []byte("[tables.t]\n"+settings))
	must(f, err)
	apply, err := f.e.Prepare(f.Context(), cfg.Tables, cfg, privacy.Member{Name: "n", Level: 3})
	if err == nil {
		apply()
	}
	return err
}

// private matches what no other member may learn from a shard's problem.
var private = regexp.MustCompile(`(?i)secret|(line|row) \d|/|\d[.,]\d`)

// ask returns the answer to a query of the table, or why the table is unavailable.
func (f *folder) ask(sql string) string {
	f.Helper()
	f.e.Recheck(f.Context())
	for {
		shard := f.e.Shards()[0]
		if shard.Problem != "" {
			if private.MatchString(shard.Problem) {
				f.Errorf("every member is told: %s", shard.Problem)
			}
			return "unavailable: " + strings.ReplaceAll(f.e.Why("t"), f.dir+"/", "")
		}
		scan, err := f.e.Scan(f.Context(), "T", shard.Schema())
		if errors.Is(err, engine.ErrStale) {
			continue
		}
		must(f, err)
		defer scan.Close()
		var names []string
		for _, c := range shard.Columns {
			names = append(names, c.Name)
		}
		in, err := scan.Input("t", names)
		must(f, err)
		return enginetest.Text(f, f.e.Engine, sql, in)
	}
}

// all returns the table's columns and rows and then its notes, or why it is unavailable.
func (f *folder) all() string {
	f.Helper()
	rows := f.ask("FROM t")
	shard := f.e.Shards()[0]
	if shard.Problem != "" {
		return rows
	}
	var columns []string
	for _, c := range shard.Columns {
		columns = append(columns, c.Name+" "+c.Type)
	}
	all := strings.Join(columns, ",") + ": " + rows
	for _, note := range f.e.Problems() {
		all += " NOTE " + strings.ReplaceAll(strings.TrimPrefix(note, "table t: "), f.dir+"/", "")
	}
	return all
}

// matches compares a text with one in which … stands for anything.
func matches(got, want string) bool {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".*") + `$`).MatchString(got)
}

// is holds the table to a text that it matches.
func (f *folder) is(want string) {
	f.Helper()
	if got := f.all(); !matches(got, want) {
		f.Errorf("got  %.600q\nwant %q", got[max(0, len(got)-600):], want)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer takes every write
	w.Close()
	return packed.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is an engine and its tables.
type node struct {
	*engine.Engine
	*Set
}

func open(t testing.TB) *node {
	e := enginetest.Open(t, 128e6)
	set := Start(Options{Engine: e, Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(set.Close)
	return &node{e, set}
}

// version changes with each load of the table.
func (f *folder) version() uint64 {
	f.e.mu.Lock()
	defer f.e.mu.Unlock()
	return f.e.tables[0].last.version.token
}
