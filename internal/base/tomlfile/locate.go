package tomlfile

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/fault"
)

// The wordings that [Locate] knows.
const (
	unknownKey = "is an unknown key"
	moveToTop  = "Move it above the first [section] of the file."
)

// Located is an error of [File.Errorf] in its parts, for a caller that
// generated the text from another file, and must point at that one's lines.
type Located struct {
	Line  int
	Cause string
	// OtherLine is the line that the cause ended by naming, or 0.
	OtherLine int
	// BelongsAtTop is for an unknown key that the file's top level has.
	UnknownKey, BelongsAtTop bool
}

var locatedCause = regexp.MustCompile(`(?s)^, line (\d+): (.*?)(?: on line (\d+))?$`)

// Locate takes apart an error about the named file. A fault holds only text, so this reads what [File.Errorf] wrote.
func Locate(name string, e *fault.Error) (Located, bool) {
	parts := locatedCause.FindStringSubmatch(strings.TrimPrefix(e.Cause, name))
	if parts == nil {
		return Located{}, false
	}
	line, _ := strconv.Atoi(parts[1])  // digits alone
	other, _ := strconv.Atoi(parts[3]) // 0 for none
	return Located{Line: line, Cause: parts[2], OtherLine: other, UnknownKey: strings.HasSuffix(parts[2], unknownKey), BelongsAtTop: e.Remedy == moveToTop}, true
}
