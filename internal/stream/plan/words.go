package plan

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
)

// Each of these takes the names of an operator's input columns.

func (p *Projection) names(in []string) (out []string) {
	for _, item := range p.Items {
		switch {
		case item.Constant != nil:
			out = append(out, literal(item.Type, *item.Constant))
		case item.Calculated:
			out = append(out, p.Calc.Text[item.Index])
		default:
			out = append(out, in[item.Index])
		}
	}
	return out
}

func (f *Filter) describe(in []string, types []vector.Type) string {
	var terms []string
	for i := range f.Terms {
		terms = append(terms, f.Terms[i].describe(in, types))
	}
	return strings.Join(terms, " AND ")
}

// shownValues is how many of an IN's are printed.
const shownValues = 8

func (t *Term) describe(in []string, types []vector.Type) string {
	var value string
	var typ vector.Type
	if t.Calc != nil {
		value, typ = t.Calc.Text[0], t.Calc.Outputs[0]
	} else {
		value, typ = in[t.Column], types[t.Column]
	}
	if typ == vector.Boolean && strings.Contains(value, " ") && !strings.HasPrefix(value, "(") {
		value = "(" + value + ")"
	}
	var values []string
	for _, v := range t.Values[:min(len(t.Values), shownValues)] {
		values = append(values, literal(typ, v))
	}
	switch {
	case t.Calc != nil && slices.Equal(values, []string{"false", "true"}):
		return value + " does not fail"
	case len(t.Values) > shownValues:
		return fmt.Sprintf("%s IN (%s, and %d more)", value, list(values), len(t.Values)-shownValues)
	case len(values) != 1:
		return value + " IN (" + list(values) + ")"
	case t.Op == Equal && values[0] == "true":
		return value
	}
	return fmt.Sprint(value, " ", t.Op, " ", values[0])
}

func (o Op) String() string { return [...]string{"=", "<>", "<", "<=", ">", ">="}[o] }

func (f Func) String() string { return [...]string{"count", "sum", "min", "max", "spread"}[f] }

func (c *Call) describe(in []string) string {
	args := list(pick(in, c.Args))
	if c.Merges {
		return in[c.Args[len(c.Args)-1]]
	}
	if args == "" {
		args = "*"
	}
	if c.Distinct {
		args = "DISTINCT " + args
	}
	return fmt.Sprintf("%v(%s)", c.Func, args)
}

func (a *Aggregate) describe(in []string) string {
	var calls []string
	for i := range a.Calls {
		calls = append(calls, a.Calls[i].describe(in))
	}
	switch keys := list(pick(in, a.Keys)); {
	case len(calls) == 0:
		return strings.TrimSpace("DISTINCT " + keys)
	case keys == "":
		return list(calls)
	default:
		return list(calls) + " by " + keys
	}
}

func (a *Aggregate) names(in []string) []string {
	out := pick(in, a.Keys)
	for i := range a.Calls {
		switch c := &a.Calls[i]; {
		case c.Merges:
			out = append(out, pick(in, c.Args)...)
		default:
			out = append(out, slices.Repeat([]string{c.describe(in)}, len(c.Types))...)
		}
	}
	return out
}

// describe also takes the number of the first input's columns.
func (j *Join) describe(in []string, types []vector.Type, left int) string {
	var terms []string
	for i, key := range j.LeftKeys {
		terms = append(terms, in[key]+" = "+in[left+j.RightKeys[i]])
	}
	text := [...]string{Inner: "join", Left: "left join", Semi: "semi join", Anti: "anti join"}[j.Kind]
	if len(terms) > 0 {
		text += " on " + strings.Join(terms, " AND ")
	}
	if len(j.On.Terms) > 0 {
		text += " where " + j.On.describe(in, types)
	}
	return text
}

func (r *Rank) describe(in []string) string {
	text := fmt.Sprintf("keep places %d to %d", r.Offset+1, r.Limit)
	if r.Ties {
		text += " with ties"
	}
	if len(r.Order) > 0 {
		text += " by " + describeOrder(r.Order, in)
	}
	if len(r.Partition) > 0 {
		text += " for each " + list(pick(in, r.Partition))
	}
	return text
}

func describeOrder(order []SortKey, in []string) string {
	var terms []string
	for _, key := range order {
		term := in[key.Column]
		if key.Descending {
			term += " DESC"
		}
		if key.NullsFirst {
			term += " NULLS FIRST"
		}
		terms = append(terms, term)
	}
	return list(terms)
}

// literal returns a constant as SQL, or for a rare type just names that.
func literal(typ vector.Type, v vector.Value) string {
	t, digits := sqltype.Of(typ.Name), big.NewInt(v.Int)
	if typ.Form == vector.Wide {
		digits.Lsh(big.NewInt(v.Wide.Hi), 64).Add(digits, new(big.Int).SetUint64(v.Wide.Lo))
	}
	switch {
	case v.Null:
		return "NULL"
	case typ == vector.Bigint && v.Int == Dawn:
		return "the start"
	case typ == vector.Bigint && v.Int == Never:
		return "the end"
	case typ == vector.Boolean:
		return strconv.FormatBool(v.Int != 0)
	case typ.Form == vector.Float:
		return strconv.FormatFloat(v.Float, 'g', -1, 64)
	case t.Is("VARCHAR", "JSON"):
		return sqltree.Literal(v.Text)
	case t.Is(sqltype.Decimal) || t.IsInteger() && !t.Is("UHUGEINT"):
		return new(big.Rat).SetFrac(digits, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)).FloatString(t.Scale)
	case t.Is("DATE"):
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int)).Format("'2006-01-02'")
	case typ == vector.Timestamp:
		return time.UnixMicro(v.Int).UTC().Format("'2006-01-02 15:04:05.999999'")
	case typ == vector.TimestampTZ:
		return time.UnixMicro(v.Int).UTC().Format("'2006-01-02 15:04:05.999999-07'")
	}
	return "a constant " + typ.Name
}
