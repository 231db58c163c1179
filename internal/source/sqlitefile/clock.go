package sqlitefile

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

var (
	// A compiled call is shown like date(-1).
	keywordCall = regexp.MustCompile(`^current_(date|time|timestamp)\(`)
	dateCall    = regexp.MustCompile(`^(date|time|datetime|julianday|unixepoch|strftime|timediff)\(`)
	// timeless matches a call with no time, which means now. A program does not show how many arguments a call has.
	timeless = regexp.MustCompile(`(?i)\b(date|time|datetime|julianday|unixepoch)\s*\(\s*\)|\bstrftime\s*\(\s*('[^']*'|"[^"]*")\s*\)`)
)

// ReadsClock reports whether a view's rows may change with the time alone. It looks at the
// compiled query, which has every view that this one reads.
func (s *Snapshot) ReadsClock(ctx context.Context, name string) (bool, error) {
	calls, texts, err := s.program(ctx, "SELECT * FROM "+sqltree.Ident(name))
	if err != nil {
		return false, s.explain(err)
	}
	switch {
	case slices.ContainsFunc(calls, keywordCall.MatchString):
		return true, nil
	case !slices.ContainsFunc(calls, dateCall.MatchString):
		return false, nil
	case slices.ContainsFunc(texts, func(text string) bool { return text == "now" || text == "subsec" || text == "subsecond" }):
		return true, nil
	}
	// A view that this one reads has its name in another's text.
	views, err := s.texts(ctx, `WITH RECURSIVE used(sql) AS (
		SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = ? COLLATE NOCASE
		UNION SELECT v.sql FROM used, sqlite_schema AS v WHERE v.type = 'view' AND instr(lower(used.sql), lower(v.name))) SELECT sql FROM used`, name)
	if err != nil {
		return false, s.explain(err)
	}
	return slices.ContainsFunc(views, timeless.MatchString), nil
}

// program returns the functions that a query calls and its constant strings, in lower case.
func (s *Snapshot) program(ctx context.Context, query string) (calls, texts []string, err error) {
	rows, err := s.conn.QueryContext(ctx, "EXPLAIN "+query)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var opcode, operand, unused sql.NullString
		if err := rows.Scan(&unused, &opcode, &unused, &unused, &unused, &operand, &unused, &unused); err != nil {
			return nil, nil, err
		}
		switch opcode.String {
		case "Function":
			calls = append(calls, strings.ToLower(operand.String))
		case "String8":
			texts = append(texts, strings.ToLower(operand.String))
		}
	}
	return calls, texts, rows.Err()
}
