package render

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

func appendValue(out []byte, kind Kind, value *string) []byte {
	if value == nil {
		return append(out, "null"...)
	}
	switch text := *value; kind {
	case Number:
		if withNumber, ok := appendNumber(out, text); ok {
			return withNumber
		}
	case Bool:
		if text == "true" || text == "false" {
			return append(out, text...)
		}
	case RawJSON:
		// Compact, so that a value laid out on many lines stays on its row's one.
		compact := bytes.NewBuffer(out)
		if err := json.Compact(compact, []byte(text)); err == nil {
			return compact.Bytes()
		}
	}
	return appendString(out, *value)
}

// appendNumber keeps every digit, which a trip through float64 would not.
func appendNumber(out []byte, text string) ([]byte, bool) {
	digits, negative := strings.CutPrefix(text, "-")
	if negative {
		out = append(out, '-')
	}
	rest, whole := cutDigits(digits)
	if strings.HasPrefix(digits, ".") { // as DuckDB prints a DECIMAL(2, 2)
		out = append(out, '0')
	} else if whole == 0 || whole > 1 && digits[0] == '0' {
		return nil, false
	}
	return append(out, digits...), endsNumber(rest)
}

// endsNumber reports whether text can follow the whole part of a JSON number.
func endsNumber(text string) bool {
	count := 1
	if strings.HasPrefix(text, ".") {
		text, count = cutDigits(text[1:])
	}
	if count > 0 && len(text) > 1 && (text[0] == 'e' || text[0] == 'E') {
		if text[1] == '+' || text[1] == '-' {
			text = text[1:]
		}
		text, count = cutDigits(text[1:])
	}
	return count > 0 && text == ""
}

func cutDigits(text string) (rest string, count int) {
	for count < len(text) && '0' <= text[count] && text[count] <= '9' {
		count++
	}
	return text[count:], count
}

// appendString quotes as encoding/json does without its escapes for HTML, but needs no buffer of its own.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	plain := 0
	for i := 0; i < len(text); {
		if c := text[i]; c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size == 1 || r == '\u2028' || r == '\u2029' {
			out = appendEscape(append(out, text[plain:i]...), r)
			plain = i + size
		}
		i += size
	}
	return append(append(out, text[plain:]...), '"')
}

func appendEscape(out []byte, r rune) []byte {
	if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
		return append(out, '\\', `"\bfnrt`[i])
	}
	const hex = "0123456789abcdef"
	return append(out, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
