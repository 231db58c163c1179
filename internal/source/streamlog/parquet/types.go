package parquet

import (
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
)

// Parquet's numbers for physical types, encodings and codecs.
const (
	int32Type  = 1
	int64Type  = 2
	doubleType = 5
	bytesType  = 6
	fixedType  = 7

	plain        = 0
	runLength    = 3
	deltaPacked  = 5
	deltaLengths = 6

	uncompressed = 0
	zstdCodec    = 6
)

// Stored returns the type in which a stream's column is kept. That is its own, unless Parquet has none that holds its 39 digits.
func Stored(t vector.Type) vector.Type {
	if t.Name == "HUGEINT" || t.Name == "UHUGEINT" {
		return vector.Varchar
	}
	return t
}

// layout is how a type's values are laid out.
type layout struct{ physical, encoding int64 }

func layoutOf(t vector.Type) layout {
	switch {
	case t.Form == vector.Text:
		return layout{bytesType, deltaLengths}
	case t.Form == vector.Wide:
		return layout{fixedType, plain}
	case t.Form == vector.Float:
		return layout{doubleType, plain}
	case t.Name == "DATE":
		return layout{int32Type, plain}
	}
	return layout{int64Type, deltaPacked}
}

// Column is one of a file's.
type Column struct {
	Name string
	Type vector.Type
}

// writeElement writes a column's SchemaElement. A reader sees a boolean or a small integer as a BIGINT, a FLOAT as a DOUBLE, and a UBIGINT as a DECIMAL.
func (c Column) writeElement(t *thrift) {
	const optional = 1
	physical := layoutOf(c.Type).physical
	t.i32(1, physical)
	if physical == fixedType {
		t.i32(2, 16)
	}
	t.i32(3, optional)
	t.binary(4, c.Name)
	converted := func(id int64) { t.i32(6, id) }
	logical := func(id int, fields func()) { t.field(10, func() { t.field(id, fields) }) }
	decimal := func(precision, scale int) {
		converted(5)
		t.i32(7, int64(scale))
		t.i32(8, int64(precision))
	}
	switch parsed := sqltype.Of(c.Type.Name); {
	case c.Type == vector.Varchar:
		converted(0)
	case c.Type.Name == "JSON":
		converted(19)
	case c.Type.Name == "DATE":
		converted(6)
	case c.Type.Name == "UUID":
		logical(14, func() {})
	case c.Type.Name == "UBIGINT":
		decimal(20, 0)
	case parsed.Is(sqltype.Decimal):
		decimal(parsed.Size, parsed.Scale)
	case c.Type == vector.Timestamp || c.Type == vector.TimestampTZ:
		logical(8, func() {
			const micros = 2
			t.boolean(1, c.Type == vector.TimestampTZ)
			t.field(2, func() { t.field(micros, func() {}) })
		})
	}
}
