package engine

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
	waited := false
	for path, last := range l.trails {
		_, listed := slices.BinarySearchFunc(files, path, byPath)
		if l.isLog() || listed && last.rewrite == nil {
			continue
		}
		// Parquet and SQLite files show by themselves whether they are whole.
		if listed && (l.spec.Table != "" || formatOf(path) == parquet) {
			last.rewrite = nil
			l.trails[path] = last
			continue
		}
		info, err := os.Stat(path)
		if err != nil || fileOf(path, info).inode != last.inode || !listed && last.rewrite == nil && info.Size() > 0 {
			continue
		}
		last.markRewritten(last)
		l.trails[path], waited = last, true
		if !l.awaitRewrite(ctx, path) {
			return files, &unavailable{public: beingRewritten, passing: true,
				detail: fmt.Errorf("%s: wait for its writer, or set growing = true if it is a log that has started afresh", path)}
		}
	}
	if waited {
		return list(l.spec)
	}
	return files, nil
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
