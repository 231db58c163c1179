//go:build cgo

package tables

import (
	"fmt"
	"strings"
	"testing"
)

// told returns what a query that reads the columns is told: why it cannot, or else its notices.
func (f *folder) told(columns ...string) string {
	f.Helper()
	f.e.Recheck(f.Context())
	scan, err := f.e.Scan(f.Context(), "t", f.e.Shards()[0].Schema())
	must(f, err)
	defer scan.Close()
	told := strings.Join(scan.Notices(columns), "\n")
	if err := scan.Usable(columns); err != nil {
		told = "error: " + err.Error()
	}
	if private.MatchString(told) {
		f.Errorf("the asker is told: %s", told)
	}
	return told
}

func (f *folder) tells(want string, columns ...string) {
	f.Helper()
	if got := f.told(columns...); !matches(got, want) {
		f.Errorf("a query of %q is told %q, want %q", columns, got, want)
	}
}

func TestOnlyAQueryOfAMisreadColumnIsRefused(t *testing.T) {
	t.Parallel()
	e := open(t)
	for _, odd := range []string{"(4.5)", "4.5-", "secret"} {
		f := newFolder(t, e, "path = 'a.csv'", files{"a.csv": "k,v\na,9\nb,10\nc," + odd + "\nd,100\n"})
		f.tells(`error: in table t, column "v" …columns."v".type = "VARCHAR"…`, "k", "V")
		f.tells("", "k")
		f.tells("")
		must(t, f.configure("path = 'a.csv'\ncolumns.v.type = 'VARCHAR'"))
		f.tells("", "v")
	}
}

func TestEachColumnKeepsItsDoubtHoweverManyThereAre(t *testing.T) {
	t.Parallel()
	var head []string
	for i := range 20 {
		head = append(head, fmt.Sprint("c", i))
	}
	rows := strings.Repeat("1,", 20) + "\n" + strings.Repeat("2,", 20) + "\n" + strings.Repeat("(3),", 20) + "\n"
	newFolder(t, open(t), "path = 'a.csv'", files{"a.csv": strings.Join(head, ",") + "\n" + rows}).tells(`error: …"c19"…`, "c19")
}

func TestTheAskerIsToldOfDoubtfulRows(t *testing.T) {
	t.Parallel()
	e := open(t)
	const totals = "item,n\nTotal,9\nsecret,4\nb,5\n"
	newFolder(t, e, "path = '*'", files{"a.csv": totals, "b.csv": totals}).
		tells("in table t, a row that looks like a total is read as data; its owner can remove it, or set footer = 0 if it is data", "n")
	newFolder(t, e, "path = '*'", files{"a.jsonl": "{\"k\":1}\n{\"k\":"}).tells("in table t, a last row is left out…")
	newFolder(t, e, "path = '*'", files{"a.csv": "k\n1\n", "a.csv.gz": gzipped("k\n1\n")}).tells("…left out as a copy…", "k")

	// That a row is named Total is a fact of the column with the names.
	f := newFolder(t, e, "path = '*'\nlevel = 0\ncolumns.item.level = 2", files{"a.csv": totals})
	f.tells("", "n")
	f.tells("…looks like a total…", "item")
}
