package sqltype

import "slices"

// widening has chains of kinds, each of which has values that the ones before it lack.
var widening = [][]string{
	{"BOOLEAN", "TINYINT", "UTINYINT", "SMALLINT", "USMALLINT", "INTEGER", "UINTEGER", "BIGINT", "UBIGINT", "HUGEINT", Decimal, "FLOAT", "DOUBLE", "VARCHAR"},
	{"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "VARCHAR"},
	{"UUID", "VARCHAR"},
}

// mostDigits are those of the widest decimal.
const mostDigits = 38

// Narrows reports whether one type has values that another lacks, so that DuckDB would never unite the two in that other.
func Narrows(from, to Type) bool {
	if from.Is(Decimal) && to.Is(Decimal) {
		return to.Size < mostDigits && (from.Scale > to.Scale || from.Size-from.Scale > to.Size-to.Scale)
	}
	return slices.ContainsFunc(widening, func(chain []string) bool {
		at := slices.Index(chain, to.Kind)
		return at >= 0 && slices.Index(chain, from.Kind) > at
	})
}
