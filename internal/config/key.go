package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

const maxNameLength = 255

// key is a place in the file: a section or a setting, which need not be there.
// It checks the kinds of value that several sections have, and its errors give its line.
type key struct {
	source *tomlfile.File
	// file is the file's absolute path.
	file string
	path tomlfile.Path
}

func (k key) with(names ...string) key {
	k.path = k.path.With(names...)
	return k
}

func (k key) item(i int) key {
	k.path = k.path.Item(i)
	return k
}

func (k key) isSet() bool { return k.source.Has(k.path) }
func (k key) line() int   { return k.source.Line(k.path) }

// invalid returns an error in which the key is the subject of a predicate, such as "has no path".
func (k key) invalid(predicate string, args ...any) *fault.Error {
	return k.source.Invalid(k.path, predicate, args...)
}

// rejected is invalid for a predicate and a remedy that another package has worded.
func (k key) rejected(e *fault.Error) error { return k.invalid("%s", e.Cause).Fix("%s", e.Remedy) }

func errorAt(file string, line int, format string, args ...any) *fault.Error {
	return fault.New(fault.Invalid, "%s, line %d: %s", file, line, fmt.Sprintf(format, args...))
}

// absolute resolves a path that is relative to the file. An empty one stays so.
func (k key) absolute(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(k.file), path)
}

// slashed returns a path with forward slashes, however it was written.
func (k key) slashed(path string) (string, error) {
	path, e := tomlfile.Slashed(path)
	if e != nil {
		return "", k.rejected(e)
	}
	return path, nil
}

// duration takes its default and its bounds as its error is to show them.
func (k key) duration(text *string, otherwise, least, most string) (time.Duration, error) {
	d, ok := quantity.ParseDuration(*cmp.Or(text, &otherwise))
	low, _ := quantity.ParseDuration(least)
	high, _ := quantity.ParseDuration(most)
	if !ok || d < low || d > high {
		return 0, k.invalid("is %.80q, which is not a time from %s to %s", *text, least, most).
			Fix(`Give a number and one of ms, s, m, h and d, like this: %s = %q`, k.path[len(k.path)-1], otherwise)
	}
	return d, nil
}

func isLevel(level privacy.Level) bool { return level >= 0 && level <= privacy.MaxLevel }

// label checks a section's level and allow list, and returns the list.
func (k key) label(level *privacy.Level, allow *[]string) (privacy.List, error) {
	if level != nil && !isLevel(*level) {
		return nil, k.with("level").invalid("has a value that it cannot take").Fix("Set it to a level from 0 to 9.")
	}
	return k.with("allow").allowList(allow)
}

// allowList is nil where the key is unset, and empty where only the owner is allowed.
func (k key) allowList(terms *[]string) (privacy.List, error) {
	if terms == nil {
		return nil, nil
	}
	if e := pki.CheckAllow(*terms); e != nil {
		return nil, k.rejected(e)
	}
	return append(privacy.List{}, *terms...), nil
}

// checkSQLNames checks the names of a section's tables or columns.
func (k key) checkSQLNames(names []string) error {
	seen := make(map[string]key, len(names))
	for _, name := range names {
		at := k.with(name)
		if name == "" || len(name) > maxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
			return at.invalid("is not a usable name").Fix("Use 1 to %d bytes of printable text.", maxNameLength)
		}
		if other, ok := seen[strings.ToLower(name)]; ok {
			if other.line() > at.line() {
				at, other = other, at
			}
			return at.invalid("differs only in letter case from %s on line %d", other.path, other.line()).
				Fix("Rename or remove one, since SQL cannot tell them apart.")
		}
		seen[strings.ToLower(name)] = at
	}
	return nil
}
