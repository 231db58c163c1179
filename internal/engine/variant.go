package engine

import (
	"fmt"

	"github.com/edged/edged/internal/sql/sqltree"
)

// A variant travels as a form and some bytes. Parquet's own encoding lacks many of
// DuckDB's types, so a value takes the first form from which it comes back the same.
// Some have none, such as an INTERVAL inside an array, and the query then fails.

// variantForm is a way to write some variants as bytes. Each of its expressions has %s for its argument.
type variantForm struct {
	// kind, if set, is the variant_typeof that the form is exact for. Other forms are tried on each value.
	kind        string
	write, read string
}

func printedAs(kind, typ string) variantForm {
	return variantForm{kind, "encode(CAST(%s AS VARCHAR))", "CAST(CAST(decode(%s) AS " + typ + ") AS VARIANT)"}
}

// variantForms are numbered by their places, in stored pieces too.
var variantForms = []variantForm{
	printedAs("UINT8", "UTINYINT"), printedAs("UINT16", "USMALLINT"), printedAs("UINT32", "UINTEGER"), printedAs("UINT64", "UBIGINT"),
	printedAs("UINT128", "UHUGEINT"), printedAs("INT128", "HUGEINT"), printedAs("BIGNUM", "BIGNUM"), printedAs("BITSTRING", "BIT"),
	printedAs("INTERVAL", "INTERVAL"), printedAs("GEOMETRY", "GEOMETRY"), printedAs("TIME_NANOS", "TIME_NS"), printedAs("TIME_MICROS_TZ", "TIMETZ"),
	printedAs("TIMESTAMP_SEC", "TIMESTAMP_S"), printedAs("TIMESTAMP_MILIS", "TIMESTAMP_MS"), printedAs("TIMESTAMP_NANOS_TZ", "TIMESTAMPTZ_NS"),
	{write: "list_reduce([CAST(variant_to_parquet_variant(%s) AS STRUCT(metadata BLOB, value BLOB))], lambda bytes, part: part.metadata || part.value, ''::BLOB)", read: "variant_bytes_to_variant(%s)"},
	{write: "encode(CAST(CAST(%s AS JSON) AS VARCHAR))", read: "CAST(CAST(decode(%s) AS JSON) AS VARIANT)"},
}

const unsendableVariant = "a VARIANT holds a value that Parquet would change, such as a DECIMAL or a nested INTERVAL; cast it to JSON or VARCHAR"

func carryVariant(value string) string {
	identity := func(variant string) string {
		return fmt.Sprintf("create_sort_key(variant_normalize(%s), 'ASC NULLS LAST')", variant)
	}
	text := "CASE WHEN " + value + " IS NULL THEN NULL"
	for i, form := range variantForms {
		bytes := fmt.Sprintf(form.write, value)
		suits := fmt.Sprintf("variant_typeof(%s) = '%s'", value, form.kind)
		if form.kind == "" {
			suits = fmt.Sprintf("try(%s) = %s", identity(fmt.Sprintf(form.read, bytes)), identity(value))
		}
		text += fmt.Sprintf(" WHEN %s THEN row(%d, %s)", suits, i, bytes)
	}
	return text + " ELSE error(" + sqltree.Literal(unsendableVariant) + ") END"
}

func restoreVariant(value string) string {
	var options []string
	for _, form := range variantForms {
		options = append(options, fmt.Sprintf(form.read, fieldOf(value, 1)))
	}
	return choose(value, 0, options)
}
