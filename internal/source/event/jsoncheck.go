package event

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// checkJSON says what is wrong with a text that is not one JSON value.
func checkJSON(text string) error {
	switch {
	case !utf8.ValidString(text):
		return reject("it is not UTF-8")
	case tooDeep(text):
		return reject("it is nested more than %d deep", maxDepth)
	case !gjson.Valid(text):
		// The flaw may lie past what is quoted.
		if e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok && e.Offset > quoted {
			return rejectQuoting("it is not valid JSON", "it is not valid JSON at byte %d: %v", e.Offset, e)
		}
		return rejectQuoting("it is not valid JSON", "it is not valid JSON: %s", excerpt(text))
	}
	return nil
}

// textOrNonFinite matches a text too, so that nothing within one is taken for a value.
var textOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?i:nan|inf(?:inity)?)`)

// quoteNonFinite makes JSON of the NaN and Infinity that Python and C's printf write bare.
func quoteNonFinite(text string) string {
	return textOrNonFinite.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return `"` + token + `"`
	})
}

// tooDeep guards the stacks of the validator and of DuckDB's JSON functions.
func tooDeep(text string) bool {
	if len(text) <= maxDepth || strings.Count(text, "[")+strings.Count(text, "{") <= maxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= maxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '[' || c == '{'):
			depth++
		case !inString && (c == ']' || c == '}'):
			depth--
		}
	}
	return depth > maxDepth
}

// checkEscapes refuses half of a surrogate pair in valid JSON. It is no character, and DuckDB refuses it too.
func checkEscapes(raw string) error {
	const escape = len(`\u0000`)
	code := func() rune {
		if !strings.HasPrefix(raw, `\u`) {
			return 0
		}
		n, _ := strconv.ParseUint(raw[2:escape], 16, 16)
		return rune(n)
	}
	for i := strings.IndexByte(raw, '\\'); i >= 0; i = strings.IndexByte(raw, '\\') {
		raw = raw[i:]
		if first := code(); utf16.IsSurrogate(first) {
			raw = raw[escape:]
			if utf16.DecodeRune(first, code()) == '\ufffd' {
				return errors.New("has half of a surrogate pair")
			}
		}
		raw = raw[2:]
	}
	return nil
}
