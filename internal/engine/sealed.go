package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// MaxSealedAnswer is the most bytes in an answer of a [Sealed], which is held whole.
const MaxSealedAnswer = 16 << 20

// Sealed is an instance that shares nothing with a node's own. It can reach no file, and
// holds only what it is given. It is for one goroutine at a time.
type Sealed struct{ binder *Binder }

// OpenSealed starts one with trusted statements.
func OpenSealed(setup string) (*Sealed, error) {
	db, err := openInstance(url.Values{"async_threads": {"0"}, "memory_limit": {"64MB"}},
		setup+"; "+seal("TimeZone"))
	if err != nil {
		return nil, err
	}
	return &Sealed{&Binder{db: db}}, nil
}

// Close frees all that it holds.
func (s *Sealed) Close() error { return s.binder.db.Close() }

// Load runs a trusted statement with one parameter.
func (s *Sealed) Load(statement, value string) error {
	_, err := s.binder.db.Exec(statement, value)
	return err
}

// Parse returns the tree of one query, which has yet to be guarded.
func (s *Sealed) Parse(ctx context.Context, text string) (*sqltree.Node, error) {
	return s.binder.ParseUnder(ctx, text, func(*sqltree.Node) error { return nil })
}

// Dialect returns what prints and plans its queries.
func (s *Sealed) Dialect(ctx context.Context) Stubs { return Stubs{s.binder, ctx} }

// Describe returns the columns of a query that reads nothing but the instance's tables, and its text for Rows.
func (s *Sealed) Describe(ctx context.Context, query *sqltree.Node) (columns []catalog.Column, text string, err error) {
	if err := sqltree.Guard(query); err != nil {
		return nil, "", err
	}
	printed, err := s.Dialect(ctx).Print(query)
	if err == nil {
		text = printed[0]
		columns, err = describe(ctx, s.binder.db, text)
	}
	if err != nil {
		return nil, "", bindProblem(err)
	}
	return columns, text, nil
}

const (
	// valueOverhead is the bytes that a value of an answer takes beside its text: a pointer and a string's header.
	valueOverhead = 24
	tooManyBytes  = "the answer outgrew its bound"
)

// Rows returns the answer to a query from Describe, as DuckDB prints it in a time zone.
func (s *Sealed) Rows(ctx context.Context, text string, columns []catalog.Column, zone string) (rows [][]*string, err error) {
	if _, err := s.binder.db.ExecContext(ctx, "SET GLOBAL TimeZone = "+sqltree.Literal(zone)); err != nil {
		return nil, err
	}
	// The driver holds a whole result outside memory_limit, so the query counts its own bytes.
	// A running sum does that and keeps the rows' order.
	lines, err := s.Dialect(ctx).Values(fmt.Sprintf(
		"SELECT CASE WHEN sum(strlen(line) + %d) OVER (ROWS UNBOUNDED PRECEDING) > %d THEN error('%s') ELSE line END FROM (SELECT CAST(to_json(row) AS VARCHAR) AS line FROM (%s))",
		valueOverhead*len(columns), MaxSealedAnswer, tooManyBytes, Text.encoded(text, columns)))
	if err != nil {
		if wasRaised(err, tooManyBytes) || ClassOf(classify(err)) == OutOfMemory {
			return nil, fault.New(fault.Invalid, "the query is too large for the catalog, which has 64 MB and answers in at most %d MiB", MaxSealedAnswer>>20)
		}
		return nil, explain(err)
	}
	rows = make([][]*string, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal([]byte(line), &rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}
