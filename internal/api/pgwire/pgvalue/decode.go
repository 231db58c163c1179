package pgvalue

import (
	"fmt"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Decode returns a parameter as text for DuckDB. An error's words follow the parameter's name.
func Decode(oid uint32, raw []byte, binary bool) (string, error) {
	s, array := byOID(oid)
	switch {
	case s == nil && binary:
		return "", fmt.Errorf("has the type %d, which edged takes only as text", oid)
	case s == nil:
		return string(raw), nil
	case !array:
		return s.decode(raw, binary)
	}
	split := textItems
	if binary {
		split = binaryItems
	}
	raws, err := split(s, raw)
	if err != nil {
		return "", err
	}
	items := make([]*string, len(raws))
	for i, raw := range raws {
		if raw == nil {
			continue
		}
		text, err := s.decode(raw, binary)
		if err != nil {
			return "", err
		}
		items[i] = &text
	}
	return sqltree.ListText(items), nil
}

func (s *Scalar) decode(raw []byte, binary bool) (text string, err error) {
	switch {
	case binary && s.fromBinary != nil && s.Size > 0 && len(raw) != int(s.Size):
		err = errMalformed
	case binary && s.fromBinary != nil:
		text, err = s.fromBinary(raw)
	case !binary && s.fromText != nil:
		text, err = s.fromText(string(raw))
	default:
		text = string(raw)
	}
	if err != nil {
		return "", fmt.Errorf("is not a value of the type %s", s.SQL)
	}
	return text, nil
}
