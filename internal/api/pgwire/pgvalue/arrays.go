package pgvalue

import (
	"errors"
	"regexp"
	"strings"
)

var (
	errDimensions = errors.New("is an array of more than one dimension")
	errNoArray    = errors.New("is not an array such as {1,2}")

	// arrayForm matches any bounds, and the items between their braces.
	arrayForm = regexp.MustCompile(`(?s)^\s*(?:(?:\[[-\d:]+\])+\s*=\s*)?\{\s*(.*)\}\s*$`)
	// arrayItem matches a quoted item or a bare one, and any comma. The spaces around an item are no part of it.
	arrayItem = regexp.MustCompile(`(?s)^\s*(?:"((?:[^"\\]|\\.)*)"|((?:[^"\\{},\s]|\\.)(?:[^"\\{},]|\\.)*?))\s*(,|$)`)
	escape    = regexp.MustCompile(`(?s)\\(.)`)
)

// textItems reads what people type too. pgtype's parser keeps the space after a comma, and takes null for a word.
func textItems(_ *Scalar, raw []byte) (items [][]byte, err error) {
	form := arrayForm.FindSubmatch(raw)
	if form == nil {
		return nil, errNoArray
	}
	for rest, more := form[1], len(form[1]) > 0; more; {
		m := arrayItem.FindSubmatch(rest)
		switch {
		case m == nil && strings.HasPrefix(string(rest), "{"):
			return nil, errDimensions
		case m == nil:
			return nil, errNoArray
		case strings.EqualFold(string(m[2]), "NULL"):
			items = append(items, nil)
		default:
			items = append(items, []byte(escape.ReplaceAllString(string(m[1])+string(m[2]), "$1")))
		}
		rest, more = rest[len(m[0]):], len(m[3]) > 0
	}
	return items, nil
}

// binaryItems trusts no length that the array declares.
func binaryItems(s *Scalar, raw []byte) (items [][]byte, err error) {
	switch {
	case len(raw) == 12 && be.Uint32(raw) == 0:
		return nil, nil
	case len(raw) < 20 || be.Uint32(raw) == 0 || be.Uint32(raw[8:]) != s.OID:
		return nil, errMalformed
	case be.Uint32(raw) > 1:
		return nil, errDimensions
	}
	count := be.Uint32(raw[12:])
	for raw = raw[20:]; len(raw) >= 4; {
		size := be.Uint32(raw)
		raw = raw[4:]
		switch {
		case size == nullSize:
			items = append(items, nil)
		case uint64(size) > uint64(len(raw)):
			return nil, errMalformed
		default:
			items = append(items, raw[:size])
			raw = raw[size:]
		}
	}
	if len(raw) > 0 || uint64(len(items)) != uint64(count) {
		return nil, errMalformed
	}
	return items, nil
}
