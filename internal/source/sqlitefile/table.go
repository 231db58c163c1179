package sqlitefile

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/sqltree"
)

// checkEvery is how many rows are read between looks for a write that has spoiled them.
const checkEvery = 1024

// Table returns the columns of a table or a view, and its rows.
func (s *Snapshot) Table(ctx context.Context, name string) (columns []string, rows tabular.Rows, err error) {
	tables, err := s.texts(ctx, "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') ORDER BY name")
	if err != nil {
		return nil, nil, s.explain(err)
	}
	if !slices.ContainsFunc(tables, func(t string) bool { return sqltree.Same(t, name) }) {
		return nil, nil, s.explain(&tabular.Problem{Public: "its SQLite file has no such table; set table",
			Detail: fmt.Sprintf("%s has no table %q; set table to one of %q", s.file.path, name, tables[:min(len(tables), 30)])})
	}
	// A virtual table's hidden columns are marked 1, and generated ones 2 or 3.
	columns, err = s.texts(ctx, "SELECT name FROM pragma_table_xinfo(?) WHERE hidden <> 1 ORDER BY cid", name)
	if err != nil {
		return nil, nil, s.explain(err)
	}
	var list []string
	for _, c := range columns {
		// The plus changes no value, but hides the declared type, by which the driver would parse text as a time.
		list = append(list, "+t."+sqltree.Ident(c))
	}
	query := fmt.Sprintf("SELECT %s FROM %s AS t", strings.Join(list, ", "), sqltree.Ident(name))
	return columns, func(each func([]tabular.Cell) error) error { return s.explain(s.read(ctx, query, len(columns), each)) }, nil
}

func (s *Snapshot) texts(ctx context.Context, query string, args ...any) (texts []string, err error) {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, rows.Err()
}

func (s *Snapshot) read(ctx context.Context, query string, width int, each func([]tabular.Cell) error) error {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	cells, into := make([]tabular.Cell, width), make([]any, width)
	for i := range cells {
		into[i] = (*cell)(&cells[i])
	}
	for n := 1; rows.Next(); n++ {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if n%checkEvery == 0 && s.explain(nil) != nil {
			return ErrChanged
		}
		if err := each(cells); err != nil {
			return err
		}
	}
	return rows.Err()
}

// cell takes a value by its own storage class, whatever its column was declared as.
type cell tabular.Cell

// Scan implements [sql.Scanner].
func (c *cell) Scan(value any) error {
	c.Text, c.Form = c.Text[:0], tabular.Literal
	switch v := value.(type) {
	case nil:
		c.Form = tabular.Null
	case int64:
		c.Text = strconv.AppendInt(c.Text, v, 10)
	case float64:
		// A whole number must still look like a fraction.
		if v == math.Trunc(v) && math.Abs(v) < 1e15 {
			c.Text = strconv.AppendFloat(c.Text, v, 'f', 1, 64)
		} else {
			c.Text = strconv.AppendFloat(c.Text, v, 'g', -1, 64)
		}
	case string:
		c.Text, c.Form = append(c.Text, v...), tabular.Exact
	case []byte:
		c.Text, c.Form = append(c.Text, v...), tabular.Bytes
	default:
		return fmt.Errorf("the driver gave a %T", value)
	}
	return nil
}
