package tables

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

const (
	// awaitRewrite is how long a file that is being saved anew is waited for, before its shard is unavailable.
	awaitRewrite = 2 * time.Second
	// logAfter is how long a file must have been open for writing to be taken for a log, and not for half a copy.
	logAfter = time.Minute

	beingRewritten = "one of its files is being saved anew"
)

// rewrite is a saving of a file in place, which has begun and is not known to have ended.
type rewrite struct {
	since time.Time
	// replaces is the size of the last whole version.
	replaces int64
}

// isLog reports whether the owner has said that the files are logs, which are never whole.
func (l *loader) isLog() bool { return l.spec.Growing != nil && *l.spec.Growing }

// markRewritten records that the file no longer starts with the bytes of its last trail.
func (t *trail) markRewritten(last trail) {
	if t.rewrite == nil {
		t.rewrite = &rewrite{since: time.Now(), replaces: last.size}
	}
}

// isSaved reports whether the writer of a file that is saved anew is done.
func (t trail) isSaved() bool {
	switch open, known := isOpenForWriting(t.path); {
	case open:
		return false
	case t.size == 0, !known && t.size < t.rewrite.replaces:
		return t.rested() >= restGrown
	case !known:
		return t.rested() >= restFresh
	}
	return true
}

// awaitRewrites waits for the table's files that were emptied, or found half saved.
// It returns the files as they are then.
func (l *loader) awaitRewrites(ctx context.Context, files []file) ([]file, *unavailable) {
	for range loadTries {
		paths := l.markRewrites(files)
		if len(paths) == 0 {
			return files, nil
		}
		for _, path := range paths {
			if !l.awaitRewrite(ctx, path) {
				return files, &unavailable{public: beingRewritten, passing: true,
					detail: fmt.Errorf("%s: wait for its writer, or set growing = true if it is a log that has started afresh", path)}
			}
		}
		// Another file may have been emptied meanwhile.
		now, problem := list(l.spec)
		if problem != nil || slices.EqualFunc(now, files, func(a, b file) bool { return a.path == b.path }) {
			return now, problem
		}
		files = now
	}
	return nil, &unavailable{public: errChanged.Error()}
}

// markRewrites returns the paths of the files that are being saved anew. Among them is any
// that was read before, and is still there but not listed, since it was empty.
func (l *loader) markRewrites(files []file) (paths []string) {
	if l.isLog() {
		return nil
	}
	for path, t := range l.trails {
		_, listed := slices.BinarySearchFunc(files, path, byPath)
		switch {
		case !listed && t.isInPlace():
			t.markRewritten(t)
		// Parquet and SQLite files show by themselves whether they are whole.
		case !listed, l.spec.Table != "", formatOf(path) == parquet:
			t.rewrite = nil
		}
		l.trails[path] = t
		if t.rewrite != nil {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// isInPlace reports whether the file is still at its path, whatever is now in it.
func (f file) isInPlace() bool {
	info, err := os.Stat(f.path)
	return err == nil && info.Mode().IsRegular() && fileOf(f.path, info).inode == f.inode
}

// awaitRewrite reports whether a file's saving ends in time, or another file takes its place.
func (l *loader) awaitRewrite(ctx context.Context, path string) bool {
	for ; ctx.Err() == nil; time.Sleep(awaitRewrite / 100) {
		info, err := os.Stat(path)
		if err != nil {
			return true
		}
		now, _ := l.trails.of(fileOf(path, info))
		l.trails[path] = now
		if now.rewrite == nil || now.isSaved() && !now.hasChanged() {
			return true
		}
		if time.Since(now.rewrite.since) > awaitRewrite {
			break
		}
	}
	return false
}

// watchWriter records whether the file has a writer now, and reports whether that may be making a copy.
func (t *trail) watchWriter() bool {
	if open, _ := isOpenForWriting(t.path); !open {
		t.opened = time.Time{}
		return false
	}
	if t.opened.IsZero() {
		t.opened = time.Now()
	}
	return max(time.Since(t.opened), t.rested()) < logAfter
}
