package event

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"
)

var uuidText = regexp.MustCompile(`^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`)

// value appends one that is not null, and returns the time that it holds, if any.
// An error is a predicate, such as "is not a number".
func (p *Parser) value(out []byte, t *Type, v *gjson.Result) (_ []byte, at int64, err error) {
	text := v.Raw
	if v.Type == gjson.String {
		text = v.Str
	}
	switch t.kind {
	case date, timestamp:
		return p.appendTime(out, t.kind, text)
	case boolean:
		out, err = appendBoolean(out, text)
	case integer:
		out, err = appendInteger(out, t, text)
	case decimal:
		out, err = appendDecimal(out, t, text)
	case float:
		out, err = appendFloat(out, t, text)
	case uuid:
		text = strings.ToLower(text)
		if !uuidText.MatchString(text) {
			err = errors.New("is not a UUID")
		}
		out = append(out, text...)
	case varchar:
		if v.Type == gjson.JSON {
			return out, NoTime, errors.New("is not text; a column of the type JSON would take it")
		}
		out, err = appendQuoted(out, text), checkEscapes(v.Raw)
	case document:
		if !p.fromQuery || checkJSON(text) != nil {
			text = v.Raw
		}
		out, err = appendQuoted(out, text), checkEscapes(text)
	}
	return out, NoTime, err
}

func appendBoolean(out []byte, text string) ([]byte, error) {
	truth, err := strconv.ParseBool(text)
	if err != nil {
		return out, errors.New("is neither true nor false")
	}
	return strconv.AppendBool(out, truth), nil
}

// appendQuoted quotes every text, since an empty one would otherwise be NULL.
func appendQuoted(out []byte, text string) []byte {
	return append(append(append(out, '"'), strings.ReplaceAll(text, `"`, `""`)...), '"')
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
