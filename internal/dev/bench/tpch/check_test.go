package tpch

import (
	"strings"
	"testing"
)

func rows(text string) (all [][]string) {
	for row := range strings.SplitSeq(text, ";") {
		all = append(all, strings.Split(row, ","))
	}
	return all
}

func TestCheckAllowsOnlyTiesToMove(t *testing.T) {
	ref := Reference{rows: rows("a,9;b,9;c,7;d,5;e,5;f,1"), count: 4, types: []string{"VARCHAR", "INTEGER"}, order: []int{1}}
	for answer, right := range map[string]bool{
		"a,9;b,9;c,7;d,5":     true,
		"b,9;a,9;c,7;d,5":     true,
		"a,9;b,9;c,7;e,5":     true, // a tie across the limit
		"a,9;c,7;b,9;d,5":     false,
		"a,9;a,9;c,7;d,5":     false,
		"a,9;b,9;c,7;f,1":     false,
		"a,9;b,9;c,7;x,5":     false,
		"a,9;b,9;c,7":         false,
		"a,9;b,9;c,7;d,5;e,5": false,
		"a,9;b,9;c,7;d":       false,
	} {
		if err := ref.Check(rows(answer)); (err == nil) != right {
			t.Errorf("%s: got %v, want right = %v", answer, err, right)
		}
	}
}

func TestValuesCompareByType(t *testing.T) {
	for _, c := range []struct {
		got, want, typ string
		same           bool
	}{
		{"12.5000", "12.50", "DECIMAL(38,2)", true},
		{"123456789012345.01", "123456789012345.02", "DECIMAL(38,2)", false},
		{"25.5375871168549970", "25.537587116854997", "DOUBLE", true},
		{"0.00000000000000000000", "0.0", "DOUBLE", true},
		{"25.537588", "25.537587116854997", "DOUBLE", false},
		{"NaN", "1.0", "DOUBLE", false},
		{"\x00NULL", "0.00", "DECIMAL(15,2)", false},
		{"13.0", "13", "VARCHAR", false},
		{"PERU ", "PERU", "VARCHAR", false},
	} {
		if sameValue(c.got, c.want, c.typ) != c.same {
			t.Errorf("%+v is judged otherwise", c)
		}
	}
}
