package render

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

const (
	// Columns are sized to the first rows, up to either of these limits.
	sampleRows  = 1000
	sampleBytes = 1 << 20
	// maxWidth keeps one long value from padding every other row. A value that
	// is wider than its column is printed whole, and shifts its own row only.
	maxWidth = 80

	gap = "  "
)

// ruler does not depend on the locale, as the package's default does.
var ruler = runewidth.Condition{StrictEmojiNeutral: true}

type tableEncoder struct {
	columns []Column
	// widths is nil while the sample is being collected.
	widths []int
	sample [][]string
	bytes  int
}

func (e *tableEncoder) row(out []byte, row Row) []byte {
	line := cells(row)
	if e.widths != nil {
		return e.appendLine(out, line)
	}
	e.sample = append(e.sample, line)
	for i, cell := range line {
		line[i] = strings.Clone(cell) // the caller may use its memory again
		e.bytes += len(cell) + len(gap)
	}
	if len(e.sample) < sampleRows && e.bytes < sampleBytes {
		return out
	}
	return e.end(out)
}

func (e *tableEncoder) flush(out []byte) []byte {
	if len(e.sample) == 0 {
		return out
	}
	return e.end(out)
}

// end fixes the widths, and prints the header and the sample, if it has not yet.
func (e *tableEncoder) end(out []byte) []byte {
	if e.widths != nil {
		return out
	}
	header := cells(names(e.columns))
	rule := make([]string, len(header))
	e.widths = make([]int, len(header))
	for i := range header {
		width := ruler.StringWidth(header[i])
		for _, line := range e.sample {
			width = max(width, ruler.StringWidth(line[i]))
		}
		e.widths[i] = min(width, maxWidth)
		rule[i] = strings.Repeat("-", e.widths[i])
	}
	out = e.appendLine(e.appendLine(out, header), rule)
	for _, line := range e.sample {
		out = e.appendLine(out, line)
	}
	e.sample = nil
	return out
}

func (e *tableEncoder) appendLine(out []byte, line []string) []byte {
	// Spaces are held back until text follows them, so that no line ends in padding.
	spaces := 0
	for i, cell := range line {
		before, after := 0, max(0, e.widths[i]-ruler.StringWidth(cell))
		if e.columns[i].Kind == Number {
			before, after = after, before
		}
		spaces += before
		if cell != "" {
			out = append(append(out, strings.Repeat(" ", spaces)...), cell...)
			spaces = 0
		}
		spaces += after + len(gap)
	}
	return append(out, '\n')
}

func cells(row Row) []string {
	line := make([]string, len(row))
	for i, value := range row {
		line[i] = "NULL"
		if value != nil {
			line[i] = Printable(*value)
		}
	}
	return line
}

// Printable escapes, as Go does, whatever in text could command a terminal,
// break a line or reorder one.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unprintable(r) {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

func unprintable(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
