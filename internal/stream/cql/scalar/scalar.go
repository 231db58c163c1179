// Package scalar turns expressions into the programs, terms and constants of a plan.
//
// An expression is DuckDB's syntax tree, in which each name has been replaced by a reference
// to a [Column]. DuckDB alone prints it, and gives its type and its value.
package scalar

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

// Prefix begins each name that the compiler makes up.
const Prefix = "edged#"

// maxSize is the most nodes in an expression, once its virtual columns are spelled out.
const maxSize = 50_000

// Column is a value that each row of a relation has.
type Column struct {
	// Name is what the user calls it. If that is empty, it is called by the expression Origin.
	Name   string
	Origin *sqltree.Node
	// Type is in DuckDB's spelling. A virtual column has none.
	Type string

	id int
	// value is set for a virtual column, which is worked out wherever it is read.
	value *sqltree.Node
	size  int
}

// Ref returns the expression that reads the column.
func (c *Column) Ref() *sqltree.Node { return sqltree.Column(Prefix + strconv.Itoa(c.id)) }

// Refs returns the expression that reads each column.
func Refs(columns []*Column) []*sqltree.Node {
	refs := make([]*sqltree.Node, len(columns))
	for i, c := range columns {
		refs[i] = c.Ref()
	}
	return refs
}

// Unsupported is the error for a query that only DuckDB can work out. It names the construct.
type Unsupported string

func (u Unsupported) Error() string { return string(u) }

// Env holds the columns of one query. It keeps the first failure, after which its answers mean nothing.
type Env struct {
	*dialect.Binder
	// Now is the result's instant.
	Now *Column

	eval       vector.Evaluator
	text, zone string
	columns    []*Column
	// texts has what DuckDB has printed, and types the type of each such text.
	texts map[*sqltree.Node]string
	types map[string]string
	err   error
}

// NewEnv returns one for the query that was parsed from a text, in a session's time zone.
func NewEnv(d dialect.Dialect, eval vector.Evaluator, text, zone string) *Env {
	e := &Env{Binder: dialect.NewBinder(d), eval: eval, text: text, zone: zone, texts: map[*sqltree.Node]string{}, types: map[string]string{}}
	e.Now = e.Add(Column{Name: "now()", Type: vector.TimestampTZ.Name})
	return e
}

// Err returns the first failure.
func (e *Env) Err() error { return e.err }

// Fail notes an error, which may be nil.
func (e *Env) Fail(err error) {
	if e.err == nil {
		e.err = err
	}
}

// Reject fails with [Unsupported].
func (e *Env) Reject(format string, args ...any) { e.Fail(Unsupported(fmt.Sprintf(format, args...))) }

// Add returns a new column.
func (e *Env) Add(c Column) *Column {
	c.id = len(e.columns)
	e.columns = append(e.columns, &c)
	return &c
}

// Define makes a column virtual, with a value.
func (e *Env) Define(c *Column, value *sqltree.Node) *Column {
	// A literal would take the type of whatever it meets, as a column does not.
	if value.Class() == "CONSTANT" {
		value = Cast(value, e.Types(value)[0])
	}
	c.value, c.Type, c.size = value, "", 0
	for n := range value.All() {
		c.size++
		if read := e.named(n); read != nil {
			c.size += read.size
		}
	}
	if c.size > maxSize {
		e.Reject("an expression that grows too large")
		c.value, c.size = sqltree.Null(), 1
	}
	return c
}

// byName returns the column that a made-up name stands for, or nil.
func (e *Env) byName(name string) *Column {
	digits, ours := strings.CutPrefix(name, Prefix)
	id, err := strconv.Atoi(digits)
	if !ours || err != nil || id < 0 || id >= len(e.columns) {
		return nil
	}
	return e.columns[id]
}

// named returns the column that a node reads, or reads a field of, or else nil.
func (e *Env) named(n *sqltree.Node) *Column {
	if !n.IsColumn() {
		return nil
	}
	return e.byName(n.Names()[0])
}

// Expand returns an expression itself, or the value of the virtual column that it is.
func (e *Env) Expand(n *sqltree.Node) *sqltree.Node {
	if c := e.named(n); c != nil && c.value != nil && len(n.Names()) == 1 {
		return e.Expand(c.value)
	}
	return n
}

// Bare returns the stored column that an expression is, or nil.
func (e *Env) Bare(n *sqltree.Node) *Column {
	n = e.Expand(n)
	if len(n.Names()) != 1 {
		return nil
	}
	return e.named(n)
}

// Walk calls visit for each node of an expression, and of its virtual columns. It gives the stored column that the node reads, if any.
func (e *Env) Walk(expr *sqltree.Node, visit func(*sqltree.Node, *Column)) {
	expr.Walk(func(n *sqltree.Node) bool {
		if c := e.named(n); c != nil && c.value != nil {
			e.Walk(c.value, visit)
		} else {
			visit(n, c)
		}
		return n.Class() != "TYPE"
	})
}

// Reads lists the stored columns that some expressions read, in the order of their text.
func (e *Env) Reads(exprs ...*sqltree.Node) (columns []*Column) {
	e.Walk(sqltree.List(exprs...), func(_ *sqltree.Node, c *Column) {
		if c != nil && !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
	})
	return columns
}

// Within reports whether an expression reads nothing but some columns.
func (e *Env) Within(expr *sqltree.Node, columns []*Column) bool {
	return !slices.ContainsFunc(e.Reads(expr), func(c *Column) bool { return !slices.Contains(columns, c) })
}

// Substitute returns an expression with others in the place of its stored columns, and with no virtual one.
func (e *Env) Substitute(n *sqltree.Node, with func(*Column) *sqltree.Node) *sqltree.Node {
	c := e.named(n)
	if c == nil {
		return n.Map(func(child *sqltree.Node) *sqltree.Node { return e.Substitute(child, with) })
	}
	var value *sqltree.Node
	if c.value != nil {
		value = e.Substitute(c.value, with)
	} else {
		value = with(c)
	}
	for _, field := range n.Names()[1:] {
		value = fieldOf(value, field)
	}
	return value.As(n.Alias())
}
