package engine

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// maxBinding is the most statements that the binder works on at once.
	maxBinding = 4
	// cached is how many checked fragments and types are remembered.
	cached = 1024
	// compact leaves out the fields that DuckDB would default.
	compact = "skip_empty := true, skip_null := true"
)

// A fragment spells out what its query leaves unsaid, and nests its joins.
var (
	querySize    = sqltree.Size{Tokens: 25_000, Depth: 128}
	fragmentSize = sqltree.Size{Tokens: 100_000, Depth: 640}
)

// Binder parses and binds. It can reach no file and holds no row.
type Binder struct {
	db      *sql.DB
	kinds   func() (map[string]sqltree.Kind, error)
	types   *lru.Cache[string, string]
	checked *lru.Cache[[32]byte, checked]

	// serialized counts statements, roughly.
	serialized atomic.Int64

	// mu is read-locked while the stubs are in use.
	mu sync.RWMutex
	// stubs holds the column list of each stub, by the table's folded name.
	stubs map[string]string
}

const binderMemory = 64_000_000

func newBinder() (*Binder, error) {
	db, err := openInstance(url.Values{"async_threads": {"0"}, "memory_limit": {fmt.Sprint(binderMemory, "B")}},
		"CREATE SCHEMA "+stubSchema+"; CREATE SCHEMA "+sqltree.NodeSchema+";"+clockMacros("TIMESTAMPTZ '2001-01-01 00:00:00+00'")+
			"SET temp_directory = ''; SET enable_external_access = false; SET allowed_configs = ['memory_limit']; SET lock_configuration = true")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxBinding)
	db.SetMaxIdleConns(maxBinding)
	b := &Binder{db: db, stubs: map[string]string{}}
	b.kinds = sync.OnceValues(b.loadKinds)
	// Only a size below 1 is an error.
	b.types, _ = lru.New[string, string](cached)
	b.checked, _ = lru.New[[32]byte, checked](cached)
	return b, nil
}

const tooLargeToBind = "the query is too large for this node's memory\nUse smaller constants and fewer columns, or ask at a node with more memory."

// serialize calls one of DuckDB's functions that answer in JSON. The SQL goes as
// a parameter, so none of it runs.
func (b *Binder) serialize(ctx context.Context, call, text string) (*sqltree.Node, error) {
	b.serialized.Add(1)
	var doc []byte
	if err := b.db.QueryRowContext(ctx, "SELECT CAST("+call+" AS VARCHAR)", text).Scan(&doc); err != nil {
		return nil, err
	}
	tree, err := sqltree.Decode(doc)
	if err != nil || !tree.Bool("error") {
		return tree, err
	}
	position, err := strconv.Atoi(tree.Text("position"))
	if err != nil {
		position = -1
	}
	message := tree.Text("error_message")
	if strings.EqualFold(tree.Text("error_type"), "out of memory") {
		message = tooLargeToBind
	}
	// DuckDB's advice is a setting that no user can change.
	if strings.Contains(message, "max_expression_depth") {
		message = sqltree.TooDeep
	}
	return nil, &sqltree.Problem{Position: position, Message: message}
}

// Parse returns the tree of one statement that only reads, and only tables. What
// is wrong with the text is a *sqltree.Problem.
func (b *Binder) Parse(ctx context.Context, text string) (*sqltree.Node, error) {
	return b.ParseUnder(ctx, text, sqltree.Guard)
}

// ParseUnder is Parse with another guard.
func (b *Binder) ParseUnder(ctx context.Context, text string, guard func(*sqltree.Node) error) (*sqltree.Node, error) {
	if err := cmp.Or(querySize.Check(text), sqltree.CheckCases(text)); err != nil {
		return nil, err
	}
	query, err := b.parse(ctx, text, querySize, guard)
	if err != nil {
		return query, err
	}
	return query, sqltree.CheckGrowth(query)
}

func (b *Binder) parse(ctx context.Context, text string, limit sqltree.Size, guard func(*sqltree.Node) error) (*sqltree.Node, error) {
	if err := limit.Check(text); err != nil {
		return nil, err
	}
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, &sqltree.Problem{Position: -1, Message: "the query is not UTF-8 text"}
	}
	doc, err := b.serialize(ctx, "json_serialize_sql(CAST(? AS VARCHAR), "+compact+")", text)
	if p, ok := errors.AsType[*sqltree.Problem](err); ok && strings.HasPrefix(p.Message, "Only SELECT") {
		p.Message = "edged is read-only, and runs one SELECT at a time\n" + sqltree.ReadOnlyRemedy(text)
		if strings.HasPrefix(strings.TrimSpace(sqltree.Fold(text)), "explain") {
			p.Message = "EXPLAIN is not a SELECT\nTo see a plan, give the SELECT alone to `edged explain`."
		}
	}
	if err != nil {
		return nil, err
	}
	switch statements := doc.Items("statements"); len(statements) {
	case 0:
		return nil, &sqltree.Problem{Position: -1, Message: "the query is empty"}
	case 1:
		return statements[0].Get("node"), guard(statements[0].Get("node"))
	default:
		return nil, &sqltree.Problem{Position: -1, Message: fmt.Sprintf("the query has %d statements, and edged runs one at a time\nAsk them one by one.", len(statements))}
	}
}

// describe binds a query without running it. The text must be one statement.
func describe(ctx context.Context, db *sql.DB, text string) (columns []catalog.Column, err error) {
	rows, err := db.QueryContext(ctx, "DESCRIBE "+text)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var c catalog.Column
		var rest sql.NullString
		if err := rows.Scan(&c.Name, &c.Type, &rest, &rest, &rest, &rest); err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, rows.Err()
}

// Type returns DuckDB's own spelling of a type, which is safe to put in SQL.
func (b *Binder) Type(ctx context.Context, name string) (string, error) {
	if canonical, ok := b.types.Get(name); ok {
		return canonical, nil
	}
	text := "SELECT CAST(NULL AS " + name + ")"
	query, err := b.Parse(ctx, text)
	var columns []catalog.Column
	if err == nil {
		columns, err = describe(ctx, b.db, text)
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil || len(columns) != 1 || query.Text("from_table", "type") != "EMPTY" {
		return "", fmt.Errorf("%q is not one of DuckDB's types", name)
	}
	b.types.Add(name, columns[0].Type)
	return columns[0].Type, nil
}

// Sound returns an error unless each column's type is spelled as DuckDB spells
// it. Columns from another node must pass this before they go into SQL.
func (b *Binder) Sound(ctx context.Context, columns []catalog.Column) error {
	for _, c := range columns {
		if canonical, err := b.Type(ctx, c.Type); err != nil {
			return err
		} else if canonical != c.Type {
			return fmt.Errorf("%q is not how DuckDB spells a type", c.Type)
		}
	}
	return nil
}

// Common returns the type that holds the values of two sound ones, if there is one.
func (b *Binder) Common(ctx context.Context, x, y string) (string, bool) {
	columns, err := describe(ctx, b.db, fmt.Sprintf("SELECT coalesce(CAST(NULL AS %s), CAST(NULL AS %s))", x, y))
	if err != nil {
		return "", false
	}
	return columns[0].Type, true
}

// WithBinder calls use with a binder that belongs to no engine.
func WithBinder(use func(*Binder) error) error {
	b, err := newBinder()
	if err != nil {
		return fmt.Errorf("cannot start DuckDB: %w", err)
	}
	return errors.Join(use(b), b.db.Close())
}
