package shell

import (
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// reserved has the words that DuckDB may not take for a bare name.
var reserved = strings.Fields(`all analyse analyze and anti any array as asc asof asymmetric at authorization
	binary both by case cast check collate collation column columns concurrently constraint create cross
	default deferrable desc describe distinct do else end except false fetch for foreign freeze from full
	generated glob group having ilike in initially inner intersect into is isnull join lambda lateral leading
	left like limit map natural not notnull null offset on only or order outer overlaps pivot pivot_longer
	pivot_wider placing positional primary qualify references returning right select semi show similar some
	struct summarize symmetric table tablesample then to trailing true try_cast union unique unpack unpivot
	using variadic verbose when where window with`)

// keywords has those of a SELECT and of a window, and the commonest functions and types.
var keywords = strings.Fields(`all and anti as asc asof avg between bigint boolean by case cast coalesce columns
	count cross date date_trunc decimal desc describe distinct double dstream else end except exclude exists
	explain false filter from full group having ilike in inner integer intersect interval is istream join
	lateral left like limit max median min natural not now null nulls offset on or order outer over partition
	qualify range recursive right round rows rstream sample select semi session slide sum then timestamp true
	unbounded union using values varchar when where window window_end window_start with`)

var isBare = regexp.MustCompile(`^[\pL_][\pL\d_]*$`).MatchString

// quoteIfNeeded returns a name as SQL, in quotes only if it needs them.
func quoteIfNeeded(name string) string {
	if isBare(name) && !slices.Contains(reserved, sqltree.Fold(name)) {
		return name
	}
	return sqltree.Ident(name)
}
