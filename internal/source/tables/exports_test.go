//go:build cgo

package tables

import (
	"archive/tar"
	"os"
	"strings"
	"testing"
)

func TestADateFormatKeepsAllThatItReads(t *testing.T) {
	readAll(t, "a.csv", []saved{
		{"hours of a clock face", "date_format = '%m/%d/%Y %I %p'", "t\n04/05/2026 01 PM\n", "t TIMESTAMP: 2026-04-05 13:00:00"},
		{"hours and minutes", "date_format = '%m/%d/%Y %R'", "t\n04/05/2026 10:30\n", "t TIMESTAMP: 2026-04-05 10:30:00"},
		{"the time", "date_format = '%m/%d/%Y %X'", "t\n04/05/2026 10:30:01\n", "t TIMESTAMP: 2026-04-05 10:30:01"},
		{"as ctime writes it", "date_format = '%c'", "t\nSat Apr 25 10:30:00 2026\n", "t TIMESTAMP: 2026-04-25 10:30:00"},
		{"a weekday is no time", "date_format = '%a %d/%m/%Y'", "t\nSat 25/04/2026\n", "t DATE: 2026-04-25"},
	})
}

func TestTotalsAreNotCountedInSilence(t *testing.T) {
	const (
		head = "item,n\n"
		rows = "a,1\nb,2\nc,6\n"
		read = "item VARCHAR,n BIGINT: a,1|b,2|c,6"
	)
	readAll(t, "a.csv", []saved{
		{"above an average", "", head + rows + "Total,9\nAverage,3\n", read},
		{"of a pivot table", "", head + rows + "Gesamtergebnis,9\n", read},
		{"in Cyrillic", "", head + rows + "ИТОГО:,9\n", read},
		{"with more words", "", head + rows + "Total (EUR),9\n", read + " NOTE a.csv, line 5: …left out as a footer; set footer = 1…"},
		{"with more words, and another figure", "", head + rows + "Total due,11\n", read + "|Total due,11 NOTE a.csv, line 5: …looks like a footer; set footer = 1…"},
		{"labelled beside the figure", "", "a,b,c,n\nx,x,x,1\ny,y,y,2\n,,Total,3\n", "a VARCHAR,b VARCHAR,c VARCHAR,n BIGINT: x,x,x,1|y,y,y,2"},
		{"an average", "", head + rows + "Average,3\n", read + "|Average,3 NOTE a.csv, line 5: …looks like a footer…"},
		{"a margin", "", head + rows + "All,9\n", read + "|All,9 NOTE a.csv, line 5: …looks like a footer…"},
		{"a sum beside an average", "", "k,n,p\na,1,2\nb,2,4\n,3,3\n", "k VARCHAR,n BIGINT,p BIGINT: a,1,2|b,2,4|NULL,3,3 NOTE a.csv, line 4: …looks like a footer…"},
		{"at the top", "", head + "Total,9\n" + rows, "item VARCHAR,n BIGINT: Total,9|a,1|b,2|c,6 NOTE a.csv, line 2: …looks like a total…"},
		{"subtotals", "footer = 1", head + rows + "North Total,9\nd,1\nSouth Total,1\nGrand Total,10\n", read + "|North Total,9|d,1|South Total,1 NOTE a.csv, line 5: …looks like a total…"},
		{"said to be data", "footer = 0", head + rows + "Total,9\nd,1\n", read + "|Total,9|d,1"},
		{"a name with the word in it", "", head + rows + "Total Wine,5\nd,1\n", read + "|Total Wine,5|d,1"},
		{"statistics as data", "", "stat,n\nmin,1\nmean,2\nmax,4\n", "stat VARCHAR,n BIGINT: min,1|mean,2|max,4"},
	})
}

func TestRowsAreNotTakenForTitlesOrNames(t *testing.T) {
	const remarks = "name,city,\nAl,Oslo,\nBo,Rome,\n\nCy,Bern,moved\nDi,Bonn,\n"
	readAll(t, "a.csv", []saved{
		{"a remark with no name", "", remarks, "unavailable: …set skip: a.csv, line 1…set skip = 0, or skip = 4"},
		{"the same, by the setting", "skip = 0", remarks, "name VARCHAR,city VARCHAR,column2 VARCHAR: Al,Oslo,NULL|Bo,Rome,NULL|Cy,Bern,moved|Di,Bonn,NULL"},
		{"a remark on a word among numbers", "", "name,n,\nAl,1,\nBo,unknown,ask\nCy,3,\nDi,4,\n", "unavailable: …set skip: a.csv, line 1…set skip = 0, or skip = 2"},
		{"a remark among numbers", "", "name,n,\nAl,1,\nBo,2,ask\nCy,3,\n", "name VARCHAR,n BIGINT,column2 VARCHAR: Al,1,NULL|Bo,2,ask|Cy,3,NULL"},
		{"details above three columns", "", "Made by,Al,\nname,city,n\nBo,Rome,1\nCy,Bern,2\n", "name VARCHAR,city VARCHAR,n BIGINT: Bo,Rome,1|Cy,Bern,2"},
		{"no header, and no first value", "", "hall,NA\nattic,2.5\ncellar,3.5\n", "unavailable: …set header: a.csv, line 1…"},
		{"a column called NA", "", "game,NA,EU\na,1,2\nb,3,4\n", "game VARCHAR,NA BIGINT,EU BIGINT: a,1,2|b,3,4"},
		{"more details than rows", "", "Konto:;DE1;\nVon:;April;\nBis:;Mai;\n\nTag;Text;Betrag;\n25.04.2026;Miete;-12,50;\n", "unavailable: …a.csv, line 5…set skip = 4 if it is the header…"},
		{"group names above two columns", "", "Details,Values\nward,cost\nnorth,40\nsouth,2\n", "unavailable: …set units or skip: a.csv, line 2…skip = 1…"},
		{"a quoted header again, with its mark", "", "\"k\",\"v\"\na,x\n\ufeff\"k\",\"v\"\nb,y\n", "k VARCHAR,v VARCHAR: a,x|b,y"},
		{"the header again in other letters", "", "Name,City\na,x\nname, city\nb,y\n", "Name VARCHAR,City VARCHAR: a,x|b,y"},
		{"JSON by another name", "", cleanJSON, "unavailable: one of its files is JSON: a.csv, line 1…ends in .jsonl…"},
	})
}

func TestWhatLoggersAndBanksWrite(t *testing.T) {
	readAll(t, "a.csv", []saved{
		{"zeros from a power cut", "", "room,t\nhall,1\n\x00\x00\x00\x00hall,2\n\x00\x00\nhall,3\n", "room VARCHAR,t BIGINT: hall,1|hall,2|hall,3"},
		{"UTF-16 appended to UTF-8", "", "k,v\r\na,x\r\n" + encoded(unmarked, "b,y\r\nc,z\r\n"), "unavailable: …a.csv, line 4…"},
		{"xz", "", "\xfd7zXZ\x00\x00\x04", "unavailable: one of its files is packed with xz: a.csv: unpack it…"},
		{"wide digits", "", "k,n\na,４０\nb,２\n", `k VARCHAR,n VARCHAR: a,４０|b,２ NOTE a.csv, line 2: "４０" makes column "n" text…`},
		{"a fixed width with a sign", "", "k,t\n1,+021.5\n2,-003.5\n", "k BIGINT,t DOUBLE: 1,21.5|2,-3.5"},
		{"debts in brackets", "", "k,n\na,(12.50)\nb,(3.00)\nc,5.00\n", `k VARCHAR,n VARCHAR: a,(12.50)|b,(3.00)|c,5.00 NOTE a.csv, line 2: "(12.50)" makes column "n" text; save it with plain numbers…`},
		{"a sign at the end", "", "k;n\na;12,50-\nb;3,00-\n", `k VARCHAR,n VARCHAR: a,12,50-|b,3,00- NOTE a.csv, line 2: "12,50-" makes column "n" text…`},
		{"the accounting format", "", "k,n\na,$1.50\nb,$-\nc,$(3.00)\n", `k VARCHAR,n VARCHAR: a,$1.50|b,$-|c,$(3.00) NOTE a.csv, line 2: "$1.50" makes column "n" text…`},
		{"lakhs", "", "k;n\na;1,23,456.50\n", `k VARCHAR,n VARCHAR: a,1,23,456.50 NOTE a.csv, line 2: "1,23,456.50" makes column "n" text…`},
	})
}

func TestAPathWithNoFilesSaysWhy(t *testing.T) {
	t.Parallel()
	e := open(t)
	for path, want := range map[string]string{
		"data":       "…data is a folder; add a pattern…",
		"data/A.CSV": "…nothing is at …data/A.CSV; check its spelling and letter case",
		"data/b.csv": "…data/b.csv is empty…",
	} {
		t.Run(path, func(t *testing.T) {
			newFolder(t, e, "path = '"+path+"'", files{"data/a.csv": "k\n1\n", "data/b.csv": ""}).is("unavailable: no file with data" + want)
		})
	}
}

func TestLookalikesAreNotMisreadInSilence(t *testing.T) {
	const doses = "sample,0.5,1.0\na,1.2,3.4\nb,5.6,7.8\n"
	readAll(t, "a.csv", []saved{
		{"IDs with an E", "", "id\n7\n12E3\n4E12\n", `id VARCHAR: 7|12E3|4E12 NOTE a.csv, line 3: "12E3" may be an ID…set columns."id".type…`},
		{"said to be IDs", "columns.id.type = 'VARCHAR'", "id\n12E3\n", "id VARCHAR: 12E3"},
		{"said to be numbers", "columns.n.type = 'DOUBLE'", "n\n7\n12E3\n", "n DOUBLE: 7.0|12000.0"},
		{"exponents", "", "a,b,c\n12E3,1e3,1E+3\n0.5,2,2\n", "a DOUBLE,b DOUBLE,c DOUBLE: 12000.0,1000.0,1000.0|0.5,2.0,2.0"},
		{"doses for names", "", doses, "column0 VARCHAR,…: sample,0.5,1.0|… NOTE a.csv, line 1: …set header…"},
		{"said to be names", "header = true", doses, "sample VARCHAR,0.5 DOUBLE,1.0 DOUBLE: a,1.2,3.4|b,5.6,7.8"},
		{"readings with no header", "", "hall,2.5,1.5\nattic,1.5,3.5\n", "column0 VARCHAR,…: hall,2.5,1.5|attic,1.5,3.5"},
		{"decimal commas", "", "1,5\n2,05\n", `column0 BIGINT,… NOTE a.csv, line 2: "2,05" is read as two columns; set decimal…`},
		{"said to be decimal commas", "decimal = ','", "1,5\n2,05\n3\n", "column0 DOUBLE: 1.5|2.05|3.0"},
		{"pairs of integers", "", "1,5\n2,25\n", "column0 BIGINT,column1 BIGINT: 1,5|2,25"},
	})
}

func TestAZoneIsNotDroppedInSilence(t *testing.T) {
	const declared, named = "columns.t.type = 'TIMESTAMP'", "date_format = '%d/%m/%Y %R %Z'"
	readAll(t, "a.csv", []saved{
		{"an offset", declared, "t\n2026-04-25T10:30:00+02:00\n", `t TIMESTAMP: 2026-04-25 10:30:00 NOTE a.csv, line 2: …an offset…"TIMESTAMPTZ"…`},
		{"no offset to lose", declared, "t\n2026-04-25T10:30:00Z\n", "t TIMESTAMP: 2026-04-25 10:30:00"},
		{"an offset that is kept", "columns.t.type = 'TIMESTAMPTZ'", "t\n2026-04-25T10:30:00+02:00\n", "t TIMESTAMP WITH TIME ZONE: 2026-04-25 08:30:00+00"},
		{"names with one meaning", named, "t\n25/04/2026 10:30 UTC\n25/04/2026 10:30 GMT+2\n", "t TIMESTAMP WITH TIME ZONE: 2026-04-25 10:30:00+00|2026-04-25 08:30:00+00"},
		{"a name with several", named, "t\n25/04/2026 10:30 CST\n", "t TIMESTAMP: 2026-04-25 10:30:00 NOTE a.csv, line 2: …names a zone…date_format…"},
	})
}

func TestFoldersOfOldAndNewFiles(t *testing.T) {
	t.Parallel()
	e := open(t)
	var archive strings.Builder
	w := tar.NewWriter(&archive)
	must(t, w.WriteHeader(&tar.Header{Name: "a.csv"}))
	must(t, w.Close())
	packed := gzipped("k\n1\n")
	const once = "k BIGINT: 1|2 NOTE a.csv.gz is left out as a copy of a.csv; …path…"
	for _, tc := range []struct {
		name, settings string
		files          files
		want           string
	}{
		{"a packed twin", "", files{"a.csv": "k\n1\n", "a.csv.gz": packed, "b.csv.gz": gzipped("k\n2\n")}, once},
		{"half a twin", "", files{"a.csv": "k\n1\n2\n", "a.csv.gz": packed[:12]}, once},
		{"two encodings", "encoding = 'windows-1252'", files{"a.csv": "k\nZo\xeb\n", "b.csv": "k\nAl\nZoë\n", "c.csv": "k\nBo\n"},
			`k VARCHAR: Zoë|Al|ZoÃ«|Bo NOTE b.csv, line 3: it looks like UTF-8, which encoding = "windows-1252" garbles; …with no encoding`},
		{"tar", "", files{"a.tar.gz": gzipped(archive.String())}, "unavailable: one of its files is a tar archive: a.tar.gz: unpack it…"},
	} {
		t.Run(tc.name, func(t *testing.T) { newFolder(t, e, "path = '*'\n"+tc.settings, tc.files).is(tc.want) })
	}
	f := newFolder(t, e, "path = '*'", files{"a.csv": "k\n1\n", "a.csv.gz": packed})
	f.is("k BIGINT: 1 NOTE …")
	must(t, os.Remove(f.path("a.csv")))
	f.is("k BIGINT: 1")
}
