package tables

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/edged/edged/internal/source/finished"
	"github.com/edged/edged/internal/source/tablespec"
)

// A program that saves a file in place empties it and fills it again. Any part of it may
// read as a table with fewer rows, so the file is not read until the saving has ended.

// rewriteTimeout is how long a file that is being saved anew is waited for, before its shard is unavailable.
const rewriteTimeout = 2 * time.Second

// rewrite is a saving of a file in place, which has begun and is not known to have ended.
type rewrite struct {
	since time.Time
	// replaces is the size of the last whole version.
	replaces int64
}

// isLog reports whether the owner has said that a table's files are logs, which are never whole.
func isLog(spec tablespec.Table) bool { return spec.Growing != nil && *spec.Growing }

// markRewritten records that the file no longer starts with the bytes that it had, which were so many.
func (h *history) markRewritten(size int64) {
	if h.rewrite == nil {
		h.rewrite = &rewrite{since: time.Now(), replaces: size}
	}
}

// isSaved reports whether the writer of a file that is saved anew is done.
func (h history) isSaved() bool {
	rule := finished.Rule{Closed: 0, Unknown: restFresh}
	switch {
	// A script may empty a file in one step, and fill it in the next.
	case h.size == 0:
		rule = finished.Rule{Closed: restGrown, Unknown: restGrown}
	case h.size < h.rewrite.replaces:
		rule.Unknown = restGrown
	}
	return rule.Met(finished.Watch(h.path), h.rested())
}

// awaitRewrites waits for a table's files that were emptied, or found half saved.
// It returns the files as they are then.
func awaitRewrites(ctx context.Context, spec tablespec.Table, past histories, files []file) ([]file, *unavailable) {
	if isLog(spec) {
		return files, nil
	}
	for range loadTries {
		paths := past.markRewrites(spec, files)
		if len(paths) == 0 {
			return files, nil
		}
		for _, path := range paths {
			if !past.awaitRewrite(ctx, path) {
				return files, &unavailable{public: "one of its files is being saved anew", transient: true, rewriting: true,
					detail: fmt.Errorf("%s: wait for its writer, or set growing = true if it is a log that has started afresh", path)}
			}
		}
		// Another file may have been emptied meanwhile.
		now, problem := list(spec)
		if problem != nil || slices.EqualFunc(now, files, func(a, b file) bool { return a.path == b.path }) {
			return now, problem
		}
		files = now
	}
	return nil, &unavailable{public: errChanged.Error()}
}

// markRewrites returns the paths of the files that are being saved anew. Among them is any
// that was read before, and is still there but not listed, since it was empty.
func (all histories) markRewrites(spec tablespec.Table, files []file) (paths []string) {
	for path, h := range all {
		switch _, listed := findFile(files, path); {
		case !listed && h.isInPlace():
			h.markRewritten(h.size)
		// Parquet and SQLite files show by themselves whether they are whole.
		case !listed, spec.Table != "", formatOf(path) == parquet:
			h.rewrite = nil
		}
		all[path] = h
		if h.rewrite != nil {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// awaitRewrite reports whether a file's saving ends in time, or another file takes its place.
func (all histories) awaitRewrite(ctx context.Context, path string) bool {
	for ctx.Err() == nil {
		info, err := os.Stat(path)
		if err != nil {
			return true
		}
		now, _ := all.next(fileOf(path, info))
		all[path] = now
		if now.rewrite == nil || now.isSaved() && !now.hasChanged() {
			return true
		}
		if time.Since(now.rewrite.since) > rewriteTimeout {
			return false
		}
		time.Sleep(rewriteTimeout / 100)
	}
	return false
}
