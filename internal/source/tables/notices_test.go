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

func TestAColumnThatSomeFilesLackIsToldToItsReaders(t *testing.T) {
	t.Parallel()
	e := open(t)
	for _, tc := range []struct {
		ending, settings string
		// write makes a file with the columns plot and another, and with one row or none.
		write func(f *folder, name, column string, rows int)
	}{
		{".csv", "", func(f *folder, name, column string, rows int) {
			f.write(name, "plot,"+column+"\n"+strings.Repeat("A,10\n", rows))
		}},
		{".parquet", "", func(f *folder, name, column string, rows int) {
			f.parquet(name, fmt.Sprintf("SELECT 'A' AS plot, 10::BIGINT AS %s LIMIT %d", column, rows))
		}},
		{".db", "table = 't'\n", func(f *folder, name, column string, rows int) {
			f.database(name, fmt.Sprintf("CREATE TABLE t(plot, %s); INSERT INTO t SELECT 'A', 10 LIMIT %d;", column, rows))
		}},
	} {
		t.Run(tc.ending, func(t *testing.T) {
			settings := "path = '*'\n" + tc.settings
			f := newFolder(t, e, settings, nil)
			tc.write(f, "1"+tc.ending, "kg", 1)
			tc.write(f, "2"+tc.ending, "kgs", 0)
			f.tells("", "kg")

			tc.write(f, "3"+tc.ending, "kgs", 1)
			tc.write(f, "4"+tc.ending, "KGS", 1)
			f.tells(`in table t, column "kg" is missing from some files, so it is NULL in their rows; `+
				`its owner can give it one name in every file, or set columns."kg".type to accept that`, "plot", "KG")
			f.tells("", "plot")

			must(t, f.configure(settings+"columns.kgs.type = 'BIGINT'"))
			f.tells("", "kgs")
			f.is("…: A,10,NULL|A,NULL,10|A,NULL,10 NOTE 3" + tc.ending + ` has no column "kg"…`)
			if notes := f.e.Problems(); len(notes) != 1 {
				t.Errorf("the owner is told %q", notes)
			}
		})
	}
	newFolder(t, e, "path = '*'", files{"a.jsonl": `{"k":1}`, "b.jsonl": `{"v":2}`}).tells("", "k", "v")
	newFolder(t, e, "path = '*'", files{"a.csv": "k,v,\na,1,\n", "b.csv": "k,v\nb,2\n"}).is("k VARCHAR,v BIGINT: a,1|b,2")
}

func TestACopyOfAFileCountsWithAWarning(t *testing.T) {
	t.Parallel()
	e := open(t)
	const feb, told = "k,n\na,1\n", "in table t, a file looks like a copy of another, and the rows of both count; its owner can remove the copy…"
	f := newFolder(t, e, "path = '*'", files{"feb.csv": feb, "feb - Copy.csv": feb, "feb (1).csv": feb})
	f.tells(told)
	f.is("k VARCHAR,n BIGINT: a,1|a,1|a,1 NOTE feb (1).csv looks like a copy of feb.csv… NOTE feb - Copy.csv looks like a copy of feb.csv…")
	newFolder(t, e, "path = '**'", files{"feb.jsonl": `{"n":1}`, "old/feb.jsonl": `{"n":1}`}).tells(told, "n")
	newFolder(t, e, "path = '*'", files{"feb.csv.gz": gzipped(feb), "Copy of feb.csv.gz": gzipped(feb)}).tells(told, "n")

	for _, content := range []files{
		{"feb.csv": feb, "mar.csv": feb},
		{"feb.csv": feb, "feb (1).csv": "k,n\na,2\n"},
		{"jan.csv": feb, "feb.csv": "k,n\n", "feb (1).csv": "k,n\n"},
	} {
		newFolder(t, e, "path = '*'", content).tells("", "n")
	}

	// That two files are the same is a fact of every column.
	f = newFolder(t, e, "path = '*'\nlevel = 0\ncolumns.k.level = 2", files{"feb.csv": feb, "feb (1).csv": feb})
	f.tells("", "n")
	f.tells(told, "k")
}

func TestTheRemedyForASubtotalKeepsTheFooterOut(t *testing.T) {
	t.Parallel()
	e := open(t)
	const rows = "item,n\na,4\nb,5\nSubtotal,9\nc,1\n"
	for settings, footer := range map[string]string{"footer = 2": "Subtotal,1\nTotal,10\n", "": "Printed by the till today\n"} {
		f := newFolder(t, e, "path = '*'\n"+settings, files{"a.csv": rows + footer})
		f.tells("…a row that looks like a total is read as data; its owner can remove it, or have queries leave it out with WHERE", "n")
		f.is("…|c,1 NOTE …a.csv, line 4: …leave them out with WHERE")
	}
}
