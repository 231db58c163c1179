package tabular

import (
	"slices"
	"strings"
)

// valueRules is what the settings say of how a single cell is read.
type valueRules struct {
	nulls   []string
	decimal string
	// format has no text if date_format is unset, and order is what it leaves possible.
	format dateFormat
	order  order
}

func newValueRules(set Settings) *valueRules {
	return &valueRules{nulls: set.Nulls, decimal: set.Decimal, format: newDateFormat(set.DateFormat), order: orderOf(set.DateFormat)}
}

func (v *valueRules) isNull(c Cell) bool {
	switch {
	case c.Form == Null:
		return true
	case c.Form == Field && len(c.Text) == 0:
		return true
	case len(v.nulls) == 0 || c.Form > Literal:
		return false
	}
	return slices.ContainsFunc(v.nulls, func(null string) bool { return null == string(c.Text) || null == string(trim(c.Text)) })
}

// family returns the broad kind of a field, or 0 if it says nothing.
func (v *valueRules) family(c Cell) kinds {
	if isMissing(trim(c.Text)) || v.isNull(c) {
		return 0
	}
	var p profile
	p.add(v, c, 0)
	for _, family := range []kinds{numeric | code, temporal, clock, boolean} {
		if p.kinds&family != 0 {
			return family
		}
	}
	return text
}

// maxMissing is the most bytes in a word for no value.
const maxMissing = len("undefined")

// isMissing reports whether a field is what people and programs write for no value.
// It is asked of every word, so it makes no garbage.
func isMissing(field []byte) bool {
	if len(field) > maxMissing || len(field) > 0 && isDigit(field[len(field)-1]) {
		return false
	}
	var room [maxMissing]byte
	lower := lowerASCII(room[:], field)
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
