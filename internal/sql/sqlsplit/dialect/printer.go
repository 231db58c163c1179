package dialect

import (
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Printer prints many trees in one call of the dialect. The zero value is ready to use.
type Printer struct {
	queries []*sqltree.Node
	results []func(text string)
}

// Query has [Printer.Run] store a query's text.
func (p *Printer) Query(q *sqltree.Node, into *string) {
	p.queries = append(p.queries, q)
	p.results = append(p.results, func(text string) { *into = text })
}

// Expr has [Printer.Run] store an expression's text, without its alias.
func (p *Printer) Expr(e *sqltree.Node, into *string) {
	p.queries = append(p.queries, sqltree.Select(nil, e.As("")))
	p.results = append(p.results, func(text string) { *into = strings.TrimPrefix(text, "SELECT ") })
}

// Run prints all that was added.
func (p *Printer) Run(d Dialect) error {
	if len(p.queries) == 0 {
		return nil
	}
	texts, err := d.Print(p.queries...)
	for i, text := range texts {
		p.results[i](text)
	}
	return err
}
