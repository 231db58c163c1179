package event

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
)

var uuidText = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$`)

// parseValue sets a zero value from JSON that is not null. Its type is no time.
// An error is a predicate, such as "is not a number".
func (p *Parser) parseValue(v *vector.Value, t *Type, raw string, escaped bool) error {
	text := unquote(raw, escaped)
	switch t.kind {
	case varchar:
		if raw[0] == '{' || raw[0] == '[' {
			return errors.New("is not text; a column of the type JSON would take it")
		}
		v.Text = text
	case document:
		if p.fromQuery && checkJSON(text) == nil {
			raw = text
		}
		v.Text = raw
	default:
		return parseScalar(v, t, text)
	}
	if !escaped {
		return nil
	}
	return checkEscapes(raw)
}

// parseScalar sets a zero value from the text of a boolean, a number or a UUID.
func parseScalar(v *vector.Value, t *Type, text string) (err error) {
	switch t.kind {
	case integer:
		err = parseInteger(v, t, text)
	case float:
		v.Float, err = parseFloat(t, text)
	case decimal:
		err = parseDecimal(v, t, text)
	case boolean:
		v.Int, err = parseBoolean(text)
	default:
		v.Wide, err = parseUUID(t, text)
	}
	return err
}

func parseBoolean(text string) (int64, error) {
	truth, err := strconv.ParseBool(text)
	switch {
	case err != nil:
		return 0, errors.New("is neither true nor false")
	case truth:
		return 1, nil
	}
	return 0, nil
}

func parseUUID(t *Type, text string) (vector.Int128, error) {
	if !uuidText.MatchString(text) {
		return vector.Int128{}, errors.New("is not a UUID")
	}
	digits := strings.ReplaceAll(text, "-", "")
	hi, _ := strconv.ParseUint(digits[:16], 16, 64) // the pattern has checked them
	lo, _ := strconv.ParseUint(digits[16:], 16, 64)
	return vector.Int128{Hi: int64(hi) ^ t.bias(), Lo: lo}, nil
}
