package sqlparam

import (
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
)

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
		listed, ok := listItems(strings.TrimSpace(*p.Value))
		if !ok {
			return nil, "is not a list such as [1, 2]"
		}
		value, items = sqltree.Text(sqltree.ListText(listed)), listed
	} else if p.Value != nil {
		value = sqltree.Text(*p.Value)
	}
	typ := sqltree.TypeName(t.word)
	items = slices.DeleteFunc(items, func(item *string) bool { return item == nil })
	if t.word == decimal {
		typ, why = decimalFor(items)
		if why != "" {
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
		if notFinite.MatchString(*text) && len(numbers) == 1 {
			return sqltree.TypeName("DOUBLE"), ""
		}
		m := number.FindStringSubmatch(*text)
		if m == nil || m[1]+m[2] == "" {
			return nil, fmt.Sprintf("is %.40q, which is not a number", *text)
		}
		exponent, _ := strconv.Atoi(m[3])
		whole = max(whole, len(strings.TrimLeft(m[1], "0"))+exponent)
		scale = max(scale, len(m[2])-exponent)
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
