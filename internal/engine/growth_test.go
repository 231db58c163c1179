//go:build cgo

package engine

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyQueriesThatGrowTooLargeAreRefused(t *testing.T) {
	b, err := newBinder()
	if err != nil {
		t.Fatal(err)
	}
	defer b.db.Close()
	nest := func(depth int, open, middle, end string) string {
		return strings.Repeat(open, depth) + middle + strings.Repeat(end, depth)
	}
	chain := func(count int, format string) (text string) {
		for i := range count {
			text += fmt.Sprintf(format, i, i+1)
		}
		return text
	}
	for _, c := range [][2]string{
		{"SELECT " + nest(40, "nullif(", "k", ", 2)"), "25000 terms"},
		{"SELECT " + nest(40, "(", "k", " BETWEEN 1 AND 2)"), "25000 terms"},
		{"SELECT " + nest(40, "(", "k", " NOT IN (1, 2))"), "25000 terms"},
		{"SELECT " + nest(40, "CASE ", "k", " WHEN 1 THEN 1 WHEN 2 THEN 2 END"), "25000 terms"},
		{"SELECT k AS a0" + chain(40, ", a%[1]d + A%[1]d AS a%[2]d"), "25000 terms"},
		{"FROM " + nest(30, "(SELECT *, x.* FROM ", "t x", ") x"), "4096 columns"},
		{"WITH c0 AS (FROM t)" + chain(30, ", c%[2]d AS (FROM c%[1]d a, c%[1]d b)") + " SELECT 1", "4096 columns"},
		{"SELECT k" + strings.Repeat(", k", 4096), "4096 columns"},
		{"SELECT 1 GROUP BY CUBE(k" + chain(10, ", k%d_%d") + ")", "1024 grouping sets"},
		{"SELECT k" + strings.Repeat(" + k", 401), "depth of more than 400"},
		{"SELECT " + strings.Repeat("NOT ", 2000) + "k", "depth of more than 400"},
		{"FROM t" + chain(128, ", t t%[2]d"), "more than 128 tables"},
		{"FROM t" + strings.Repeat(" UNION FROM t", 400), "more than 400 times"},

		{"SELECT k" + strings.Repeat(" + k", 400), ""},
		{"SELECT 1 WHERE k = 0" + chain(2000, " OR k IN (%d, %d)"), ""},
		{"SELECT " + nest(100, "coalesce(", "k", ", 2)"), ""},
		{"SELECT " + nest(100, "CASE k WHEN 1 THEN 1 WHEN 2 THEN ", "k", " END"), ""},
		{"SELECT CASE lower(k)" + chain(2000, " WHEN %d THEN %d") + " END", ""},
		{"SELECT k AS a0" + chain(100, ", a%d + 1 AS a%d"), ""},
		{"SELECT lower(trim(k)) IN (0" + chain(6000, ", %d, %d") + ")", ""},
		{"FROM " + nest(40, "(SELECT k + k AS k, * FROM ", "t", ")"), ""},
		{"SELECT t.k" + chain(100, ", t%[2]d.*") + " FROM t" + chain(100, ", t t%[2]d"), ""},
	} {
		if _, err := b.Parse(t.Context(), c[0]); (err == nil) != (c[1] == "") || !strings.Contains(fmt.Sprint(err), c[1]) {
			t.Errorf("%.80s gives %v", c[0], err)
		}
	}
}
