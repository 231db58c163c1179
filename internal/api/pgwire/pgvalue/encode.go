package pgvalue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/edged/edged/internal/sql/sqltree"
)

// ErrOtherType is the error for a value whose column lacks the type that the client was told.
var ErrOtherType = errors.New("a value is not of the type that was described")

// Column is one of an answer.
type Column struct {
	// Described is the type that the client expects. It was found earlier, and the tables
	// or the parameters' values can make the true one differ.
	Type, Described Type
	Binary          bool
}

// fits reports whether every value of the column's type is also one of the described type.
func (c Column) fits() bool {
	return c.Type.OID == c.Described.OID || c.Described.OID == pgtype.NumericOID && slices.Contains([]uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}, c.Type.OID)
}

// Encoder writes rows.
type Encoder struct {
	columns []Column
	zone    *time.Location
	values  [][]byte
	buffer  []byte
}

// zones spares a small query the reading of a zone's file. It holds only names that loaded.
var zones sync.Map

// NewEncoder returns one for rows that DuckDB printed in a time zone.
func NewEncoder(columns []Column, zone string) *Encoder {
	e := &Encoder{columns: columns, zone: time.UTC, values: make([][]byte, len(columns)), buffer: []byte{}}
	if loaded, ok := zones.Load(zone); ok {
		e.zone = loaded.(*time.Location)
	} else if loaded, err := time.LoadLocation(zone); err == nil {
		e.zone = loaded
		zones.Store(zone, loaded)
	}
	return e
}

// Encode returns a row's values, which last until the next call. A nil value is NULL.
func (e *Encoder) Encode(row []*string) (_ [][]byte, err error) {
	e.buffer = e.buffer[:0]
	for i, c := range e.columns {
		start := len(e.buffer)
		e.values[i] = nil
		switch {
		case row[i] == nil:
			continue
		case !c.fits():
			return nil, ErrOtherType
		case c.Described.array:
			e.buffer, err = e.array(e.buffer, c, *row[i])
		default:
			e.buffer, err = e.scalar(e.buffer, c, *row[i])
		}
		if err != nil {
			return nil, fmt.Errorf("column %d has %.60q, which cannot be sent as %s; cast it to VARCHAR", i+1, *row[i], c.Described.scalar.SQL)
		}
		e.values[i] = e.buffer[start:]
	}
	return e.values, nil
}

func (e *Encoder) scalar(to []byte, c Column, value string) ([]byte, error) {
	s := c.Described.scalar
	if c.Binary && s.binary != nil {
		return s.binary(to, value, e.zone)
	}
	if s.text != nil {
		return s.text(to, value, e.zone)
	}
	return append(to, value...), nil
}

var (
	errMalformed = errors.New("is malformed")
	arrayEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	be           = binary.BigEndian
)

func (e *Encoder) array(to []byte, c Column, list string) ([]byte, error) {
	items, ok := sqltree.ListItems(list)
	if !ok {
		return to, errMalformed
	}
	if c.Binary {
		return e.binaryArray(to, c, items)
	}
	to = append(to, '{')
	for i, item := range items {
		if i > 0 {
			to = append(to, ',')
		}
		if item == nil {
			to = append(to, "NULL"...)
			continue
		}
		value, err := e.scalar(nil, c, *item)
		if err != nil {
			return to, err
		}
		if text := string(value); text == "" || strings.EqualFold(text, "NULL") || strings.ContainsAny(text, "{},\"\\ \t\n\r\v\f") {
			value = []byte(`"` + arrayEscaper.Replace(text) + `"`)
		}
		to = append(to, value...)
	}
	return append(to, '}'), nil
}

// binaryArray writes the dimensions, a flag for NULLs, the items' OID, a length and
// first index for each dimension, and each item after its size.
func (e *Encoder) binaryArray(to []byte, c Column, items []*string) (_ []byte, err error) {
	flag := len(to) + 4
	to = be.AppendUint32(be.AppendUint32(be.AppendUint32(to, uint32(min(len(items), 1))), 0), c.Described.scalar.OID)
	if len(items) > 0 {
		to = be.AppendUint32(be.AppendUint32(to, uint32(len(items))), 1)
	}
	for _, item := range items {
		start := len(to)
		to = be.AppendUint32(to, nullSize)
		if item == nil {
			be.PutUint32(to[flag:], 1)
			continue
		}
		to, err = e.scalar(to, c, *item)
		if err != nil {
			return to, err
		}
		be.PutUint32(to[start:], uint32(len(to)-start-4))
	}
	return to, nil
}

const nullSize = 1<<32 - 1
