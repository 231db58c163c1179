// Package finished tells whether another program has finished writing a file.
//
// Nothing says so for certain. A file counts as finished when no program has it open
// for writing, and it has rested unchanged for a while. Where the kernel will not tell
// of its writers, it must rest longer. Each caller has its own [Rule] for how long.
package finished

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Rule is how long a file must rest, by what is known of its writer.
type Rule struct {
	Closed, Unknown time.Duration
}

// Remaining returns how much longer a file must rest than it has. No rest is enough while it is open.
func (r Rule) Remaining(w Writer, rested time.Duration) time.Duration {
	switch w {
	case Open:
		return math.MaxInt64
	case Closed:
		return r.Closed - rested
	default:
		return r.Unknown - rested
	}
}

// Met reports whether a file has rested for long enough.
func (r Rule) Met(w Writer, rested time.Duration) bool { return r.Remaining(w, rested) <= 0 }

var partialEndings = []string{".tmp", ".part", ".partial", ".filepart", ".crdownload"}

// IsPartialName reports whether a name has an ending that programs give a file until it is whole.
func IsPartialName(name string) bool {
	return slices.Contains(partialEndings, strings.ToLower(filepath.Ext(name)))
}

// Tick is more than the step in which the kernel moves a file's times.
const Tick = 20 * time.Millisecond

// AwaitTick waits until another write to a file that changed at the given
// time would show as a later change. One within the same tick would go unseen.
func AwaitTick(changed time.Time) { time.Sleep(min(time.Until(changed.Add(Tick)), Tick)) }
