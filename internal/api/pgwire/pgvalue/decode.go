package pgvalue

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/edged/edged/internal/sqltree"
)

var errDimensions = errors.New("is an array of more than one dimension")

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
	items := make([]*string, len(raws))
	for i := 0; i < len(raws) && err == nil; i++ {
		if raws[i] != nil {
			items[i] = new(string)
			*items[i], err = s.decode(raws[i], binary)
		}
	}
	return sqltree.ListText(items), err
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

func textItems(_ *Scalar, raw []byte) (items [][]byte, err error) {
	var array pgtype.Array[pgtype.Text]
	if pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, raw, &array) != nil {
		return nil, errors.New("is not an array such as {1,2}")
	} else if len(array.Dims) > 1 {
		return nil, errDimensions
	}
	items = make([][]byte, len(array.Elements))
	for i, item := range array.Elements {
		if item.Valid {
			items[i] = []byte(item.String)
		}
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
		if raw = raw[4:]; size == nullSize {
			items = append(items, nil)
		} else if uint64(size) <= uint64(len(raw)) {
			items, raw = append(items, raw[:size]), raw[size:]
		} else {
			return nil, errMalformed
		}
	}
	if len(raw) > 0 || uint64(len(items)) != uint64(count) {
		return nil, errMalformed
	}
	return items, nil
}
