package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// Sample is some values of one type.
type Sample struct {
	// Type is as SQL may spell it, and Values are constants of it.
	Type   string
	Values []string
	// Hidden is an expression of a column v that shows what its text does not, such as a union's tag. It may be empty.
	Hidden string
}

var (
	hostileNames = []string{"a", "INTERVAL", "HUGEINT", "TYPE", "JSON", "UNION(", `x"y`, "it's", "a.b", " b, c ", "é", "key", "value", "list", "element", "element1", "metadata", "tag", "m0", "e1", "v", "NULL", "{}", "[]"}
	hostileTexts = []string{"", "NULL", "null", " a, 'b' \\ }", `"`, "[1]", "é\n\t", "1", "a=b"}
	floats       = []string{"0.1", "-0.0", "inf", "-inf", "nan", "1e-45", "3.4028235e38"}
	moments      = []string{"2024-02-29 23:59:59.999999", "1969-12-31 23:59:59", "infinity", "-infinity"}
	geometries   = []string{"POINT (0.1 -1e300)", "POINT EMPTY", "LINESTRING ZM (1 2 3 4, 0.30000000000000004 6 7 8)", "GEOMETRYCOLLECTION (POINT (1 2), POLYGON EMPTY)"}
)

// plainType is one that is not nested, with the text of its extremes and of some awkward values.
type plainType struct {
	typ   string
	texts []string
}

var scalars = []plainType{
	{"BOOLEAN", []string{"true", "false"}},
	{"TINYINT", []string{"-128", "127"}},
	{"SMALLINT", []string{"-32768", "32767"}},
	{"INTEGER", []string{"-2147483648", "2147483647"}},
	{"BIGINT", []string{"-9223372036854775808", "9223372036854775807", "0"}},
	{"HUGEINT", []string{"-170141183460469231731687303715884105728", "170141183460469231731687303715884105727", "9007199254740993"}},
	{"UTINYINT", []string{"0", "255"}},
	{"USMALLINT", []string{"0", "65535"}},
	{"UINTEGER", []string{"0", "4294967295"}},
	{"UBIGINT", []string{"0", "18446744073709551615"}},
	{"UHUGEINT", []string{"1", "340282366920938463463374607431768211455"}},
	{"BIGNUM", []string{"0", "-" + strings.Repeat("9", 60)}},
	{"FLOAT", floats},
	{"DOUBLE", append([]string{"5e-324", "1.7976931348623157e308", "0.30000000000000004"}, floats...)},
	{"DECIMAL(4,1)", []string{"-999.9", "0.1"}},
	{"DECIMAL(18,18)", []string{"-0.999999999999999999", "0"}},
	{"DECIMAL(38,10)", []string{"9999999999999999999999999999.9999999999", "-0.0000000001"}},
	{"VARCHAR", hostileTexts},
	{"JSON", []string{`{ "a" : 1.0}`, `"b"`, "null", `[null,"b",2]`}},
	{"BLOB", []string{"", `\x00\xFF\x5C`, "NULL"}},
	{"BIT", []string{"0", "000101011"}},
	{"UUID", []string{"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"}},
	{"DATE", []string{"5877642-06-25 (BC)", "5881580-07-10", "infinity", "-infinity"}},
	{"TIME", []string{"00:00:00", "24:00:00", "01:02:03.000004"}},
	{"TIME_NS", []string{"24:00:00", "01:02:03.000000004"}},
	{"TIMETZ", []string{"00:00:00+15:59:59", "24:00:00-15:59:59", "01:02:03.4+02"}},
	{"TIMESTAMP", append([]string{"290309-12-22 (BC) 00:00:00", "294247-01-10 04:00:54.775806"}, moments...)},
	{"TIMESTAMP_S", moments},
	{"TIMESTAMP_MS", moments},
	{"TIMESTAMP_NS", append([]string{"2262-04-11 23:47:16.854775806"}, moments...)},
	{"TIMESTAMPTZ", append([]string{"2024-10-27 02:30:00+02", "1500-01-01 00:00:00+00"}, moments...)},
	{"TIMESTAMPTZ_NS", append([]string{"2024-10-27 02:30:00.000000001+02"}, moments...)},
	{"INTERVAL", []string{"0 days", "1 month -31 days 1 microsecond", "-2147483647 months", "2147483647 days", "9223372036854775807 microseconds", "-9223372036854775807 microseconds"}},
	{"ENUM('', 'INTERVAL', 'it''s', 'NULL', 'a, b)')", []string{"", "INTERVAL", "it's", "NULL", "a, b)"}},
	{"GEOMETRY", geometries},
	{"GEOMETRY('OGC:CRS84')", geometries},
	{"GEOMETRY('OGC:CRS83')", geometries},
	{"STRUCT", []string{"{}"}},
}

// valueType is a type, and how to write its values.
type valueType struct {
	typ string
	// make writes a value that is not NULL.
	make func() string
	// hidden, if set, writes what a value's text does not show.
	hidden func(value string) string
}

type valueDrawer struct {
	*dice
	lambdas int
}

// Values draws a type, which is often nested, and values of it with NULLs at any depth. The first
// seeds have each plain type in turn.
func Values(seed int) Sample {
	d := &valueDrawer{dice: &dice{uint64(seed)}}
	s := d.scalar(seed % len(scalars))
	if seed >= len(scalars) {
		s = d.nested(1 + seed%3)
	}
	sample := Sample{Type: s.typ}
	for range 6 {
		sample.Values = append(sample.Values, d.value(s))
	}
	if s.hidden != nil {
		sample.Hidden = s.hidden("v")
	}
	return sample
}

func (d *valueDrawer) value(s valueType) string {
	value := "NULL"
	if d.below(6) > 0 {
		value = s.make()
	}
	return fmt.Sprintf("CAST(%s AS %s)", value, s.typ)
}

func (d *valueDrawer) scalar(i int) valueType {
	texts := scalars[i].texts
	return valueType{typ: scalars[i].typ, make: func() string { return sqltree.Literal(pick(d.dice, texts...)) }}
}

func (d *valueDrawer) member(depth int) valueType {
	if depth == 0 || d.below(4) == 0 {
		// The types that Parquet does not hold as they are come up more often.
		if d.chance(33) {
			typ := pick(d.dice, "HUGEINT", "JSON", "TIMETZ", "INTERVAL")
			return d.scalar(slices.IndexFunc(scalars, func(s plainType) bool { return s.typ == typ }))
		}
		return d.scalar(d.below(len(scalars)))
	}
	return d.nested(depth)
}

func (d *valueDrawer) nested(depth int) valueType {
	switch d.below(7) {
	case 0:
		return d.list(d.member(depth-1), 0)
	case 1:
		return d.list(d.member(depth-1), 1+d.below(2))
	case 2:
		return d.dictionary(d.member(depth-1), d.member(depth-1))
	case 3:
		return d.variant()
	}
	var members []valueType
	names := shuffled(d.dice, hostileNames)[:1+d.below(3)]
	for range names {
		members = append(members, d.member(depth-1))
	}
	return d.record(pick(d.dice, "STRUCT", "TUPLE", "UNION"), names, members)
}

// list makes an array if it is given a size.
func (d *valueDrawer) list(element valueType, size int) valueType {
	s := valueType{typ: element.typ + "[]", hidden: d.each(element.hidden)}
	if size > 0 {
		s.typ = fmt.Sprintf("%s[%d]", element.typ, size)
	}
	s.make = func() string {
		items := make([]string, size)
		if size == 0 {
			items = make([]string, d.below(3))
		}
		for i := range items {
			items[i] = d.value(element)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return s
}

func (d *valueDrawer) each(hidden func(string) string) func(string) string {
	if hidden == nil {
		return nil
	}
	d.lambdas++
	item := fmt.Sprint("item", d.lambdas)
	return func(list string) string {
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", list, item, hidden(item))
	}
}

func (d *valueDrawer) dictionary(key, value valueType) valueType {
	s := valueType{typ: fmt.Sprintf("MAP(%s, %s)", key.typ, value.typ)}
	s.make = func() string {
		if d.below(4) == 0 {
			return "MAP {}"
		}
		// A key may not be NULL, as a variant of JSON's null is.
		k := fmt.Sprintf("CAST(%s AS %s)", key.make(), key.typ)
		return fmt.Sprintf("map_from_entries(list_filter([{'k': %s, 'v': %s}], lambda entry: entry.k IS NOT NULL))", k, d.value(value))
	}
	if values := d.each(value.hidden); values != nil {
		s.hidden = func(m string) string { return values("map_values(" + m + ")") }
	}
	return s
}

// variant holds JSON, a struct of what Parquet has, or a plain value. Parquet keeps no decimal's spare digits.
func (d *valueDrawer) variant() valueType {
	return valueType{typ: "VARIANT", make: func() string {
		switch d.below(4) {
		case 0:
			return `'{"INTERVAL":6,"a":[null,"b",-2,1.5,18446744073709551615]}'::JSON`
		case 1:
			return "{'INTERVAL': 6::TINYINT, 'a': [DATE '2020-01-02', NULL], 'b': 1.50}"
		}
		plain := d.scalar(d.below(len(scalars)))
		if sqltype.Of(plain.typ).Is(sqltype.Decimal) {
			return "1.50"
		}
		return d.value(plain)
	}, hidden: func(v string) string {
		return fmt.Sprintf("[variant_typeof(%s), variant_typeof(variant_extract(%[1]s, 'INTERVAL'))]", v)
	}}
}

// record makes a struct, a tuple or a union.
func (d *valueDrawer) record(kind string, names []string, members []valueType) valueType {
	var declared []string
	for i, m := range members {
		if kind == "TUPLE" {
			declared = append(declared, m.typ)
		} else {
			declared = append(declared, sqltree.Ident(names[i])+" "+m.typ)
		}
	}
	s := valueType{typ: kind + "(" + strings.Join(declared, ", ") + ")"}
	s.make = func() string {
		if kind == "UNION" {
			i := d.below(len(members))
			return fmt.Sprintf("union_value(%s := %s)", sqltree.Ident(names[i]), d.value(members[i]))
		}
		var values []string
		for _, m := range members {
			values = append(values, d.value(m))
		}
		return "row(" + strings.Join(values, ", ") + ")"
	}
	s.hidden = func(v string) string {
		parts := []string{v + " IS NULL"}
		if kind == "UNION" {
			parts = append(parts, "union_tag("+v+")")
		}
		for i, m := range members {
			switch {
			case m.hidden == nil:
			case kind == "UNION":
				parts = append(parts, m.hidden(fmt.Sprintf("union_extract(%s, %s)", v, sqltree.Literal(names[i]))))
			default:
				parts = append(parts, m.hidden(fmt.Sprintf("struct_extract_at(%s, %d)", v, i+1)))
			}
		}
		return "CAST(row(" + strings.Join(parts, ", ") + ") AS VARCHAR)"
	}
	return s
}
