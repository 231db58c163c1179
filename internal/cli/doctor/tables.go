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

// tryTables takes a daemon's word on the rows, since a small board has no room
// for them twice. With no daemon, it loads them as one would.
func (v *visit) tryTables(ctx context.Context) (err error) {
	if v.config == nil || v.isUser() || v.Config.Problem != nil {
		return nil
	}
	if !engine.Available {
		v.Config.Problem = v.needsSQL()
		return nil
	}
	problems, loaded := v.status.TableProblems, v.daemonIs(diagnosis.Ready) && !v.Daemon.Stale
	if v.daemonIs(diagnosis.Stopped) && len(v.config.Tables) > 0 {
		if problems, err = v.load(ctx); err != nil {
			return err
		}
		loaded = v.Config.Problem == nil
	}
	for _, spec := range v.config.Tables {
		t := findFiles(spec)
		t.Hidden, t.Loaded = v.Service && systemd.Hidden(spec.Path), loaded
		for _, line := range problems {
			if loaded && strings.HasPrefix(line, "table "+spec.Name+": ") {
				t.Notes = append(t.Notes, line)
			} else if loaded && (strings.HasPrefix(line, "table "+spec.Name+" is ") || strings.HasPrefix(line, "table "+spec.Name+" cannot ")) {
				t.Problems = append(t.Problems, line)
			}
		}
		v.Tables = append(v.Tables, t)
	}
	return nil
}

func (v *visit) needsSQL() error {
	var line int
	for _, t := range v.config.Tables {
		line = t.Line
	}
	for _, s := range v.config.Streams {
		line = s.Line
	}
	if line == 0 {
		return nil
	}
	return v.config.Errorf(line, "this build of edged has no SQL engine, so it cannot serve tables or streams").
		Fix("Move them to a node with a 64-bit system.")
}

// load returns what an engine says of the tables, and notes what it says of the config.
func (v *visit) load(ctx context.Context) (problems []string, err error) {
	scratch, err := os.MkdirTemp("", "edged-doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	log := slog.New(slog.DiscardHandler)
	e, err := engine.Open(engine.Options{Scratch: scratch, Memory: v.config.MemoryLimit, Log: log})
	if err != nil {
		return nil, err
	}
	defer e.Close()
	set := tables.Start(tables.Options{Engine: e, Log: log})
	defer set.Close()
	var owner privacy.Member
	if v.own != nil {
		owner = v.own.Member()
	}
	apply, err := set.Prepare(ctx, v.config.Tables, v.config, owner)
	if err == nil {
		_, err = set.CheckColumns(ctx, v.config.Tables, v.config, v.folder.CheckedFile().Load())
	}
	if v.Config.Problem = err; err == nil {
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
	} else if i := slices.IndexFunc(paths, func(path string) bool { return unix.Access(path, unix.R_OK) != nil }); i >= 0 {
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
