package event

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
)

type kind uint8

const (
	boolean kind = iota
	integer
	float
	decimal
	varchar
	document
	uuid
	date
	timestamp
)

// Type is one that a stream's column may have.
type Type struct {
	name string
	kind kind
	// An integer's magnitude is at most below if it is negative, and else above.
	below, above string
	// width is a float's bits or a decimal's digits.
	width, scale int
	// least and most are an integer's range, as far as an int64 holds it.
	least, most int64
	form        vector.Form
}

func whole(name, below, above string) Type {
	// One that is out of range comes back as the nearest that is not.
	least, _ := strconv.ParseInt("-0"+below, 10, 64)
	most, _ := strconv.ParseInt(above, 10, 64)
	return Type{name: name, kind: integer, below: below, above: above, least: least, most: most}
}

var types = []struct {
	Type
	aliases string
}{
	{Type{name: "BOOLEAN", kind: boolean}, "BOOL,LOGICAL"},
	{whole("TINYINT", "128", "127"), "INT1"},
	{whole("SMALLINT", "32768", "32767"), "INT2,INT16,SHORT"},
	{whole("INTEGER", "2147483648", "2147483647"), "INT,INT4,INT32,SIGNED"},
	{whole("BIGINT", "9223372036854775808", "9223372036854775807"), "INT8,INT64,LONG"},
	{whole("HUGEINT", "170141183460469231731687303715884105728", "170141183460469231731687303715884105727"), "INT128"},
	{whole("UTINYINT", "", "255"), "UINT8"},
	{whole("USMALLINT", "", "65535"), "UINT16"},
	{whole("UINTEGER", "", "4294967295"), "UINT32"},
	{whole("UBIGINT", "", "18446744073709551615"), "UINT64"},
	{whole("UHUGEINT", "", "340282366920938463463374607431768211455"), "UINT128"},
	{Type{name: "FLOAT", kind: float, width: 32}, "REAL,FLOAT4"},
	{Type{name: "DOUBLE", kind: float, width: 64}, "FLOAT8,DOUBLE PRECISION"},
	{Type{name: "DECIMAL(18,3)", kind: decimal, width: 18, scale: 3}, "DECIMAL,NUMERIC,DEC"},
	{Type{name: "VARCHAR", kind: varchar}, "TEXT,STRING,CHAR,BPCHAR,NVARCHAR,CHARACTER VARYING"},
	{Type{name: "JSON", kind: document}, "JSON"},
	{Type{name: "UUID", kind: uuid}, "GUID"},
	{Type{name: "DATE", kind: date}, "DATE"},
	{Type{name: "TIMESTAMP", kind: timestamp}, "DATETIME,TIMESTAMP_US,TIMESTAMP WITHOUT TIME ZONE"},
	{Type{name: "TIMESTAMP WITH TIME ZONE", kind: timestamp}, "TIMESTAMPTZ"},
}

const maxDecimalWidth = 38

var (
	decimalType = regexp.MustCompile(`^(?:DECIMAL|NUMERIC|DEC) ?\( ?(\d{1,2}) ?(?:, ?(\d{1,2}) ?)?\)$`)
	// DuckDB ignores the length of a text.
	textLength = regexp.MustCompile(`^(VARCHAR|CHAR|CHARACTER VARYING) ?\( ?\d+ ?\)$`)
)

// ParseType reads a type in any of its usual spellings.
func ParseType(text string) (Type, bool) {
	t, ok := lookUpType(text)
	held, _ := vector.TypeOf(t.name) // a vector holds each of them
	t.form = held.Form
	return t, ok
}

func lookUpType(text string) (Type, bool) {
	text = textLength.ReplaceAllString(strings.ToUpper(strings.Join(strings.Fields(text), " ")), "VARCHAR")
	for _, t := range types {
		for alias := range strings.SplitSeq(t.aliases, ",") {
			if text == alias || text == t.name {
				return t.Type, true
			}
		}
	}
	m := decimalType.FindStringSubmatch(text)
	if m == nil {
		return Type{}, false
	}
	width, _ := strconv.Atoi(m[1])
	scale, _ := strconv.Atoi(m[2]) // 0 if it is left out
	return Type{name: fmt.Sprintf("DECIMAL(%d,%d)", width, scale), kind: decimal, width: width, scale: scale},
		width >= 1 && width <= maxDecimalWidth && scale <= width
}

// String returns DuckDB's own spelling.
func (t Type) String() string { return t.name }

// Vector returns the type as a vector has it.
func (t Type) Vector() vector.Type { return vector.Type{Name: t.name, Form: t.form} }

// bias is what a vector flips in the high word of a value, so that it sorts as a signed number.
func (t Type) bias() int64 {
	if t.kind == uuid || t.name == "UHUGEINT" {
		return math.MinInt64
	}
	return 0
}

// IsTime reports whether a column of the type can hold an event's time.
func (t Type) IsTime() bool { return t.kind == date || t.kind == timestamp }

// IsText reports whether the type is VARCHAR.
func (t Type) IsText() bool { return t.kind == varchar }

// Distinct guesses how many values a column has among so many events. It knows
// only the type, so it tells nothing of the data.
func (t Type) Distinct(events uint64) uint64 {
	switch t.kind {
	case boolean:
		return min(events, 2)
	case varchar, date:
		return min(events, 64)
	case integer:
		return min(events, 1024)
	default:
		return events
	}
}
