// Package pgvalue turns values as DuckDB prints them into PostgreSQL's text and binary
// forms, and parameters the other way. A type that PostgreSQL lacks goes as text.
package pgvalue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// UnknownOID leaves a parameter's type open, as 0 does.
const UnknownOID = pgtype.UnknownOID

// Scalar is one of PostgreSQL's types that is no array.
type Scalar struct {
	OID, ArrayOID uint32
	// Name is as in pg_type, and SQL as format_type gives it.
	Name, SQL string
	Size      int16
	Category  string
	// duck has the DuckDB types that go as this one. A parameter takes the first.
	duck []string
	// text and binary append a value. Without text it goes as it is, and without binary as its text.
	text, binary encode
	// fromText and fromBinary read a parameter. Without fromText it is taken as it is, and without fromBinary as text.
	fromText   func(string) (string, error)
	fromBinary func([]byte) (string, error)
}

type encode func(to []byte, value string, zone *time.Location) ([]byte, error)

func duck(names ...string) []string { return names }

// Scalars lists them all. The first is that of any DuckDB type which no other has.
var Scalars = []*Scalar{
	{25, 1009, "text", "text", -1, "S", duck("VARCHAR"), nil, nil, nil, nil},
	{16, 1000, "bool", "boolean", 1, "B", duck("BOOLEAN"), boolText, boolBinary, boolFromText, boolFromBinary},
	{21, 1005, "int2", "smallint", 2, "N", duck("SMALLINT", "TINYINT"), nil, intBinary(2), nil, intFromBinary(2)},
	{23, 1007, "int4", "integer", 4, "N", duck("INTEGER"), nil, intBinary(4), nil, intFromBinary(4)},
	{20, 1016, "int8", "bigint", 8, "N", duck("BIGINT"), nil, intBinary(8), nil, intFromBinary(8)},
	{700, 1021, "float4", "real", 4, "N", duck("FLOAT"), floatText, floatBinary(4), nil, floatFromBinary(4)},
	{701, 1022, "float8", "double precision", 8, "N", duck("DOUBLE"), floatText, floatBinary(8), nil, floatFromBinary(8)},
	{1700, 1231, "numeric", "numeric", -1, "N", duck("DECIMAL", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "UHUGEINT"), numericText, numericBinary, nil, numericFromBinary},
	{1082, 1182, "date", "date", 4, "D", duck("DATE"), timestampText, dateBinary, timestampFromText(false), dateFromBinary},
	{1083, 1183, "time", "time without time zone", 8, "D", duck("TIME"), nil, timeBinary(false), nil, timeFromBinary(false)},
	{1266, 1270, "timetz", "time with time zone", 12, "D", duck("TIME WITH TIME ZONE"), nil, timeBinary(true), nil, timeFromBinary(true)},
	{1114, 1115, "timestamp", "timestamp without time zone", 8, "D", duck("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS"), timestampText, timestampBinary, timestampFromText(false), timestampFromBinary("")},
	{1184, 1185, "timestamptz", "timestamp with time zone", 8, "D", duck("TIMESTAMP WITH TIME ZONE"), timestampText, timestampBinary, timestampFromText(true), timestampFromBinary("+00")},
	{1186, 1187, "interval", "interval", 16, "T", duck("INTERVAL"), intervalText, intervalBinary, intervalFromText, intervalFromBinary},
	{2950, 2951, "uuid", "uuid", 16, "U", duck("UUID"), nil, uuidBinary, nil, uuidFromBinary},
	{17, 1001, "bytea", "bytea", -1, "U", duck("BLOB"), bytesText, bytesBinary, bytesFromText, bytesFromBinary},
	{114, 199, "json", "json", -1, "U", duck("JSON"), nil, nil, nil, nil},
	// Only a parameter has one of the rest.
	{3802, 3807, "jsonb", "jsonb", -1, "U", duck("JSON"), nil, nil, nil, jsonbFromBinary},
	{1043, 1015, "varchar", "character varying", -1, "S", duck("VARCHAR"), nil, nil, nil, nil},
	{1042, 1014, "bpchar", "character", -1, "S", duck("VARCHAR"), nil, nil, nil, nil},
	{19, 1003, "name", "name", 64, "S", duck("VARCHAR"), nil, nil, nil, nil},
	{18, 1002, "char", `"char"`, 1, "Z", duck("VARCHAR"), nil, nil, nil, nil},
	{26, 1028, "oid", "oid", 4, "N", duck("BIGINT"), nil, nil, nil, oidFromBinary},
}

// Type is that of a column, as a client sees it.
type Type struct {
	OID      uint32
	Size     int16
	Modifier int32
	scalar   *Scalar
	array    bool
}

// Of returns the type for one of DuckDB's. Only a list of plain values is an array, since
// lists of lists may be ragged, and DuckDB prints those of JSON with no quotes.
func Of(duckType string) Type {
	name, array := strings.CutSuffix(duckType, "[]")
	modifier := int32(-1)
	if strings.HasPrefix(name, "DECIMAL(") && strings.HasSuffix(name, ")") {
		var width, scale int32
		if _, err := fmt.Sscanf(name, "DECIMAL(%d,%d)", &width, &scale); err == nil {
			name, modifier = "DECIMAL", width<<16|scale+4
		}
	}
	i := slices.IndexFunc(Scalars, func(s *Scalar) bool { return slices.Contains(s.duck, name) })
	if i < 0 || array && name == "JSON" {
		i, array = 0, false
	}
	if array {
		return Type{Scalars[i].ArrayOID, -1, modifier, Scalars[i], true}
	}
	return Type{Scalars[i].OID, Scalars[i].Size, modifier, Scalars[i], false}
}

func byOID(oid uint32) (s *Scalar, array bool) {
	for _, s := range Scalars {
		if s.OID == oid || s.ArrayOID == oid {
			return s, s.ArrayOID == oid
		}
	}
	return nil, false
}

// ParamType returns the DuckDB type of a parameter, or "" if its OID gives it none.
func ParamType(oid uint32) string {
	switch s, array := byOID(oid); {
	case s == nil:
		return ""
	case array:
		return s.duck[0] + "[]"
	default:
		return s.duck[0]
	}
}
