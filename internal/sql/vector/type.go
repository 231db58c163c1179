// Package vector holds rows by column, in a few forms that Go can compare, hash and store.
//
// It gives values no meaning beyond their order. DuckDB works out every expression, through an [Evaluator].
package vector

import "github.com/edged/edged/internal/sql/sqltype"

// Form is how Go holds the values of a type.
type Form uint8

const (
	// Int is a boolean as 0 or 1, an integer that fits, a date's days, a time's ticks, or the digits of a decimal of up to 18.
	Int Form = iota
	// Float is a FLOAT or a DOUBLE.
	Float
	// Wide is a larger integer or decimal. A UUID or a UHUGEINT has its top bit flipped, so that it
	// sorts as a signed number. An INTERVAL has its months and days in Hi, and its microseconds in Lo.
	Wide
	// Text is a VARCHAR, a JSON or a BLOB.
	Text
)

// Type is one of DuckDB's that a vector can hold.
type Type struct {
	// Name is DuckDB's own spelling.
	Name string
	Form Form `msgpack:",omitempty"`
}

// The types that the stream engine makes itself.
var (
	Boolean     = Type{"BOOLEAN", Int}
	Bigint      = Type{"BIGINT", Int}
	Double      = Type{"DOUBLE", Float}
	Varchar     = Type{"VARCHAR", Text}
	Timestamp   = Type{"TIMESTAMP", Int}
	TimestampTZ = Type{"TIMESTAMP WITH TIME ZONE", Int}
)

var forms = map[string]Form{
	"BOOLEAN": Int, "TINYINT": Int, "SMALLINT": Int, "INTEGER": Int, "BIGINT": Int, "UTINYINT": Int, "USMALLINT": Int, "UINTEGER": Int,
	"DATE": Int, "TIME": Int, "TIMESTAMP": Int, "TIMESTAMP_S": Int, "TIMESTAMP_MS": Int, "TIMESTAMP_NS": Int, "TIMESTAMP WITH TIME ZONE": Int,
	"FLOAT": Float, "DOUBLE": Float,
	"UBIGINT": Wide, "HUGEINT": Wide, "UHUGEINT": Wide, "UUID": Wide, "INTERVAL": Wide,
	"VARCHAR": Text, "JSON": Text, "BLOB": Text,
}

// maxIntDigits is the most digits of a decimal that an int64 holds.
const maxIntDigits = 18

// TypeOf returns the type that DuckDB spells so. It reports false if no vector holds it, as for a nested one.
func TypeOf(name string) (Type, bool) {
	if form, ok := forms[name]; ok {
		return Type{name, form}, true
	}
	t := sqltype.Of(name)
	if t.Size <= maxIntDigits {
		return Type{name, Int}, t.Is(sqltype.Decimal)
	}
	return Type{name, Wide}, t.Is(sqltype.Decimal)
}

// HeldAs returns the type that DuckDB spells so, or VARCHAR if no vector holds that.
func HeldAs(name string) Type {
	if t, ok := TypeOf(name); ok {
		return t
	}
	return Varchar
}

// Ordered reports whether Go compares the type's values as DuckDB does. Only those can be keys.
func (t Type) Ordered() bool { return t.Name != "INTERVAL" }
