package scalar

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

var ops = map[string]plan.Op{
	"COMPARE_EQUAL": plan.Equal, "COMPARE_NOTEQUAL": plan.NotEqual,
	"COMPARE_LESSTHAN": plan.Less, "COMPARE_LESSTHANOREQUALTO": plan.LessOrEqual,
	"COMPARE_GREATERTHAN": plan.Greater, "COMPARE_GREATERTHANOREQUALTO": plan.GreaterOrEqual,
}

// Comparison is Left Op Right.
type Comparison struct {
	Left  *sqltree.Node
	Op    plan.Op
	Right *sqltree.Node
}

// Flipped returns the same with its sides exchanged.
func (c Comparison) Flipped() Comparison {
	mirror := [...]plan.Op{plan.Equal, plan.NotEqual, plan.Greater, plan.GreaterOrEqual, plan.Less, plan.LessOrEqual}
	return Comparison{c.Right, mirror[c.Op], c.Left}
}

// Comparisons returns the one that a condition is, or the two of a BETWEEN, or else none.
func Comparisons(n *sqltree.Node) []Comparison {
	if n.Type() == "COMPARE_BETWEEN" {
		return []Comparison{{n.Get("input"), plan.GreaterOrEqual, n.Get("lower")}, {n.Get("input"), plan.LessOrEqual, n.Get("upper")}}
	}
	if op, ok := ops[n.Type()]; ok {
		return []Comparison{{n.Get("left"), op, n.Get("right")}}
	}
	return nil
}

// test is a condition that compares one value with constants.
type test struct {
	condition, value *sqltree.Node
	constants        []*sqltree.Node
	// ops has the comparison with each, all of which must hold. It is nil for IN.
	ops []plan.Op
}

// maxExcluded is the longest list of a NOT IN that becomes a term for each item. DuckDB is quicker with more.
const maxExcluded = 8

func (e *Env) testOf(condition *sqltree.Node) (t test, ok bool) {
	t.condition, condition = condition, e.Expand(condition)
	comparisons := Comparisons(condition)
	if len(comparisons) == 1 && len(e.Reads(comparisons[0].Left)) == 0 {
		comparisons[0] = comparisons[0].Flipped()
	}
	for _, c := range comparisons {
		t.value, t.constants, t.ops = c.Left, append(t.constants, c.Right), append(t.ops, c.Op)
	}
	if operands := condition.Items("children"); condition.Type() == "COMPARE_IN" {
		t.value, t.constants = operands[0], operands[1:]
	}
	if negated := condition.Items("children"); condition.Type() == "OPERATOR_NOT" && negated[0].Type() == "COMPARE_IN" {
		if operands := negated[0].Items("children"); len(operands)-1 <= maxExcluded {
			t.value, t.constants, t.ops = operands[0], operands[1:], slices.Repeat([]plan.Op{plan.NotEqual}, len(operands)-1)
		}
	}
	return t, len(e.Reads(t.value)) > 0 && len(e.Reads(t.constants...)) == 0
}

// probe returns a condition that DuckDB makes in the same type.
func (t test) probe() *sqltree.Node {
	if len(t.constants) == 1 {
		return sqltree.Equal(t.value, t.constants[0])
	}
	return Operator("COMPARE_IN", append([]*sqltree.Node{t.value}, t.constants...)...)
}

// Filter returns what keeps the rows for which all of some conditions hold, of a relation whose columns are the layout.
func (e *Env) Filter(conditions []*sqltree.Node, layout []*Column) (f plan.Filter) {
	var tests []test
	var probes, rest []*sqltree.Node
	for _, condition := range conditions {
		if t, ok := e.testOf(condition); ok {
			tests, probes = append(tests, t), append(probes, t.probe())
		} else if term, ok := e.flagTerm(condition, layout); ok {
			f.Terms = append(f.Terms, term)
		} else {
			rest = append(rest, condition)
		}
	}
	for i, typ := range e.Compared(probes...) {
		if typ == (vector.Type{}) {
			rest = append(rest, tests[i].condition)
		} else {
			f.Terms = append(f.Terms, e.terms(tests[i], typ, layout)...)
		}
	}
	if len(rest) > 0 {
		f.Terms = append(f.Terms, plan.Term{Calc: e.Condition(rest, layout), Values: []vector.Value{{Int: 1}}})
	}
	return f
}

// Check returns a condition that holds wherever a value can be worked out.
func Check(value *sqltree.Node) *sqltree.Node {
	return sqltree.IsNotNull(Operator("OPERATOR_IS_NULL", value))
}

// flagTerm returns the term for a condition that has no constant to keep out of a program: a BOOLEAN column, its negation, or a test for NULL.
func (e *Env) flagTerm(condition *sqltree.Node, layout []*Column) (plan.Term, bool) {
	value, want := condition, int64(1)
	switch condition.Type() {
	case "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL":
		if isNull := condition.Items("children")[0]; condition.Type() == "OPERATOR_IS_NOT_NULL" && isNull.Type() == "OPERATOR_IS_NULL" {
			// DuckDB could see that all of a Check is true, and spare itself the work.
			calc := e.Condition([]*sqltree.Node{isNull}, layout)
			calc.Text[0] = e.Words(isNull.Items("children")[0])
			return plan.Term{Calc: calc, Values: []vector.Value{{Int: 0}, {Int: 1}}}, true
		}
		return plan.Term{Calc: e.Condition([]*sqltree.Node{condition}, layout), Values: []vector.Value{{Int: 1}}}, true
	case "OPERATOR_NOT":
		value, want = condition.Items("children")[0], 0
	}
	c := e.Bare(value)
	if c == nil || c.Type != vector.Boolean.Name {
		return plan.Term{}, false
	}
	return plan.Term{Column: e.index(c, layout), Values: []vector.Value{{Int: want}}}, true
}

func (e *Env) terms(t test, typ vector.Type, layout []*Column) (terms []plan.Term) {
	var term plan.Term
	if c := e.Bare(t.value); c != nil && heldAlike(c.Type, typ) {
		term.Column = e.index(c, layout)
	} else {
		term.Calc = e.calc([]*sqltree.Node{t.value}, []vector.Type{typ}, layout)
	}
	values := e.Constants(typ, t.constants...)
	if t.ops == nil {
		term.Values = slices.DeleteFunc(values, func(v vector.Value) bool { return v.Null })
		return []plan.Term{term}
	}
	for i, op := range t.ops {
		if values[i].Null {
			term.Op, term.Values = plan.Equal, nil
		} else {
			term.Op, term.Values = op, values[i:i+1:i+1]
		}
		terms = append(terms, term)
	}
	return terms
}

// heldAlike reports whether a cast leaves each value as a vector holds it.
func heldAlike(from string, to vector.Type) bool {
	held, ok := vector.TypeOf(from)
	if !ok || held.Form != to.Form {
		return false
	}
	a, b := sqltype.Of(from), sqltype.Of(to.Name)
	isExact := func(t sqltype.Type) bool { return t.IsInteger() && t.Kind != "UHUGEINT" || t.Is(sqltype.Decimal) }
	return held == to || to == vector.Double || isExact(a) && isExact(b) && a.Scale == b.Scale
}
