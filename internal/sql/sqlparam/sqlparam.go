// Package sqlparam gives a query's parameters their types, and puts their values into
// its syntax tree as constants. No value is ever spliced into a query's text.
package sqlparam

import (
	"fmt"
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
		}
		if p.Value == nil {
			continue
		}
		size += len(*p.Value)
		if size > MaxBytes {
			return errLong
		}
		if !utf8.ValidString(*p.Value) || strings.Contains(*p.Value, "\x00") {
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
		key = strconv.AppendQuote(key, p.Type)
		if p.Value != nil {
			key = fmt.Appendf(key, "%d:%s", len(*p.Value), *p.Value)
		}
	}
	return string(key)
}

// Types returns the type of each parameter.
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
