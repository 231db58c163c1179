package engine

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Stubs is the binder while it holds an empty stub of each table of one catalog.
// It is the dialect that sqlsplit needs.
type Stubs struct {
	*Binder
	ctx context.Context
}

// WithStubs calls use with stubs of the tables, whose types must have passed [Binder.ValidateTypes].
func (b *Binder) WithStubs(ctx context.Context, tables catalog.Catalog, use func(Stubs) error) error {
	want := map[string]stub{}
	for _, t := range tables {
		if len(t.Columns) > 0 {
			want[sqltree.Fold(t.Name)] = stubOf(t)
		}
	}
	b.mu.RLock()
	if maps.Equal(want, b.stubs) {
		defer b.mu.RUnlock()
		return use(Stubs{b, ctx})
	}
	b.mu.RUnlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.install(want); err != nil {
		return fmt.Errorf("cannot make stubs of the cluster's tables: %w", err)
	}
	return use(Stubs{b, ctx})
}

// stub is a table's columns as SQL: all of them with their types, and the names of the hidden ones.
type stub struct{ all, hidden string }

func stubOf(t *catalog.Table) stub {
	var all, hidden []string
	for i, c := range t.AllColumns() {
		all = append(all, sqltree.Ident(c.Name)+" "+c.Type)
		if i >= len(t.Columns) {
			hidden = append(hidden, sqltree.Ident(c.Name))
		}
	}
	return stub{strings.Join(all, ", "), strings.Join(hidden, ", ")}
}

// The stubs are seen through views, because a table has a rowid, which no shard could give.
const (
	stubSchema = "stubs"
	dropStub   = "DROP VIEW IF EXISTS " + sqltree.PlainSchema + ".%[1]s; DROP VIEW IF EXISTS " + sqltree.ExposedSchema + ".%[1]s; DROP TABLE IF EXISTS " + stubSchema + ".%[1]s;"
	makeStub   = dropStub + "CREATE TABLE " + stubSchema + ".%[1]s (%[2]s);" +
		"CREATE VIEW " + sqltree.ExposedSchema + ".%[1]s AS FROM " + stubSchema + ".%[1]s;" +
		"CREATE VIEW " + sqltree.PlainSchema + ".%[1]s AS SELECT * EXCLUDE (%[3]s) FROM " + stubSchema + ".%[1]s"
)

// install makes the stubs those that are wanted. The caller holds mu.
func (b *Binder) install(want map[string]stub) error {
	for name, columns := range b.stubs {
		if want[name] != columns {
			delete(b.stubs, name)
			if _, err := b.db.Exec(fmt.Sprintf(dropStub, sqltree.Ident(name))); err != nil {
				return err
			}
		}
	}
	for name, columns := range want {
		if b.stubs[name] != columns {
			if _, err := b.db.Exec(fmt.Sprintf(makeStub, sqltree.Ident(name), columns.all, columns.hidden)); err != nil {
				return err
			}
			b.stubs[name] = columns
		}
	}
	return nil
}

// Bind checks that a statement which Parse took reads nothing but the stubs. What
// is wrong with it is a *sqltree.Problem.
func (s Stubs) Bind(text string, query *sqltree.Node) error {
	return s.inspect(s.ctx, text, query, true)
}

// Plan returns the bound plan of a query that Print wrote.
func (s Stubs) Plan(text string) (*sqltree.Node, error) { return s.plan(s.ctx, text) }

// Describe returns the columns of a query that Print or sqlsplit wrote.
func (s Stubs) Describe(text string) ([]catalog.Column, error) { return describe(s.ctx, s.db, text) }

// Print returns the text of each query.
func (s Stubs) Print(queries ...*sqltree.Node) ([]string, error) {
	docs := make([]string, len(queries))
	for i, q := range queries {
		docs[i] = sqltree.Document(q)
	}
	// JSON holds no raw line break.
	return texts(s.ctx, s.db, "SELECT json_deserialize_sql(unnest(string_split(CAST(? AS VARCHAR), chr(10))))", strings.Join(docs, "\n"))
}

// Values runs a query of no table and one text column.
func (s Stubs) Values(text string) ([]string, error) { return texts(s.ctx, s.db, text) }

// Reparse returns the tree of text that Print wrote, or nil.
func (s Stubs) Reparse(text string) *sqltree.Node {
	tree, _ := s.parse(s.ctx, text, fragmentSize, sqltree.Guard)
	return tree
}
