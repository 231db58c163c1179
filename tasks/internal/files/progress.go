package files

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/edged/edged/tasks/internal/journal"
)

// stamp tells whether a file has changed. A program can keep a file's size and set the
// time of its modification, as cp -p does, but not the time of its inode's change.
// Stamps are only compared for equality, so a step of the clock does no harm.
type stamp struct{ size, modified, changed int64 }

func stampOf(info fs.FileInfo) stamp {
	return stamp{info.Size(), info.ModTime().UnixNano(), info.Sys().(*syscall.Stat_t).Ctim.Nano()}
}

// written returns the part that only a write changes, and a rename or a removal does not.
func (s stamp) written() stamp { return stamp{size: s.size, modified: s.modified} }

func (s stamp) String() string { return fmt.Sprintf("%d@%d@%d", s.size, s.modified, s.changed) }

// progress has the outputs that a job has made, in this run and earlier ones. It is safe for concurrent use.
type progress struct {
	mu sync.Mutex
	// made has the stamp of each output's input, or "" if the journal has none.
	made map[string]string
	// cut and unstamped stand in for stamps in a journal that has none: see [journal.Cut] and [journal.Record].
	cut       map[string]string
	unstamped time.Time
}

func newProgress(unstamped time.Time) *progress {
	return &progress{made: map[string]string{}, cut: map[string]string{}, unstamped: unstamped}
}

func (p *progress) note(e journal.Entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Kind {
	case journal.Made:
		_, p.made[e.Name] = e.Output()
	case journal.Cut:
		p.cut[e.Name] = e.Detail
	}
}

// has reports whether the job has made an output of that name, which it may therefore replace.
func (p *progress) has(name string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, made := p.made[name]
	return made
}

func (p *progress) names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.made))
}

// current reports whether an output was made of a file as it is now. The output is nil if it has been taken away.
func (p *progress) current(name string, f *File, output fs.FileInfo) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	input, made := p.made[name]
	switch {
	case !made:
		return false
	case input != "":
		return input == f.stamp.String()
	}
	if cut, ok := p.cut[f.Name]; ok && !strings.HasPrefix(f.stamp.String(), cut+"@") {
		return false
	}
	// With no stamp, it goes by age, as make does.
	written := p.unstamped
	if output != nil {
		written = output.ModTime()
	}
	return !time.Unix(0, f.stamp.changed).After(written)
}
