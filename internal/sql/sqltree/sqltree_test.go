package sqltree

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestSizeSeesOnlyRealBrackets(t *testing.T) {
	limit := Size{Tokens: 20, Depth: 2}
	for text, position := range map[string]int{
		"f((1), [2]) + (3)": -1,
		"(([1]))":           2,
		`(('(' "(" $$($$ $a$ ( $$ ( $a$ e'\'(' -- (` + "\n/* ( /* ( */ ( */))": -1,
		`((')' ")" $$)$$ e'\')' /*)*/ (`:                                       29,
		`(('\' (`:                                                              6,
		"((a$$ (":                                                              6,
		")))(((":                                                               5,
		strings.Repeat("1,", 10):                                               -1,
		strings.Repeat("1,", 11):                                               20,
	} {
		got := -1
		if p, ok := errors.AsType[*Problem](limit.Check(text)); ok {
			got = p.Position
		}
		if got != position {
			t.Errorf("%s: stops at %d, want %d", text, got, position)
		}
	}
}

func FuzzSize(f *testing.F) {
	f.Add("SELECT e'\\' /* $a$ (\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if err := (Size{Tokens: len(text), Depth: len(text)}).Check(text); err != nil {
			t.Errorf("a text has more tokens than bytes: %v", err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"a":[1,-2.5e3,true,null,{"b\u00e9":"\n\""}],"c":{},"n":18446744073709551615}`)
	f.Fuzz(func(t *testing.T, doc string) {
		var want, got any
		if json.Unmarshal([]byte(doc), &want) != nil {
			_, _ = Decode([]byte(doc))
			return
		}
		tree, err := Decode([]byte(doc))
		if err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal([]byte(tree.JSON()), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s became %s: %v", doc, tree.JSON(), err)
		}
	})
}

func TestEditsLeaveTheOriginal(t *testing.T) {
	sum := Call("+", Column("a"), Int(1))
	before := sum.JSON()
	renamed := sum.As("x").Map(func(n *Node) *Node { return n.Map(func(m *Node) *Node { return m.With("name", String("y")) }) })
	if sum.JSON() != before || renamed.Alias() != "x" || renamed.Items("arguments")[0].Text("name") != "y" {
		t.Errorf("%s became %s", before, renamed.JSON())
	}
	if sum.Map(func(n *Node) *Node { return n }) != sum {
		t.Error("a map that changes nothing made a copy")
	}
	if Shape(sum) != Shape(Call("+", Column("A"), Int(1)).As("z")) || Shape(sum) == Shape(Call("+", Column("a"), Int(2))) {
		t.Error("shapes do not follow meaning")
	}
}

func TestCTEsAreVisibleOnlyAfterTheirBodies(t *testing.T) {
	entry := func(name, reads string) *Node {
		return object().With("key", String(name)).With("value", object().With("query_node", Select(Table(reads), Star())))
	}
	query := Select(Table("B"), Star()).WithCTEs(entry("a", "b"), entry("b", "a"), entry("c", "c"))
	var got []string
	MapTables(query, nil, func(ref *Node, cte *CTE) *Node {
		got = append(got, ref.Text("table_name")+map[bool]string{true: " is a CTE", false: " is a table"}[cte != nil])
		return ref
	})
	if want := []string{"b is a table", "a is a CTE", "c is a table", "B is a CTE"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
