package engine

import (
	"regexp"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

var callPattern = regexp.MustCompile(`(\w+)"?\(`)

// Kind classifies a function by its folded name. If DuckDB cannot say, every
// function is of every kind, and so nothing is split.
func (b *Binder) Kind(function string) sqltree.Kind {
	kinds, err := b.kinds()
	if err != nil {
		return ^sqltree.Kind(0)
	}
	return kinds[function]
}

// loadKinds asks DuckDB, so that an upgrade's new functions are classed too.
func (b *Binder) loadKinds() (map[string]sqltree.Kind, error) {
	rows, err := b.db.Query(`SELECT DISTINCT lower(function_name), function_type, coalesce(stability, ''), lower(coalesce(macro_definition, ''))
		FROM duckdb_functions() WHERE function_type IN ('aggregate', 'macro') OR stability = 'VOLATILE'`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	kinds := map[string]sqltree.Kind{"unnest": sqltree.Unnest, "unlist": sqltree.Unnest, "age": sqltree.Clock}
	for _, f := range clockFunctions {
		kinds[f.name] = sqltree.Clock
	}
	macros := map[string]string{}
	for rows.Next() {
		var name, typ, stability, body string
		if err := rows.Scan(&name, &typ, &stability, &body); err != nil {
			return nil, err
		}
		switch {
		case typ == "aggregate":
			kinds[name] |= sqltree.Aggregate
		case stability == "VOLATILE":
			kinds[name] |= sqltree.Volatile
		default:
			macros[name] += body + " "
		}
	}
	// A macro is what it calls, and may call another.
	for changed := true; changed; {
		changed = false
		for name, body := range macros {
			kind := kinds[name] | macroKind(body, kinds)
			if kind != kinds[name] {
				kinds[name], changed = kind, true
			}
		}
	}
	return kinds, rows.Err()
}

func macroKind(body string, kinds map[string]sqltree.Kind) (kind sqltree.Kind) {
	for _, call := range callPattern.FindAllStringSubmatch(body, -1) {
		kind |= kinds[call[1]]
	}
	if strings.Contains(body, "current_timestamp") {
		kind |= sqltree.Clock
	}
	if kind&sqltree.Aggregate != 0 || strings.Contains(body, "select ") {
		kind = kind&^sqltree.Aggregate | sqltree.Opaque
	}
	return kind
}
