// Package sqlparam gives a query's parameters their types, and puts their values into
// its syntax tree as constants. No value is ever joined to a query's text by us.
package sqlparam

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/edged/edged/internal/sql/sqltree"
)

// MaxBytes bounds the values of a query's parameters, counting each use of one.
const MaxBytes = 256 << 10

// Param is the value of $1, $2 and so on.
type Param struct {
	// Type is a plain one of DuckDB's, or a list of such. A DECIMAL has the width and
	// scale of its value. Without a type, the parameter's place in the query gives one.
	Type string `json:"type,omitempty"`
	// Value is text that DuckDB casts to the type, or nil for NULL.
	Value *string `json:"value"`
}

// plain is a type that a parameter can have.
type plain struct {
	// word is its name as one word, and sample a value that most functions take.
	word, sample string
	integer      bool
}

const decimal, varchar = "DECIMAL", "VARCHAR"

var plains = func() map[string]plain {
	const day = "2001-01-01"
	all := map[string]plain{
		"TIME WITH TIME ZONE": {word: "TIMETZ", sample: "01:00:00+00"}, "TIMESTAMP WITH TIME ZONE": {word: "TIMESTAMPTZ", sample: day},
	}
	for name, sample := range map[string]string{
		"BOOLEAN": "true", "FLOAT": "1", "DOUBLE": "1", decimal: "1.0", varchar: "day", "BLOB": "a", "JSON": "1", "UUID": strings.Repeat("0", 32),
		"DATE": day, "TIME": "01:00:00", "TIMESTAMP": day, "TIMESTAMP_NS": day, "INTERVAL": "1 day",
	} {
		all[name] = plain{word: name, sample: sample}
	}
	for name := range strings.FieldsSeq("TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT UHUGEINT") {
		all[name] = plain{name, "1", true}
	}
	return all
}()

func (p Param) plain() (t plain, list bool) {
	name, list := strings.CutSuffix(p.Type, "[]")
	return plains[name], list
}

func problem(format string, args ...any) error {
	return &sqltree.Problem{Position: -1, Message: fmt.Sprintf(format, args...)}
}

var errLong = problem("the query has more than %d KiB in its parameters\nPut long lists of values in a table.", MaxBytes>>10)

// Check refuses parameters that no query could take.
func Check(params []Param) error {
	size := 0
	for i, p := range params {
		if t, _ := p.plain(); t.word == "" && p.Type != "" {
			return problem("parameter $%d cannot have the type %.40q", i+1, p.Type)
		} else if p.Value == nil {
			continue
		} else if size += len(*p.Value); size > MaxBytes {
			return errLong
		} else if !utf8.ValidString(*p.Value) || strings.Contains(*p.Value, "\x00") {
			return problem("parameter $%d is not UTF-8 text", i+1)
		}
	}
	return nil
}

// CheckUsed refuses a value that has neither a type nor a place, as when its $1 is in quotes.
func CheckUsed(query *sqltree.Node, params []Param) error {
	used := make([]bool, len(params))
	for n := range query.All() {
		if i := index(n, len(params)); i >= 0 {
			used[i] = true
		}
	}
	for i, p := range params {
		if !used[i] && p.Type == "" && p.Value != nil {
			return problem("parameter $%[1]d has a value, and the query has no $%[1]d\nWrite it with no quotes around it, and keep a shell from expanding it.", i+1)
		}
	}
	return nil
}

// Key returns text that differs for any two lists of parameters.
func Key(params []Param) string {
	var key []byte
	for _, p := range params {
		if key = strconv.AppendQuote(key, p.Type); p.Value != nil {
			key = fmt.Appendf(key, "%d:%s", len(*p.Value), *p.Value)
		}
	}
	return string(key)
}

// Types returns that of each parameter.
func Types(params []Param) []string {
	types := make([]string, len(params))
	for i, p := range params {
		types[i] = p.Type
	}
	return types
}

// Try calls describe with stand-ins for the values of typed parameters. Samples come first,
// since a function may take its type from a constant, and NULLs if a function refuses those.
func Try[T any](params []Param, describe func([]Param) (T, error)) (T, error) {
	samples, nulls := slices.Clone(params), slices.Clone(params)
	for i, p := range params {
		samples[i], nulls[i].Value = p.sample(), nil
	}
	if found, err := describe(samples); err == nil {
		return found, nil
	}
	return describe(nulls)
}

func (p Param) sample() Param {
	t, list := p.plain()
	if list {
		return Param{p.Type, new(sqltree.ListText([]*string{&t.sample}))}
	}
	return Param{p.Type, &t.sample}
}

func isParam(n *sqltree.Node) bool { return n.Class() == "PARAMETER" }

// index returns the place of a node's parameter among count, or -1.
func index(n *sqltree.Node, count int) int {
	if i, err := strconv.Atoi(n.Text("identifier")); isParam(n) && err == nil && i >= 1 && i <= count {
		return i - 1
	}
	return -1
}

// Printer returns the text of each query.
type Printer interface {
	Print(queries ...*sqltree.Node) ([]string, error)
}

// Fill returns the query with a constant for each parameter, which must have a
// type and have passed Check. What is wrong is a *sqltree.Problem.
func Fill(query *sqltree.Node, params []Param, printer Printer) (*sqltree.Node, error) {
	f := filler{params: params}
	if f.names, f.err = columnNames(query, printer); f.err != nil {
		return nil, f.err
	}
	filled := f.fill(query)
	return filled, f.err
}

// columnNames names each select item that has a parameter and no alias, or its name would change with the value.
func columnNames(query *sqltree.Node, printer Printer) (map[*sqltree.Node]string, error) {
	var items, queries []*sqltree.Node
	for q := range query.All() {
		for _, item := range q.Items("select_list") {
			expands := item.Class() == "STAR" || item.Class() != "SUBQUERY" && item.Contains(func(n *sqltree.Node) bool { return n.Bool("columns") })
			if item.Alias() == "" && !expands && item.Contains(isParam) {
				items, queries = append(items, item), append(queries, sqltree.Select(nil, item))
			}
		}
	}
	names := map[*sqltree.Node]string{}
	if len(items) == 0 {
		return names, nil
	}
	printed, err := printer.Print(queries...)
	for i, text := range printed {
		names[items[i]] = strings.TrimPrefix(text, "SELECT ")
	}
	return names, err
}

type filler struct {
	params []Param
	names  map[*sqltree.Node]string
	size   int
	err    error
}

func (f *filler) fill(n *sqltree.Node) *sqltree.Node {
	var out *sqltree.Node
	switch child := index(n.Get("child"), len(f.params)); {
	case f.err != nil:
		return n
	case isParam(n):
		out = f.constant(n).As(n.Alias())
	case child >= 0 && f.params[child].Type == bareDecimal(n.Get("type_expr")):
		// DuckDB would round it to three places.
		out = f.constant(n.Get("child")).As(n.Alias())
	case n.Type() == "LIMIT_MODIFIER":
		out = n.Map(f.count)
	default:
		out = n.Map(f.fill)
	}
	if name := f.names[n]; name != "" {
		return out.As(name)
	}
	return out
}

// bareDecimal returns a parameter's name for a DECIMAL with no width, or a list of such, and otherwise "".
func bareDecimal(typ *sqltree.Node) string {
	switch name, of := sqltree.Fold(typ.Text("type_name")), typ.Items("children"); {
	case (name == "decimal" || name == "numeric") && len(of) == 0:
		return decimal
	case name == "list" && len(of) == 1 && bareDecimal(of[0]) == decimal:
		return decimal + "[]"
	}
	return ""
}

// count fills a LIMIT or an OFFSET, which the planner can use only as a plain number.
func (f *filler) count(n *sqltree.Node) *sqltree.Node {
	if i := index(n, len(f.params)); i >= 0 && f.params[i].Value != nil {
		if rows, err := strconv.Atoi(*f.params[i].Value); err == nil && rows >= 0 {
			return sqltree.Int(rows)
		}
	}
	return f.fill(n)
}

func (f *filler) constant(n *sqltree.Node) *sqltree.Node {
	i := index(n, len(f.params))
	if i < 0 {
		f.err = n.Errorf("the query has a parameter $%s, and no value for it", n.Text("identifier"))
		return n
	}
	if value := f.params[i].Value; value != nil {
		if f.size += len(*value); f.size > MaxBytes {
			f.err = errLong
		}
	}
	constant, why := f.params[i].constant()
	if why != "" {
		f.err = n.Errorf("parameter $%d %s", i+1, why)
		return n
	}
	return constant
}

// listItems reads JSON as JSON, whose escapes DuckDB's lists do not have.
func listItems(text string) (items []*string, ok bool) {
	var values []json.RawMessage
	if json.Unmarshal([]byte(text), &values) != nil || values == nil {
		return sqltree.ListItems(text)
	}
	items = make([]*string, len(values))
	for i, value := range values {
		if json.Unmarshal(value, &items[i]) != nil {
			items[i] = new(string(value))
		} else if items[i] != nil && strings.Contains(*items[i], "\x00") {
			return nil, false
		}
	}
	return items, true
}

var integer = regexp.MustCompile(`^\s*[+-]?\d+\s*$`)

// constant returns the value with its type, or else why it has none. It refuses what DuckDB's cast would round.
func (p Param) constant() (_ *sqltree.Node, why string) {
	t, list := p.plain()
	value, items := sqltree.Null(), []*string{p.Value}
	if p.Value != nil && list {
		var ok bool
		if items, ok = listItems(strings.TrimSpace(*p.Value)); !ok {
			return nil, "is not a list such as [1, 2]"
		}
		value = sqltree.Text(sqltree.ListText(items))
	} else if p.Value != nil {
		value = sqltree.Text(*p.Value)
	}
	typ := sqltree.TypeName(t.word)
	items = slices.DeleteFunc(items, func(item *string) bool { return item == nil })
	if t.word == decimal {
		if typ, why = decimalFor(items); why != "" {
			return nil, why
		}
	}
	for _, item := range items {
		if t.integer && !integer.MatchString(*item) {
			return nil, fmt.Sprintf("is %.40q, which is not an integer", *item)
		}
	}
	if list {
		typ = sqltree.TypeName("list", typ)
	}
	return sqltree.CastTo(value, typ), ""
}

var (
	number    = regexp.MustCompile(`^\s*[+-]?(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,4}))?\s*$`)
	notFinite = regexp.MustCompile(`(?i)^\s*[+-]?(nan|inf|infinity)\s*$`)
)

// decimalFor returns the narrowest type that holds the numbers exactly.
func decimalFor(numbers []*string) (_ *sqltree.Node, why string) {
	const widest = 38
	whole, scale := 0, 0
	for _, text := range numbers {
		m := number.FindStringSubmatch(*text)
		if notFinite.MatchString(*text) && len(numbers) == 1 {
			return sqltree.TypeName("DOUBLE"), ""
		} else if m == nil || m[1]+m[2] == "" {
			return nil, fmt.Sprintf("is %.40q, which is not a number", *text)
		}
		exponent, _ := strconv.Atoi(m[3])
		whole, scale = max(whole, len(strings.TrimLeft(m[1], "0"))+exponent), max(scale, len(m[2])-exponent)
	}
	switch {
	case scale == 0 && whole == widest+1 && slices.ContainsFunc(numbers, pastHugeint):
		return sqltree.TypeName("UHUGEINT"), ""
	case scale == 0 && whole == widest+1:
		return sqltree.TypeName("HUGEINT"), ""
	case whole+scale > widest:
		return nil, fmt.Sprintf("has more than %d digits\nRound it, or pass it as a float.", widest)
	}
	// With no digit before the point, DuckDB prints none.
	return sqltree.TypeName(decimal, sqltree.Int(min(max(whole, 1)+scale, widest)), sqltree.Int(scale)), ""
}

func pastHugeint(text *string) bool {
	n, ok := new(big.Int).SetString(strings.TrimSpace(*text), 10)
	return ok && n.Sign() > 0 && n.BitLen() > 127
}
