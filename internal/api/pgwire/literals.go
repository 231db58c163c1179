package pgwire

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Some clients write their values into the SQL, in quotes, and count on PostgreSQL's
// reading. DuckDB would take '\x00ff' for three bytes, and round '1.5' to suit a column.

var (
	hexBytes = regexp.MustCompile(`^(?:'|[eE]'\\|\$\w*\$)\\x((?:\s*[[:xdigit:]]{2})*)\s*(?:'|\$\w*\$)$`)
	fraction = regexp.MustCompile(`^'([+-]?\d*\.\d+)'$`)
	// typeWords may come before a literal, as its type.
	typeWords = strings.Fields("blob bytea decimal double float interval json numeric precision real text varchar")
)

// literal is one that DuckDB would misread, if it stands for bytes or for an exact number.
type literal struct {
	// from and to are its place in the statement's text, and sql what DuckDB reads rightly.
	from, to int
	sql      string
	bytes    bool
	// open says that only its place can tell its type.
	open bool
	// ambiguous says that it has other bytes as a BLOB than as text, so it is refused unless its type is known.
	ambiguous bool
}

// literalsOf returns those among the tokens of a query.
func literalsOf(tokens []token) (literals []literal) {
	for i, t := range tokens {
		bytes, number := hexBytes.FindStringSubmatch(t.text), fraction.FindStringSubmatch(t.text)
		if bytes == nil && number == nil {
			continue
		}
		near := func(offset int) string {
			if i+offset < 0 || i+offset >= len(tokens) {
				return ""
			}
			return sqltree.Fold(strings.Trim(tokens[i+offset].text, `"`))
		}
		l, typ := literal{from: t.at - tokens[0].at, to: t.end() - tokens[0].at}, ""
		switch {
		case strings.HasSuffix(near(-1), "'") || strings.HasPrefix(near(1), "'"):
			continue // it is part of a longer text
		case near(1) == ":" && near(2) == ":":
			typ = near(3)
		case strings.HasSuffix(near(-2), "cast") && near(-1) == "(" && near(1) == "as":
			typ = near(2)
		case slices.Contains(typeWords, near(-1)):
			typ, l.from = near(-1), tokens[i-1].at-tokens[0].at
		}
		l.open = typ == "" || typ == "pg_catalog"
		if bytes != nil && (l.open || typ == "bytea") {
			digits := strings.Join(strings.Fields(bytes[1]), "")
			l.sql, l.bytes, l.ambiguous = " unhex('"+digits+"')", true, len(digits) > 2
			literals = append(literals, l)
		} else if number != nil && typ == "" {
			l.sql = "(" + number[1] + ")"
			literals = append(literals, l)
		}
	}
	return literals
}

// suits reports whether a type is one as which DuckDB would misread the literal.
func (l literal) suits(typ string) bool {
	if l.bytes {
		return typ == "BLOB"
	}
	return typ == "DECIMAL" || strings.HasSuffix(typ, "INT") || strings.HasSuffix(typ, "INTEGER")
}

// replaceLiterals returns the statement's text with other SQL for its literals, except where that is empty.
func (st *statement) replaceLiterals(sql func(literal) string) string {
	var text strings.Builder
	at := 0
	for _, l := range st.literals {
		if other := sql(l); other != "" {
			text.WriteString(st.text[at:l.from] + other)
			at = l.to
		}
	}
	return text.String() + st.text[at:]
}

var errAmbiguousLiteral = failure(unknownType, `a literal such as '\x00ff' could be bytes or text there`).hint("Write ::bytea or ::text after it.")

// rewriteLiterals returns a request whose literals DuckDB will read as PostgreSQL does. The open ones are typed as parameters would be.
func (c *conn) rewriteLiterals(ctx context.Context, st *statement, req api.QueryRequest) (api.QueryRequest, error) {
	probe := api.DescribeRequest{ParamsOnly: true}
	for _, p := range req.Params {
		probe.Params = append(probe.Params, api.Param{Type: p.Type})
	}
	places := map[literal]int{}
	probe.SQL = st.replaceLiterals(func(l literal) string {
		if !l.open {
			return l.sql
		}
		places[l] = len(probe.Params)
		probe.Params = append(probe.Params, api.Param{})
		return fmt.Sprintf(" $%d ", len(probe.Params))
	})
	var found api.Description
	var err error
	if len(probe.Params) > query.MaxParams {
		return req, failure(tooLarge, "the query has more than %d parameters, quoted fractions and quoted bytes", query.MaxParams).hint("Give the literals their types, as in '1.5'::text.")
	}
	if len(places) > 0 {
		// If the query is at fault, it will say so in its own words.
		found, err = st.source.describe(ctx, c, probe)
		if err != nil && fault.From(err).Kind != fault.Invalid {
			return req, err
		}
	}
	ambiguous := false
	text := st.replaceLiterals(func(l literal) string {
		if !l.open || places[l] < len(found.Params) && l.suits(found.Params[places[l]]) {
			return l.sql
		}
		ambiguous = ambiguous || l.ambiguous
		return ""
	})
	req.SQL = text
	if ambiguous {
		if _, err := st.source.describe(ctx, c, api.DescribeRequest{QueryRequest: req}); err != nil {
			return req, err
		}
		return req, errAmbiguousLiteral
	}
	return req, nil
}
