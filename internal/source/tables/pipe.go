package tables

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/source/castloss"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/sqltree"
)

// pipe stores the clean CSV that write writes. Nothing goes to disk, and little of it is in memory at once.
func (l *loader) pipe(ctx context.Context, v *version, table *tabular.Table, columns []tabular.Column, write func(io.Writer) error) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	from, checks := typedRows(spool.PathOf(r), columns, table.RowSize())
	v.from = from
	written := make(chan error, 1)
	go func() {
		written <- write(w)
		w.Close()
	}()
	storeErr := v.copyInto(ctx, l.store)
	w.Close() // frees the writer if DuckDB gave up
	writeErr := <-written

	// Each side's failure makes the other fail, and the first is the cause.
	if writeErr != nil && (storeErr == nil || !errors.Is(writeErr, os.ErrClosed)) {
		return writeErr
	}
	if failed, ok := asFailedCast(storeErr); ok {
		c := columns[failed.column]
		return &unavailable{public: fmt.Sprintf("its files cannot be read as %s: a value in column %q does not suit the declared type", l.kind, c.Name),
			detail: fmt.Errorf("%s%.60q is no %s; mend it, add it to nulls, or change the column's type", table.Locate(failed.line), failed.value, c.Declared)}
	}
	if storeErr != nil {
		return storeErr
	}
	return l.noteLossesByLine(ctx, v, checks, table)
}

// typedRows returns the item of FROM that reads what a [tabular.Table] writes, with a last column for each of the checks.
func typedRows(path string, columns []tabular.Column, rowSize int) (from string, checks []castloss.Check) {
	var types, list []string
	for i, c := range columns {
		text := fmt.Sprintf("plain.c%d", i)
		value, typ := text, c.Type
		switch {
		case c.Structure != "":
			value = fmt.Sprintf("json_transform(%s, %s)", text, sqltree.Literal(c.Structure))
		case c.Type == "BLOB":
			value, typ = "unhex("+text+")", "VARCHAR"
		}
		if c.Declared != "" {
			checks = append(checks, castloss.Checks(castloss.Declared, c.Name, value, narrowestType(c), c.Declared)...)
			value = fmt.Sprintf("coalesce(TRY_CAST(%s AS %s), CASE WHEN %s IS NOT NULL THEN %s END)", value, c.Declared, text, raiseFailedCast(i, text))
		}
		types = append(types, fmt.Sprintf("c%d: %s", i, sqltree.Literal(typ)))
		list = append(list, value+" AS "+sqltree.Ident(c.Name))
	}
	for i, c := range checks {
		list = append(list, fmt.Sprintf("CASE WHEN %s THEN plain.line END AS %s", c.Condition, checkColumn(i)))
	}
	rowSize = max(rowSize, 64<<10)
	return fmt.Sprintf(`(SELECT %s FROM read_csv('%s', columns = {%s, line: 'BIGINT'}, auto_detect = false, header = false, delim = ',', quote = '"', escape = '"', `+
		`new_line = '\n', allow_quoted_nulls = false, hive_partitioning = false, parallel = false, max_line_size = %d, buffer_size = %d) AS plain)`,
		strings.Join(list, ", "), path, strings.Join(types, ", "), rowSize, max(2*rowSize, 1<<20)), checks
}

// narrowestType returns the type that a declared column's values are known to have, which spares most checks.
func narrowestType(c tabular.Column) string {
	switch c.Found {
	case "BIGINT", "DOUBLE", "DATE":
		return c.Found
	case "TIMESTAMP":
		return "TIMESTAMP_NS"
	}
	return c.Type
}

// failedCast is a value that does not suit its column's declared type. SQL can
// stop a statement only with a text, so it travels through DuckDB as one.
type failedCast struct {
	line   int64
	column int
	value  string
}

var failedCastText = regexp.MustCompile(`(?s)^row (\d+), column (\d+), has (.*)`)

// raiseFailedCast returns the SQL that fails with a failedCast.
func raiseFailedCast(column int, value string) string {
	return fmt.Sprintf("error(concat('row ', plain.line, ', column %d, has ', %s))", column, value)
}

func asFailedCast(err error) (failedCast, bool) {
	e, ok := errors.AsType[*engine.Error](err)
	if !ok {
		return failedCast{}, false
	}
	m := failedCastText.FindStringSubmatch(e.Raised())
	if m == nil {
		return failedCast{}, false
	}
	line, _ := strconv.ParseInt(m[1], 10, 64)
	column, _ := strconv.Atoi(m[2])
	return failedCast{line, column, m[3]}, true
}

// checkColumn names the column that has the line of each row which meets a check. No name from a file starts with a space.
func checkColumn(i int) string { return fmt.Sprintf(`" check %d"`, i) }

// noteLossesByLine notes the first stored row that has met each check, and hides the checks' columns.
func (l *loader) noteLossesByLine(ctx context.Context, v *version, checks []castloss.Check, table *tabular.Table) error {
	if len(checks) == 0 {
		return nil
	}
	var names, firsts []string
	for i := range checks {
		names = append(names, checkColumn(i))
		firsts = append(firsts, fmt.Sprintf("coalesce(min(%s), 0)", checkColumn(i)))
	}
	lines, err := l.store.Aggregate(ctx, firsts, v.from)
	if err != nil {
		return err
	}
	for i, line := range lines {
		if line > 0 {
			v.notes = append(v.notes, checks[i].Note(table.Locate(int64(line))))
		}
	}
	v.from = fmt.Sprintf("(SELECT * EXCLUDE (%s) FROM %s)", strings.Join(names, ", "), v.from)
	return nil
}
