package files

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/edged/edged/internal/job/gather"
	"github.com/edged/edged/partition"
)

// File is one version of a file of the input, with its units. A grid is one with no name.
type File struct {
	Name  string
	stamp stamp
	units []partition.Unit
	// pending counts the units that are to run, and have not ended.
	pending atomic.Int64
	// superseded says that a unit was dropped since the file had changed, and skipped that it has another job's output.
	superseded, skipped bool
}

// Batch is some files, in the order of their units.
type Batch []*File

// Summary names the first few.
func (b Batch) Summary() string {
	names := make([]string, len(b))
	for i, f := range b {
		names[i] = f.Name
	}
	return summarize(names)
}

func summarize(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// makes reports whether a unit's output has the name.
func (b Batch) makes(output string) bool {
	name, ok := strings.CutSuffix(output, outputSuffix)
	return ok && slices.ContainsFunc(b, func(f *File) bool {
		return slices.ContainsFunc(f.units, func(u partition.Unit) bool { return u.Name == name })
	})
}

// Unit is one that is to run.
type Unit struct {
	*partition.Unit
	file *File
	// pieces is the input of the gather step, and nil for any other.
	pieces *[]gather.Piece
}

// IsGather reports whether it is the gather step's.
func (u Unit) IsGather() bool { return u.pieces != nil }

// OutputName is relative to the output folder.
func (u Unit) OutputName() string {
	if u.IsGather() {
		return u.Name
	}
	return u.Name + outputSuffix
}

// End says that the unit has its output, or has been given up. Once all of a file's have, a newer version may run.
func (u Unit) End() { u.file.pending.Add(-1) }
