package scalar

import (
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
)

// exactDigits is the most digits of a number that becomes the same DOUBLE from its text as from its own type.
const exactDigits = 15

// castsFromText reports whether a literal has the same value in a type as its text has.
func castsFromText(n *sqltree.Node, to vector.Type) bool {
	text := n.Text("literal", "text")
	switch n.Text("literal", "kind") {
	case "STRING":
		return true
	case "BOOLEAN":
		return to == vector.Boolean
	case "INTEGER":
		return len(text) <= exactDigits && to.Form != vector.Text && to != vector.Boolean
	case "NUMERIC":
		return len(text) <= exactDigits && (to == vector.Double || strings.HasPrefix(to.Name, "DECIMAL"))
	}
	return false
}

// Constants returns the values, in a type, of expressions that read no column. One that fails is the user's mistake.
func (e *Env) Constants(typ vector.Type, exprs ...*sqltree.Node) []vector.Value {
	values := make([]vector.Value, len(exprs))
	// Literals are the rows of one program, which all queries share.
	literals := vector.NewBatch([]vector.Type{vector.Varchar})
	var fromText, others []int
	for i, n := range exprs {
		switch text := (vector.Value{Text: n.Text("literal", "text")}); {
		case sqltree.IsText(n) && typ == vector.Varchar:
			values[i] = text
		case castsFromText(n, typ):
			literals.Columns[0].Append(text)
			literals.Rows++
			fromText = append(fromText, i)
		default:
			others = append(others, i)
		}
	}
	if len(fromText) > 0 {
		p := vector.Program{Inputs: literals.Types(), SQL: []string{"CAST(c0 AS " + typ.Name + ")"}, Outputs: []vector.Type{typ}, Zone: e.zone}
		e.run(p, literals, func(row, _ int) (*sqltree.Node, *vector.Value) { return exprs[fromText[row]], &values[fromText[row]] })
	}
	if len(others) > 0 {
		var list []*sqltree.Node
		var outputs []vector.Type
		for _, i := range others {
			list, outputs = append(list, exprs[i]), append(outputs, typ)
		}
		e.run(e.calc(list, outputs, nil).Program, vector.Batch{Rows: 1}, func(_, expr int) (*sqltree.Node, *vector.Value) { return list[expr], &values[others[expr]] })
	}
	return values
}

// run works out a program. cell gives, for each row and expression, what it stands for and where its value goes.
func (e *Env) run(p vector.Program, in vector.Batch, cell func(row, expr int) (*sqltree.Node, *vector.Value)) {
	if e.err != nil {
		return
	}
	f := e.eval.Prepare(p)
	out, failed, err := f.Eval(in)
	e.Fail(err)
	for expr, rows := range failed {
		if len(rows) > 0 {
			n, _ := cell(int(rows[0]), expr)
			e.Fail(n.Errorf("%s", f.Why(in, int(rows[0]), expr)))
		}
	}
	for expr := range out.Columns {
		for row := range out.Rows {
			_, into := cell(row, expr)
			*into = out.Columns[expr].Value(row)
			into.Text = strings.Clone(into.Text)
		}
	}
}
