package tomlfile

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/edged/edged/internal/base/fault"
)

const useSlashes = `Write the path with slashes, like "data/visits.csv"; in double quotes a backslash starts an escape.`

var (
	windowsRoot = regexp.MustCompile(`^([A-Za-z]:[\\/]|\\\\)`)
	// separator matches a backslash, unless it is one that takes the meaning from a bracket in a pattern.
	separator = regexp.MustCompile(`\\[^\[\]{}]|\\$`)
)

// Slashed returns a path that may have been typed on Windows, with slashes between
// its folders. An error's cause is a predicate, such as "has a tab".
func Slashed(path string) (string, *fault.Error) {
	switch {
	case strings.ContainsFunc(path, unicode.IsControl):
		return "", fault.New(fault.Invalid, "is %.80q, which has a control character", path).Fix(useSlashes)
	case windowsRoot.MatchString(path):
		return "", fault.New(fault.Invalid, "names a drive or a share of Windows").Fix("Give the path that it has on this machine.")
	case separator.MatchString(path):
		return strings.ReplaceAll(path, `\`, "/"), nil
	}
	return path, nil
}
