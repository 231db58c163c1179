package tabular

import "strings"

// maxMissing is the most bytes in a word for no value.
const maxMissing = len("undefined")

// isMissing reports whether a field is what people and programs write for no value.
// It is asked of every word, so it makes no garbage.
func isMissing(field []byte) bool {
	if len(field) > maxMissing || len(field) > 0 && isDigit(field[len(field)-1]) {
		return false
	}
	var room [maxMissing]byte
	lower := room[:len(field)]
	for i, c := range field {
		if lower[i] = c; 'A' <= c && c <= 'Z' {
			lower[i] |= 0x20
		}
	}
	switch string(lower) {
	case "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "nil", "none", "undefined", `\n`, "?", ".", "–", "—", "#n/a", "#n/d", "#na", "#nv":
		return true
	}
	// A spreadsheet's errors are like #DIV/0! and #NAME? in every language.
	last := len(lower) - 1
	return strings.Trim(string(lower), "-") == "" || lower[0] == '#' && (lower[last] == '!' || lower[last] == '?')
}

// isNaN reports whether a word for no value is the one that a DOUBLE can hold.
func isNaN(c Cell) bool { return c.Form == Field && readWord(c.Text) == infinite }
