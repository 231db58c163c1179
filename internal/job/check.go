package job

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/privacy"
)

// MaxStages is the most stages that a job may have, not counting the gather's.
const MaxStages = 16

const (
	defaultAttempts = 3
	maxAttempts     = 100

	defaultChunk = 4_000_000
	maxChunk     = 16 << 30
	maxRecords   = 1_000_000_000

	maxAxes   = 32
	maxPoints = 1_000_000
	maxValue  = 4096

	maxPath = 4096
	maxName = 200
)

var axisName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)

type key = tomlfile.Path

// keyError is what is wrong with one key. Only [Load] knows the key's line.
type keyError struct {
	key               key
	predicate, remedy string
}

func badKey(at key, predicate string, args ...any) *keyError {
	return &keyError{key: at, predicate: fmt.Sprintf(predicate, args...)}
}

func (m *keyError) fix(remedy string, args ...any) *keyError {
	m.remedy = fmt.Sprintf(remedy, args...)
	return m
}

func (m *keyError) err() error {
	if m == nil {
		return nil
	}
	return fault.New(fault.Invalid, "the job's %s %s", m.key, m.predicate).Fix("%s", m.remedy)
}

// Resolve returns s with its defaults filled in and its paths absolute, or a
// [fault.Invalid] error. It opens no file, and resolving twice changes nothing.
func (s Spec) Resolve() (Spec, error) {
	s = s.withDefaults()
	if m := cmp.Or(s.check(len(s.Stages) > 1), s.checkComplete()); m != nil {
		return Spec{}, m.err()
	}
	return s, nil
}

// checkComplete checks what a job file may leave to the flags.
func (s Spec) checkComplete() *keyError {
	switch {
	case s.Input == "" && len(s.Grid) == 0:
		return badKey(key{"input"}, "is missing").fix("Name a file or a folder with --input, or with input in the job file.")
	case s.Output == "":
		return badKey(key{"output"}, "is missing").fix("Name a folder with --output, or with output in the job file.")
	}
	return nil
}

// withDefaults copies what it changes, as s shares its slices and pointers with the caller.
func (s Spec) withDefaults() Spec {
	s.Input, s.Output = absolute(s.Input), absolute(s.Output)
	s.Attempts = cmp.Or(s.Attempts, defaultAttempts)
	if s.Cut != nil && s.Cut.Size == 0 && s.Cut.Records == 0 {
		s.Cut = &partition.Cut{CSV: s.Cut.CSV, Size: defaultChunk}
	}
	s.Stages = slices.Clone(s.Stages)
	for i, given := range s.Stages {
		stage := given.withDefaults()
		if given.Name == "" && slices.ContainsFunc(s.Stages, func(other Stage) bool { return other.Name == stage.Name }) {
			stage.Name = fmt.Sprintf("%s-%d", stage.Name, i+1)
		}
		s.Stages[i] = stage
	}
	if s.Gather != nil && s.Gather.Stage != nil {
		s.Gather = &Gather{File: s.Gather.File, Header: s.Gather.Header, Stage: new(s.Gather.Stage.withDefaults())}
	}
	return s
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil && path != "" {
		return abs
	}
	return path
}

// check checks all that checkComplete does not. With listed, errors name a
// stage's keys as they are under [[stages]].
func (s Spec) check(listed bool) *keyError {
	return cmp.Or(s.checkStages(listed), s.checkTop(), s.checkCut(), s.checkGrid(), s.checkGather())
}

func (s Spec) checkTop() *keyError {
	if e := pki.CheckAllow(s.Allow); e != nil {
		return &keyError{key{"allow"}, e.Cause, e.Remedy}
	}
	switch {
	case s.Level != nil && (*s.Level < 0 || *s.Level > privacy.MaxLevel):
		return badKey(key{"level"}, "is %d", *s.Level).fix("Use a level from 0 to %d.", privacy.MaxLevel)
	case s.Attempts < 1 || s.Attempts > maxAttempts:
		return badKey(key{"attempts"}, "is %d", s.Attempts).fix("Set it from 1 to %d.", maxAttempts)
	case s.Existing != Refuse && s.Existing != Overwrite && s.Existing != Skip:
		return badKey(key{"existing"}, "is %.80q", s.Existing).fix("Use %q or %q, or leave it out.", Overwrite, Skip)
	case s.Output != "" && s.Output == s.Input:
		return badKey(key{"output"}, "is the same as the input").fix("Name another folder, so that no output is taken for an input.")
	}
	return cmp.Or(checkPath(key{"input"}, s.Input), checkPath(key{"output"}, s.Output))
}

func checkPath(at key, path string) *keyError {
	if len(path) > maxPath || strings.Contains(path, "\x00") {
		return badKey(at, "cannot be a path").fix("Use at most %d bytes, with no NUL character.", maxPath)
	}
	return nil
}

func (s Spec) checkStages(listed bool) *keyError {
	switch {
	case len(s.Stages) == 0:
		return Stage{}.check(nil)
	case len(s.Stages) > MaxStages:
		return badKey(key{"stages"}.Item(MaxStages), "is one stage too many").fix("Keep at most %d.", MaxStages)
	}
	for i, stage := range s.Stages {
		var at key
		if listed {
			at = key{"stages"}.Item(i)
		}
		if m := stage.check(at); m != nil {
			return m
		}
		if slices.ContainsFunc(s.Stages[:i], func(other Stage) bool { return other.Name == stage.Name }) {
			return badKey(at.With("name"), "is %q, as is an earlier stage's", stage.Name).fix("Give each stage a name of its own.")
		}
	}
	return nil
}

func (s Spec) checkCut() *keyError {
	switch {
	case s.Cut == nil:
	case s.Cut.Size < 0 || s.Cut.Size > maxChunk:
		return badKey(key{"split", "size"}, "is out of range").fix("Give a size of at most 16GiB.")
	case s.Cut.Records < 0 || s.Cut.Records > maxRecords:
		return badKey(key{"split", "records"}, "is %d", s.Cut.Records).fix("Set it from 1 to %d.", maxRecords)
	}
	return nil
}

func (s Spec) checkGrid() *keyError {
	const why = "Remove one of them: a grid's points are the job's only input."
	switch {
	case len(s.Grid) == 0:
		return nil
	case s.Input != "":
		return badKey(key{"input"}, "cannot go with a grid").fix(why)
	case s.Cut != nil:
		return badKey(key{"split"}, "cannot go with a grid").fix(why)
	case s.Follow:
		return badKey(key{"follow"}, "cannot go with a grid").fix(why)
	case len(s.Grid) > maxAxes:
		return badKey(key{"grid"}, "has %d parameters", len(s.Grid)).fix("Keep at most %d.", maxAxes)
	}
	// The axes are checked one by one, as the whole grid may be large.
	points := int64(1)
	for i, axis := range s.Grid {
		at := key{"grid", axis.Name}
		points *= int64(len(axis.Values))
		if points > maxPoints {
			return badKey(at, "takes the grid past 1,000,000 points").fix("List fewer values, or make several jobs.")
		}
		if slices.ContainsFunc(s.Grid[:i], func(other partition.Axis) bool { return other.Name == axis.Name }) {
			return badKey(at, "comes twice").fix("List all its values in one place.")
		}
		if m := checkAxis(at, axis); m != nil {
			return m
		}
	}
	return nil
}

func checkAxis(at key, axis partition.Axis) *keyError {
	switch {
	case axis.Name == unitName:
		return badKey(at, "has the name that {%s} stands for", unitName).fix("Rename the parameter.")
	case !axisName.MatchString(axis.Name) || utf8.RuneCountInString(axis.Name) > 63:
		return badKey(at, "is not a usable name").fix("Use 1 to 63 letters, digits, hyphens and underscores, and start with a letter.")
	case slices.ContainsFunc(axis.Values, func(v partition.Setting) bool { return len(v.Value) > maxValue || strings.Contains(v.Value, "\x00") }):
		return badKey(at, "has a value that cannot be an argument").fix("Use at most %d bytes, with no NUL character.", maxValue)
	}
	if _, err := partition.Grid([]partition.Axis{axis}); err != nil {
		return badKey(at, "is wrong: %v", err).fix("List each value once, like this: %s = [0.1, 0.2]", axis.Name)
	}
	return nil
}

func (s Spec) checkGather() *keyError {
	at := key{"gather"}
	switch g := s.Gather; {
	case g == nil:
	case s.Follow:
		return badKey(at, "cannot go with follow").fix("Remove one of them: a job that follows a folder never has all its outputs.")
	case g.File == "":
		return badKey(at, "has no file").fix(`Name it, like this: file = "all.csv"`)
	case !printable(g.File) || strings.ContainsAny(g.File, `/\`) || g.File[0] == '.':
		return badKey(at.With("file"), "is %.80q, which is not a plain name", g.File).
			fix("Use at most %d bytes, with no slash and no leading dot; the file goes in the output folder.", maxName)
	case g.Stage != nil:
		return g.Stage.check(at)
	}
	return nil
}
