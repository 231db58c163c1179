package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/edged/edged/internal/sql/sqltree"
)

const (
	// maxBinding is the most statements that the binder works on at once.
	maxBinding = 4
	// cacheSize is how many checked fragments and types are remembered.
	cacheSize = 1024
	// programsChecked is how many programs are, at about 100 bytes each.
	programsChecked = 32 << 10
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
	db        *sql.DB
	kinds     func() (map[string]sqltree.Kind, error)
	types     *lru.Cache[string, string]
	fragments *lru.Cache[[sha256.Size]byte, binding]
	programs  *lru.Cache[programKey, struct{}]

	// statements is a rough count, by which a sweep falls due.
	statements atomic.Int64

	// mu is read-locked while the stubs are in use.
	mu sync.RWMutex
	// stubs holds the column list of each stub, by the table's folded name.
	stubs map[string]stub
}

// binderMemory is the memory_limit of an instance that holds no rows.
const binderMemory = 64_000_000

func newBinder() (*Binder, error) {
	db, err := openInstance(url.Values{"async_threads": {"0"}, "memory_limit": {fmt.Sprint(binderMemory, "B")}},
		"CREATE SCHEMA "+stubSchema+"; CREATE SCHEMA "+sqltree.ExposedSchema+";"+clockMacros("TIMESTAMPTZ '2001-01-01 00:00:00+00'")+seal("memory_limit"))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxBinding)
	db.SetMaxIdleConns(maxBinding)
	b := &Binder{db: db, stubs: map[string]stub{}}
	b.kinds = sync.OnceValues(b.loadKinds)
	// Only a size below 1 is an error.
	b.types, _ = lru.New[string, string](cacheSize)
	b.fragments, _ = lru.New[[sha256.Size]byte, binding](cacheSize)
	b.programs, _ = lru.New[programKey, struct{}](programsChecked)
	return b, nil
}

// serialize calls one of DuckDB's functions that answer in JSON. The SQL goes as
// a parameter, so none of it runs.
func (b *Binder) serialize(ctx context.Context, call, text string) (*sqltree.Node, error) {
	b.statements.Add(1)
	var doc []byte
	if err := b.db.QueryRowContext(ctx, "SELECT CAST("+call+" AS VARCHAR)", text).Scan(&doc); err != nil {
		return nil, err
	}
	tree, err := sqltree.Decode(doc)
	if err != nil || !tree.Bool("error") {
		return tree, err
	}
	return nil, problemIn(tree)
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
		return nil, refuse("the query is not UTF-8 text")
	}
	doc, err := b.serialize(ctx, "json_serialize_sql(CAST(? AS VARCHAR), "+compact+")", text)
	if p, ok := errors.AsType[*sqltree.Problem](err); ok && isNotSelect(p) {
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
		return nil, refuse("the query is empty")
	case 1:
		return statements[0].Get("node"), guard(statements[0].Get("node"))
	default:
		return nil, refuse("the query has %d statements, and edged runs one at a time\nAsk them one by one.", len(statements))
	}
}

// WithBinder calls use with a binder that belongs to no engine.
func WithBinder(use func(*Binder) error) error {
	b, err := newBinder()
	if err != nil {
		return err
	}
	return errors.Join(use(b), b.db.Close())
}
