package doctor

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/edged/edged/internal/base/systemd"
	"github.com/edged/edged/internal/cli/doctor/diagnosis"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/privacy"
)

// checkTables trusts a running daemon's report of the rows, since a small board has no room
// for them twice. With no daemon, it loads them as one would.
func (x *examination) checkTables(ctx context.Context) (err error) {
	if x.config == nil || x.isUser() || x.Config.Problem != nil {
		return nil
	}
	if !engine.Available {
		x.Config.Problem = x.needsSQL()
		return nil
	}
	problems, loaded := x.status.TableProblems, x.daemonIs(diagnosis.Ready) && !x.Daemon.Stale
	if x.daemonIs(diagnosis.Stopped) && len(x.config.Tables) > 0 {
		problems, err = x.load(ctx)
		if err != nil {
			return err
		}
		loaded = x.Config.Problem == nil
	}
	for _, spec := range x.config.Tables {
		t := findFiles(spec)
		t.Hidden, t.Loaded = x.Service && systemd.Hidden(spec.Path), loaded
		if loaded {
			t.Problems, t.Notes = linesAbout(spec.Name, problems)
		}
		x.Tables = append(x.Tables, t)
	}
	return nil
}

// linesAbout picks a table's own from a status's TableProblems, which the API gives only as text.
func linesAbout(table string, lines []string) (problems, notes []string) {
	for _, line := range lines {
		rest, ok := strings.CutPrefix(line, "table "+table)
		switch {
		case !ok:
		case strings.HasPrefix(rest, ": "):
			notes = append(notes, line)
		case strings.HasPrefix(rest, " is "), strings.HasPrefix(rest, " cannot "):
			problems = append(problems, line)
		}
	}
	return problems, notes
}

func (x *examination) needsSQL() error {
	var line int
	for _, t := range x.config.Tables {
		line = t.Line
	}
	for _, s := range x.config.Streams {
		line = s.Line
	}
	if line == 0 {
		return nil
	}
	return x.config.Errorf(line, "this build of edged has no SQL engine, so it cannot serve tables or streams").
		Fix("Move them to a node with a 64-bit system.")
}

// load returns what an engine says of the tables, and notes what it says of the config.
func (x *examination) load(ctx context.Context) (problems []string, err error) {
	scratch, err := os.MkdirTemp("", "edged-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	log := slog.New(slog.DiscardHandler)
	e, err := engine.Open(engine.Options{Scratch: scratch, Memory: x.config.MemoryLimit, Log: log})
	if err != nil {
		return nil, err
	}
	defer e.Close()
	set := tables.Start(tables.Options{Engine: e, Log: log})
	defer set.Close()
	var owner privacy.Member
	if x.own != nil {
		owner = x.own.Member()
	}
	apply, err := set.Prepare(ctx, x.config.Tables, x.config, owner)
	if err == nil {
		_, err = set.CheckColumns(ctx, x.config.Tables, x.config, x.folder.CheckedFile().Load())
	}
	x.Config.Problem = err
	if err == nil {
		apply()
		set.Recheck(ctx)
	}
	return set.Problems(), nil
}

func findFiles(spec tablespec.Table) diagnosis.Table {
	paths, bytes, err := tables.Files(spec)
	t := diagnosis.Table{Name: spec.Name, Pattern: spec.Path, Files: len(paths), Bytes: uint64(bytes)}
	if errors.Is(err, fs.ErrPermission) {
		t.Denied = firstClosed(spec.Path)
		return t
	}
	if i := slices.IndexFunc(paths, func(path string) bool { return unix.Access(path, unix.R_OK) != nil }); i >= 0 {
		t.Denied = paths[i]
	}
	return t
}

// firstClosed returns the highest folder above a path that this user may not
// enter, or else the path.
func firstClosed(path string) string {
	closed := path
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if errors.Is(unix.Access(dir, unix.X_OK), fs.ErrPermission) {
			closed = dir
		}
	}
	return closed
}
