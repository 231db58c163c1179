//go:build cgo

package direct

import (
	"fmt"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
)

// chunkRows is the most rows in one of DuckDB's chunks.
const chunkRows = 2048

// layout is how DuckDB holds a type's values.
type layout struct {
	id duckdb.Type
	// stored is the type whose values look the same in memory.
	stored        duckdb.Type
	alias         string
	digits, scale uint8
}

var layouts = map[string]layout{
	"BOOLEAN":                  {id: duckdb.TypeBoolean},
	"TINYINT":                  {id: duckdb.TypeTinyInt},
	"SMALLINT":                 {id: duckdb.TypeSmallInt},
	"INTEGER":                  {id: duckdb.TypeInteger},
	"BIGINT":                   {id: duckdb.TypeBigInt},
	"UTINYINT":                 {id: duckdb.TypeUTinyInt},
	"USMALLINT":                {id: duckdb.TypeUSmallInt},
	"UINTEGER":                 {id: duckdb.TypeUInteger},
	"DATE":                     {id: duckdb.TypeDate, stored: duckdb.TypeInteger},
	"TIME":                     {id: duckdb.TypeTime, stored: duckdb.TypeBigInt},
	"TIMESTAMP":                {id: duckdb.TypeTimestamp, stored: duckdb.TypeBigInt},
	"TIMESTAMP_S":              {id: duckdb.TypeTimestampS, stored: duckdb.TypeBigInt},
	"TIMESTAMP_MS":             {id: duckdb.TypeTimestampMS, stored: duckdb.TypeBigInt},
	"TIMESTAMP_NS":             {id: duckdb.TypeTimestampNS, stored: duckdb.TypeBigInt},
	"TIMESTAMP WITH TIME ZONE": {id: duckdb.TypeTimestampTZ, stored: duckdb.TypeBigInt},
	"FLOAT":                    {id: duckdb.TypeFloat},
	"DOUBLE":                   {id: duckdb.TypeDouble},
	"UBIGINT":                  {id: duckdb.TypeUBigInt},
	"HUGEINT":                  {id: duckdb.TypeHugeInt},
	"UHUGEINT":                 {id: duckdb.TypeUHugeInt},
	"UUID":                     {id: duckdb.TypeUUID, stored: duckdb.TypeHugeInt},
	"INTERVAL":                 {id: duckdb.TypeInterval},
	"VARCHAR":                  {id: duckdb.TypeVarchar},
	"JSON":                     {id: duckdb.TypeVarchar, alias: "JSON"},
	"BLOB":                     {id: duckdb.TypeBlob, stored: duckdb.TypeVarchar},
}

// decimals has the integer that holds a decimal of up to so many digits.
var decimals = []struct {
	digits int
	stored duckdb.Type
}{{4, duckdb.TypeSmallInt}, {9, duckdb.TypeInteger}, {18, duckdb.TypeBigInt}, {38, duckdb.TypeHugeInt}}

func layoutOf(t vector.Type) (layout, bool) {
	if known, ok := vector.TypeOf(t.Name); !ok || known != t {
		return layout{}, false
	}
	if l, ok := layouts[t.Name]; ok {
		if l.stored == duckdb.TypeInvalid {
			l.stored = l.id
		}
		return l, true
	}
	parsed := sqltype.Of(t.Name)
	for _, d := range decimals {
		if parsed.Size <= d.digits {
			l := layout{id: duckdb.TypeDecimal, stored: d.stored, digits: uint8(parsed.Size), scale: uint8(parsed.Scale)}
			return l, parsed.Size > 0 && 0 <= parsed.Scale && parsed.Scale <= parsed.Size
		}
	}
	return layout{}, false
}

func layoutsOf(types []vector.Type) ([]layout, error) {
	all := make([]layout, len(types))
	for i, t := range types {
		l, ok := layoutOf(t)
		if !ok {
			return nil, fmt.Errorf("no vector holds the type %q", t.Name)
		}
		all[i] = l
	}
	return all, nil
}

// logical returns the type, for the caller to destroy.
func (l layout) logical() duckdb.LogicalType {
	if l.id == duckdb.TypeDecimal {
		return duckdb.CreateDecimalType(l.digits, l.scale)
	}
	t := duckdb.CreateLogicalType(l.id)
	if l.alias != "" {
		duckdb.LogicalTypeSetAlias(t, l.alias)
	}
	return t
}

// conform returns an error unless a batch has the types, so that its values can be copied blindly.
func conform(b vector.Batch, types []vector.Type) error {
	if len(b.Columns) != len(types) {
		return fmt.Errorf("a batch has %d columns where %d are expected", len(b.Columns), len(types))
	}
	for i, t := range types {
		v := &b.Columns[i]
		held := [...]int{vector.Int: len(v.Ints), vector.Float: len(v.Floats), vector.Wide: len(v.Wides), vector.Text: len(v.Texts)}[t.Form]
		if v.Type != t || held != b.Rows || v.Nulls != nil && len(v.Nulls) != b.Rows {
			return fmt.Errorf("column %d of a batch has %d values of %s where %d of %s are expected", i, v.Len(), v.Type.Name, b.Rows, t.Name)
		}
	}
	return nil
}

// The values that are more than a number.
type (
	hugeint struct {
		lo uint64
		hi int64
	}
	interval struct {
		months, days int32
		micros       int64
	}
	// text holds up to 12 bytes itself, and else their first 4 and then their address.
	text struct {
		length uint32
		bytes  [inlineBytes]byte
	}
)

const (
	inlineBytes, prefixBytes = 12, 4
	topBit                   = -1 << 63
)
