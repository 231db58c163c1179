//go:build cgo

package tables

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/edged/edged/internal/dev/testenv"
)

const (
	cleanRows = "1,Zoë,2026-04-25,2026-04-25 13:05:00,1234.5,true\n2,Al,2026-05-03,2026-05-03 08:30:00,0.25,false\n3,,2026-12-01,2026-12-01 00:59:00,-20.75,true\n"
	cleanHead = "id,name,day,seen,cost,paid\n"
	clean     = cleanHead + cleanRows
	cleanJSON = `{"id":1,"name":"Zoë","day":"2026-04-25","seen":"2026-04-25 13:05:00","cost":1234.5,"paid":true}
{"id":2,"name":"Al","day":"2026-05-03","seen":"2026-05-03 08:30:00","cost":0.25,"paid":false}
{"id":3,"name":null,"day":"2026-12-01","seen":"2026-12-01 00:59:00","cost":-20.75,"paid":true}
`
	cleanTable = "id BIGINT,name VARCHAR,day DATE,seen TIMESTAMP,cost DOUBLE,paid BOOLEAN: " +
		"1,Zoë,2026-04-25,2026-04-25 13:05:00,1234.5,true|2,Al,2026-05-03,2026-05-03 08:30:00,0.25,false|3,NULL,2026-12-01,2026-12-01 00:59:00,-20.75,true"
)

var (
	utf16LE  = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	utf16BE  = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
)

func swapped(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func encoded(e encoding.Encoding, text string) string {
	text, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return text
}

func dated(text, first, second, third string) string {
	return swapped(text, "2026-04-25", first, "2026-05-03", second, "2026-12-01", third)
}

// saved is one way of saving a table, the settings that it needs, and what it reads as.
type saved struct{ name, settings, text, want string }

func readAll(t *testing.T, file string, cases []saved) {
	t.Parallel()
	e := open(t)
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			if tc.want == "" {
				tc.want = cleanTable
			}
			newFolder(t, e, fmt.Sprintf("path = %q\n%s", file, tc.settings), files{file: tc.text}).is(tc.want)
		})
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	testenv.Long(t)
	semicolons := swapped(clean, ",", ";")
	german := dated(swapped(semicolons, "1234.5", "1.234,5", ".", ",", "true", "TRUE"), "25.04.2026", "03.05.2026", "01.12.2026")
	readAll(t, "a.csv", []saved{
		{name: "clean", text: clean},
		{name: "byte-order mark", text: "\ufeff" + clean},
		{name: "CRLF", text: swapped(clean, "\n", "\r\n")},
		{name: "CR", text: swapped(clean, "\n", "\r")},
		{name: "mixed line ends", text: swapped(clean, "false\n", "false\r\n")},
		{name: "no final newline", text: strings.TrimSpace(clean)},
		{name: "UTF-16 with tabs", text: encoded(utf16LE, swapped(clean, ",", "\t", "\n", "\r\n"))},
		{name: "UTF-16 big-endian", text: encoded(utf16BE, clean)},
		{name: "UTF-16 with no mark", settings: "encoding = 'utf-16'", text: encoded(unmarked, clean)},
		{name: "Latin-1", settings: "encoding = 'Latin-1'", text: encoded(charmap.ISO8859_1, clean)},
		{name: "a mark outranks the setting", settings: "encoding = 'latin-1'", text: "\ufeff" + clean},
		{"Windows-1252", "encoding = 'windows-1252'", "pr\xe9is\n\x80 \x93a\x94\n", "préis VARCHAR: € “a”"},
		{"GBK", "encoding = 'gbk'", encoded(simplifiedchinese.GBK, "站,值\n东四,1\n"), "站 VARCHAR,值 BIGINT: 东四,1"},
		{name: "semicolons", text: semicolons},
		{name: "bars", text: swapped(clean, ",", "|")},
		{name: "a delimiter of two bytes", settings: "delimiter = '§'", text: swapped(clean, ",", "§")},
		{name: "decimal commas", text: swapped(semicolons, ".", ",")},
		{name: "decimal commas in quotes", text: swapped(clean, "1234.5", `"1234,5"`, "0.25", `"0,25"`, "-20.75", `"-20,75"`)},
		{name: "thousands points", text: german},
		{name: "thousands commas", text: swapped(clean, "1234.5", `"1,234.5"`)},
		{name: "thousands spaces", text: swapped(german, "1.234", "1\u00a0234")},
		{name: "thousands apostrophes", text: swapped(semicolons, "1234", "1'234")},
		{name: "exponents and a minus sign", text: swapped(clean, "1234.5", "1.2345E+03", "-20", "−20", "0.25", "+.25")},
		{name: "all in quotes", text: strings.TrimSuffix(`"`+swapped(clean, ",", `","`, "\n", "\"\n\""), `"`)},
		{name: "a space after each delimiter", text: swapped(clean, ",Al", `, "Al"`, ",", ", ")},
		{name: "spaces around numbers", text: swapped(clean, "0.25", " 0.25 ", "2026-12-01,", "2026-12-01 ,")},
		{name: "spaces in the header", text: " id ,name ,day\u00a0,seen ,cost ,paid \n" + cleanRows},
		{name: "a delimiter ends each line", text: swapped(clean, "\n", ",\n")},
		{name: "a delimiter ends each row", text: cleanHead + swapped(cleanRows, "\n", ",\n")},
		{name: "a delimiter ends the header", text: swapped(cleanHead, "\n", ",\n") + cleanRows},
		{name: "empty rows", text: "\n" + swapped(clean, "false\n", "false\n\n  \n") + "\n\n"},
		{name: "bare separators", text: swapped(clean, "false\n", "false\n,,,,,\n") + ",,,,,\n\"\",\"\"\n"},
		{name: "a title", text: "Secret visits\n" + clean},
		{name: "a title with a comma", text: "Secret visits, April\n" + semicolons},
		{name: "a padded title", text: "Secret visits,,,,,\n,,,,,\n" + clean},
		{name: "a title above decimal commas", text: "Secret\n" + german},
		{name: "details above", text: "Exported,2026-12-02,,,,\nBy,secret,,,,\n" + clean},
		{name: "comments above", text: "# secret\n# more, and more\n" + clean},
		{name: "group names above", text: "Who,,When,,Money,\n" + clean},
		{name: "a sep line", text: "sep=;\n" + semicolons},
		{name: "skip", settings: "skip = 2", text: "a \"secret,b,c,d,e,f\n\"\n" + clean},
		{name: "units", settings: "units = 1", text: cleanHead + "no,,date,time,EUR,\n" + cleanRows},
		{name: "the header again", text: swapped(clean, "false\n", "false\n\ufeff"+cleanHead)},
		{name: "a footer", text: clean + "\nExported by secret\n(3 rows)\n"},
		{name: "a padded footer", text: clean + "Exported by secret,,,,,\n"},
		{name: "a footer with no newline", text: clean + "End of report"},
		{name: "totals", text: clean + "Total,,,,1214,\n"},
		{name: "footer", settings: "footer = 2", text: clean + "9,,,,9,\nwhatever, else\n"},
		{name: "a code fence", text: "```csv\n" + clean + "```\n"},
		{name: "day first", text: dated(clean, "25/04/2026", "03/05/2026", "01/12/2026")},
		{name: "month first", text: swapped(dated(clean, "4/25/2026", "5/3/2026", "12/1/2026"), "13:05:00", "1:05 PM", "08:30:00", "8:30 AM", "00:59:00", "12:59 AM")},
		{name: "minutes only", text: swapped(dated(clean, "25-04-2026", "03-05-2026", "01-12-2026"), ":00,", ",")},
		{name: "year first", text: dated(clean, "2026/04/25", "2026/5/3", "2026.12.01")},
		{name: "names of months", text: dated(clean, "25 Apr 2026", "3-MAY-26", "1 December 2026")},
		{name: "short years, month first", text: dated(clean, "04/25/26", "05/03/26", "12/01/26")},
		{name: "short years, day first", settings: "date_format = '%d/%m/%y'", text: dated(clean, "25/04/26", "03/05/26", "01/12/26")},
		{name: "a comma before the time", text: swapped(semicolons, " ", ", ")},
		{name: "a T before the time", text: swapped(clean, " ", "T")},
		{"other letter case", "", strings.ToUpper(cleanHead) + cleanRows, "ID BIGINT,NAME VARCHAR,…true"},
		{"one column settles another's dates", "", "a,b\n01/02/2026,25/02/2026\n", "a DATE,b DATE: 2026-02-01,2026-02-25"},
		{"dots put the day first", "", "a\n01.02.2026\n", "a DATE: 2026-02-01"},
		{"a format of digits", "date_format = '%Y%m%d'", "a,b\n20260425,7\n", "a DATE,b BIGINT: 2026-04-25,7"},
		{"a format with a time", "date_format = '%d/%m/%Y %H:%M'", "a,b\n01/02/2026 10:30,03/02/2026\n", "a TIMESTAMP,b DATE: 2026-02-01 10:30:00,2026-02-03"},
		{"one column settles another's thousands", "", "a;b\n1.234;0,5\n7;1\n", "a BIGINT,b DOUBLE: 1234,0.5|7,1.0"},
		{"thousands by the setting", "decimal = ','", "a;b\n1.234;x\n", "a BIGINT,b VARCHAR: 1234,x"},
		{"fractions by the setting", "decimal = '.'", "a;b\n1.234;x\n", "a DOUBLE,b VARCHAR: 1.234,x"},
		{"three places between commas", "", "a,b\n1.234,x\n", "a DOUBLE,b VARCHAR: 1.234,x"},
		{"a late fraction", "", "k\n" + strings.Repeat("1\n", 60_000) + "1.6\n", "k DOUBLE: 1.0|…|1.0|1.6"},
		{"a late day", "", "d\n" + strings.Repeat("01/02/2026\n", 30_000) + "01/13/2026\n", "d DATE: 2026-01-02|…|2026-01-13"},
		{"a large file", "", "k\n" + strings.Repeat("123456\n", 200_000) + "7\n", "k BIGINT: …|123456|7"},
		{"a long field", "", "k,v\n1,\"" + strings.Repeat("a\"\"\n", 200_000) + "z\"\n", "k BIGINT,v VARCHAR: 1,a\"\n…z"},
	})
}

func TestCSVValuesStayAsTheyAre(t *testing.T) {
	readAll(t, "a.csv", []saved{
		{"codes", "", "zip,tel,ip,v\n01067,+4930123456,192.168.100.200,1.2.10\n10115,+4930123457,10.100.100.101,1.12.30\n",
			"zip VARCHAR,tel VARCHAR,ip VARCHAR,v VARCHAR: 01067,+4930123456,192.168.100.200,1.2.10|10115,+4930123457,10.100.100.101,1.12.30"},
		{"letters that could be booleans", "", "sex,name,id\nF,Nan,123 456\nF,Inf,124 456\n", "sex VARCHAR,name VARCHAR,id VARCHAR: F,Nan,123 456|F,Inf,124 456"},
		{"long integers", "", "a,b\n9223372036854775807,9223372036854775808\n1,2\n", "a BIGINT,b HUGEINT: 9223372036854775807,9223372036854775808|1,2"},
		{"a long integer beside a fraction", "", "a\n9007199254740993\n0.5\n", `a VARCHAR: 9007199254740993|0.5 NOTE a.csv, line 3: "0.5" makes column "a" text…`},
		{"not a number", "", "a\n1\nNaN\n-inf\n+Inf\n", "a DOUBLE: 1.0|nan|-inf|inf"},
		{"text", "", "a,b\n\" x \",5\" pipe\n\"l1\r\nl2, \"\"q\"\"\", y\x00\n#z,C:\\\n", "a VARCHAR,b VARCHAR:  x ,5\" pipe|l1\r\nl2, \"q\", y\x00|#z,C:\\"},
		{"escapes", "", "a,b\n\"x \\\"y\\\" z\",1\n", `a VARCHAR,b BIGINT: x "y" z,1`},
		{"a backslash before a closing quote", "", "a,b\n\"C:\\\",1\n\"D:\\\",2\n", `a VARCHAR,b BIGINT: C:\,1|D:\,2`},
		{"single quotes", "", "a,b\n'x',1\n'y, z',2\n'w',3\n", "a VARCHAR,b BIGINT: x,1|y, z,2|w,3"},
		{"no quotes", "quote = ''", "a\tb\n\"Big\" Al\t1\n", `a VARCHAR,b BIGINT: "Big" Al,1`},
		{"times", "", "a,b\n8:30,2026-01-01T10:00:00+02:00\n13:05:01.5,2026-01-01 10:00 +0100\n", "a TIME,b TIMESTAMP WITH TIME ZONE: 08:30:00,…|13:05:01.5,…"},
		{"nulls", "nulls = ['NA']", "k,v\nNA,x\n2,\nNA,NA\n", "k BIGINT,v VARCHAR: NULL,x|2,NULL|NULL,NULL"},
		{"both decimal marks", "", "k;v\n1;1,5\n2;2.5\n", `k BIGINT,v VARCHAR: 1,1,5|2,2.5 NOTE a.csv, line 3: "2.5" makes column "v" text…`},
		{"a list beside decimal points", "", "ids,v\n\"1,2\",0.5\n", "ids VARCHAR,v DOUBLE: 1,2,0.5 NOTE …"},
		{"a column of nothing", "", "k,none\n1,\n", `k BIGINT,none "NULL": 1,NULL`},
		{"only a header", "", "k,v\n", `k "NULL",v "NULL": `},
		{"one column", "", "note\nfine\n\"late, sorry\"\n\"\"\na|b\nok\n", "note VARCHAR: fine|late, sorry|NULL|a|b|ok"},
		{"no header", "", "2026-01-01 10:00:00,hall,1\n2026-01-01 10:01:00,attic,2\n", "column0 TIMESTAMP,column1 VARCHAR,column2 BIGINT: 2026-01-01 10:00:00,hall,1|…"},
		{"no header, and decimal commas", "", "1,5;2,5\n3,5;4,5\n", "column0 DOUBLE,column1 DOUBLE: 1.5,2.5|3.5,4.5"},
		{"no header, by the setting", "header = false", "a,b\n", "column0 VARCHAR,column1 VARCHAR: a,b"},
		{"years for names", "", "land,2025,2026\nde,1,2\nfr,3,4\n", "land VARCHAR,2025 BIGINT,2026 BIGINT: de,1,2|fr,3,4"},
		{"an index with no name", "", ",a\n0,x\n1,y\n", "column0 BIGINT,a VARCHAR: 0,x|1,y"},
		{"a column with no name", "", "a,,c\n1,x,2\n3,y,4\n", "a BIGINT,column1 VARCHAR,c BIGINT: 1,x,2|3,y,4"},
		{"a name twice", "", "a,A\n1,2\n", "a BIGINT,A_1 BIGINT: 1,2"},
		{"details above two columns", "", "Exported,2026-01-01\n\nname,cost\nAl,1\nBo,2\n", "name VARCHAR,cost BIGINT: Al,1|Bo,2"},
		{"a title above one column", "", "Secret\n\ncost\n1\n2\n", "cost BIGINT: 1|2"},
		{"a title above text", "", "Secret,\nname,city\nAl,Oslo\n", `name VARCHAR,city VARCHAR: Al,Oslo NOTE a.csv, line 1: "Secret" is passed over as a title…`},
		{"a footer below text", "", "name,n\nAl,1\nMade by hand\n", `name VARCHAR,n BIGINT: Al,1 NOTE a.csv, line 3: "Made by hand" is left out as a footer…`},
		{"commas in the title and the footer", "", "Secret, April\nk;v\n1;1,5\n2;2,5\nMade by A, B\n", "k BIGINT,v DOUBLE: 1,1.5|2,2.5"},
		{"a blank line after each row", "", "k,v\r\r\n1,2\r\r\n3,4\r\r\n", "k BIGINT,v BIGINT: 1,2|3,4"},
		{"amounts", "", "a,b\n$5.50,12 Main St\n$7,3 Elm St\n", `a VARCHAR,b VARCHAR: $5.50,12 Main St|$7,3 Elm St NOTE a.csv, line 2: "$5.50" makes column "a" text; save it with plain numbers, or set columns."a".type = "VARCHAR" and convert it in the query`},
		{"a last row of NULLs", "", "name,a,b\nAl,1,2\nMary Ann,,\n", "name VARCHAR,a BIGINT,b BIGINT: Al,1,2|Mary Ann,NULL,NULL"},
		{"a firm called Total", "footer = 0", "firm,n\nShell,1\nEni,2\nTotal,3\n", "firm VARCHAR,n BIGINT: Shell,1|Eni,2|Total,3"},
		{"totals by another name", "", "k,n\n1,1\n2,2\nYhteensä,3\n", "k BIGINT,n BIGINT: 1,1|2,2 NOTE a.csv, line 4: …left out as a footer…"},
		{"totals with no label", "", "k,n\na,1\nb,2\nc,4\n,7\n", `k VARCHAR,n BIGINT: a,1|b,2|c,4|NULL,7 NOTE a.csv, line 5: …set footer = 1…`},
		{"declared types", "columns = {zip.type = 'text', n.type = 'DECIMAL(8,2)', k.type = 'INTEGER', d.type = 'TIMESTAMP', a.type = 'text'}", "zip;n;K;d;a\n1.50;1.234,5;007;25/04/2026;01/02/03\n",
			"zip VARCHAR,n DECIMAL(8,2),K INTEGER,d TIMESTAMP,a VARCHAR: 1.50,1234.50,7,2026-04-25 00:00:00,01/02/03"},
	})
}

func TestAnAmbiguousCSVNamesTheLineAndTheKey(t *testing.T) {
	testenv.Long(t)
	readAll(t, "a.csv", []saved{
		{"day or month", "", "k,d\n1,01/01/2026\n2,03/04/2026\n", `unavailable: …set date_format: a.csv, line 3: "03/04/2026"…"%d/%m/%Y" or "%m/%d/%Y"…`},
		{"day or year", "", "k,d\n\n1,25/04/26\n", `unavailable: …set date_format: a.csv, line 3: "25/04/26"…"%d/%m/%y" or "%y/%m/%d"…`},
		{"either century", "", "born\n04/25/55\n", "unavailable: the century…a.csv, line 2…date_format…"},
		{"both orders", "", "d\n25/04/2026\n04/25/2026\n", "unavailable: …date_format: a.csv, line 3…"},
		{"against the format", "date_format = '%m/%d/%Y'", "d\n01/02/2026\n25/04/2026\n", "unavailable: …date_format: a.csv, line 3…"},
		{"a declared date", "columns.d.type = 'DATE'", "d\n03/04/26\n", "unavailable: …date_format: a.csv, line 2…"},
		{"no date at all", "columns.d.type = 'DATE'", "d\n2026-01-01\n31/31/26\n", "unavailable: …declared type: a.csv, line 3…"},
		{"thousands or a fraction", "", "k;n\n\"a\nb\";7\nc;1.234\n", `unavailable: …set decimal: a.csv, line 4: "1.234"…`},
		{"the same with a comma", "", "k,n\na,\"1,234\"\n", `unavailable: …set decimal: a.csv, line 2: "1,234"…`},
		{"Latin-1", "", "k,name\n1,a\n2,secr\xe9t\n", "unavailable: …set encoding: a.csv, line 3…windows-1252…"},
		{"Latin-1 in the header", "", "k,secr\xe9t\n1,a\n", "unavailable: …set encoding: a.csv, line 1…"},
		{"UTF-16 with no mark", "", encoded(unmarked, clean), "unavailable: …set encoding: a.csv, line 1…utf-16le…"},
		{"two delimiters", "", "name, first;n\nSecret, Al;1\n", "unavailable: …set delimiter: a.csv, line 1…"},
		{"one column of decimal commas", "", "cost\n1,5\n2,5\n", "unavailable: …delimiter: a.csv, line 2…"},
		{"one column of names", "", "name\nSecret, Al\nJones, Bo\n", "unavailable: …set skip: a.csv, line 1…"},
		{"names or data", "", "secret,5\nother,6\n", "unavailable: …set header: a.csv, line 1…"},
		{"years that may be data", "", "secret,1990,2001\nother,1985,2002\n", "unavailable: …set header: a.csv, line 1…"},
		{"a header that is too short", "", "a,b\nsecret,y,z\nu,v,w\n", "unavailable: …set skip: a.csv, line 1…"},
		{"units", "", cleanHead + "no,,date,time,EUR,\n" + cleanRows, "unavailable: …set units or skip: a.csv, line 2…"},
		{"one unit", "", "k,v,w\n,kg,\n1,2,3\n4,5,6\n", "unavailable: …set units or skip: a.csv, line 2…"},
		{"a title as wide as the table", "", "Secret, April\nname,n\nAl,1\nBo,2\n", "unavailable: …set units or skip: a.csv, line 2…skip = 1…"},
		{"two tables", "", "k,v\n1,2\n\na,b\n3,4\n5,6\n", "unavailable: …set skip: a.csv, line 4…"},
		{"a long blank start", "", strings.Repeat("\n", 200_000) + clean, "unavailable: …set skip: a.csv, line 1…"},
		{"totals that do not add up", "", "firm,n\nShell,1\nEni,2\nTotal,9\n", "unavailable: …set footer: a.csv, line 4…footer = 1…"},
		{"a long row", "", "name,cost\nAl,10\nBo,20\nSecret, Cy,30\n", "unavailable: …same number of fields: a.csv, line 4…"},
		{"a long row that ends empty", "", "name,cost,note\nAl,10,\nSecret, Cy,30,\nBo,20,\n", "unavailable: …same number of fields: a.csv, line 3…"},
		{"a short row", "", "a,b,c\n1,2,3\n4,5\n6,7,8\n", "unavailable: …same number of fields: a.csv, line 3…"},
		{"a short last row", "", "a,b\nx,2\ny\n", "unavailable: …same number of fields: a.csv, line 3…footer…"},
		{"a stray quote", "", "a,b\n1,\"secret\" x\n2,y\n", "unavailable: …set quote or escape: a.csv, line 2…"},
		{"an open quote", "", "a,b\n1,\"secret\n2,y\n", "unavailable: …never closed…a.csv, line 2…"},
		{"an open quote in a large file", "", "a,b\n1,\"secret\n" + strings.Repeat("2,y\n", 5<<20), "unavailable: …larger than 16 MiB: a.csv, line 2…"},
		{"a fraction in an integer", "columns.k.type = 'INTEGER'", "k\n1.0\n1.6\n", `unavailable: …a.csv, line 3: "1.6" would be rounded…`},
		{"a word in an integer", "columns.k.type = 'INTEGER'", "v,k\n\"a\nb\",1\nc,secret\n", `unavailable: …a.csv, line 4: "secret" is no INTEGER…`},
		{"a type for no column", "columns.gone.type = 'DATE'", "k\n1\n", `unavailable: its files have no column "gone"…`},
		{"the column _node", "", "_Node\nx\n", "unavailable: …a column _node…"},
		{"too many columns", "", strings.Repeat("a,", 5000) + "\n", "unavailable: it has more than 4096 columns…"},
		{"a workbook", "", "PK\x03\x04secret", "unavailable: …a workbook…save it as CSV…"},
		{"gzip by another name", "", gzipped(clean), "unavailable: …ends in .gz"},
		{"nothing but blank lines", "", "\ufeff\r\n\r\n", "unavailable: no file with data…"},
	})
}

func TestJSONAsProgramsSaveIt(t *testing.T) {
	readAll(t, "a.JSONL", []saved{
		{name: "clean", text: cleanJSON},
		{name: "Windows", text: "\ufeff" + swapped(cleanJSON, "\n", "\r\n")},
		{name: "UTF-16", text: encoded(utf16LE, cleanJSON)},
		{name: "Windows-1252", settings: "encoding = 'cp1252'", text: encoded(charmap.Windows1252, cleanJSON)},
		{name: "blank lines and CR", text: "\n" + swapped(cleanJSON, "\n", "\r  \r")},
		{name: "no final newline", text: strings.TrimSpace(cleanJSON)},
		{name: "an array", text: "[\n" + swapped(strings.TrimSpace(cleanJSON), "\n", ",\n", `,"`, ",\n  \"", `":`, `": `) + "\n]\n"},
		{name: "escapes", text: swapped(cleanJSON, "ë", `\u00eb`, `"id":2`, `"\u0069d":2`)},
		{name: "keys in other order and case", text: swapped(cleanJSON, `"id":2,"name":"Al"`, `"NAME":"Al"," Id":2`, `"name":null,`, "")},
		{name: "day first", text: dated(cleanJSON, "25/04/2026", "03/05/2026", "01/12/2026")},
		{name: "short years", settings: "date_format = '%d-%m-%y'", text: dated(cleanJSON, "25-04-26", "03-05-26", "01-12-26")},
		{"strings stay strings", "", `{"a":"007","b":"1.5","c":"","d":"a\n\"b\""}`, "a VARCHAR,b VARCHAR,c VARCHAR,d VARCHAR: 007,1.5,,a\n\"b\" NOTE a.JSONL, line 1: \"1.5\" makes column \"b\" text…"},
		{"a declared number has no decimal comma", "columns.a.type = 'DOUBLE'", `{"a":"1,234"}`, "unavailable: …a.JSONL, line 1…is no DOUBLE…"},
		{"numbers", "", `{"a":1,"b":18446744073709551615,"c":NaN}` + "\n" + `{"a":1.6,"b":-1,"c":-Infinity}`, "a DOUBLE,b HUGEINT,c DOUBLE: 1.0,18446744073709551615,nan|1.6,-1,-inf"},
		{"nulls", "nulls = ['off']", "{\"a\":1}\n{\"a\":\"off\"}\n", "a BIGINT: 1|NULL"},
		{"nested", "", `{"o":{"x":[1],"z":null,"d":"2026-01-02"}}` + "\n" + `{"o":{"x":[2.5],"s":"it's"},"late":true}`,
			`o STRUCT(x DOUBLE[], z JSON, d DATE, s VARCHAR),late BOOLEAN: {'x': [1.0], 'z': NULL, 'd': 2026-01-02, 's': NULL},NULL|{'x': [2.5], …},true`},
		{"a nested time to the minute", "", `{"o":{"t":"2026-04-25T10:30"}}`, "o STRUCT(t TIMESTAMP): {'t': '2026-04-25 10:30:00'}"},
		{"nested values of two kinds", "", `{"o":[1,"a"],"p":{"k":1,"K":2}}`, `o JSON[],p JSON: [1, "a"],{"k":1,"K":2} NOTE column "o" has a field…`},
		{"declared types", "columns = {k.type = 'INTEGER', l.type = 'INTEGER[]', o.type = 'JSON'}", `{"k":"1","l":[1,2],"o":{"a":1}}`, `k INTEGER,l INTEGER[],o JSON: 1,[1, 2],{"a":1}`},

		{"day or year", "", `{"d":"25-04-26"}`, "unavailable: …set date_format: a.JSONL, line 1…"},
		{"a broken line", "", "{\"k\":1}\n{\"secret\":\n{\"k\":3}\n", "unavailable: its files cannot be read as JSON Lines: a.JSONL, line 2…"},
		{"a comment", "", "// secret\n{\"k\":1}\n", "unavailable: …a.JSONL, line 1…is not an object…"},
		{"a key twice", "", `{"secret":1,"Secret":2}`, "unavailable: …a key twice: a.JSONL, line 1…"},
		{"Latin-1", "", "{\"k\":1}\n{\"k\":\"\xe9\"}\n", "unavailable: …set encoding: a.JSONL, line 2…"},
		{"UTF-16 with no mark", "", encoded(unmarked, cleanJSON), "unavailable: …set encoding: a.JSONL, line 1…"},
		{"half an array", "", "[{\"k\":1},\n", "unavailable: …not closed…"},
		{"too deep", "", `{"k":` + strings.Repeat("[", 1<<20), "unavailable: …more than 64 deep…"},
		{"a setting for CSV", "decimal = ','", "{}", "unavailable: …settings for CSV; remove decimal"},
	})
}

func TestGlobs(t *testing.T) {
	t.Parallel()
	e := open(t)
	packer, err := zstd.NewWriter(nil)
	must(t, err)
	defer packer.Close()
	for _, tc := range []struct {
		name, path string
		files      files
		want       string
	}{
		{"gzip", "*", files{"a.CSV.GZ": gzipped(encoded(utf16LE, "Secret\r\n"+swapped(clean, ",", ";", ".", ",")))}, cleanTable},
		{"gzipped JSON", "*", files{"a.jsonl.gz": gzipped("\ufeff"+cleanJSON[:200]) + gzipped(cleanJSON[200:])}, cleanTable},
		{"zstd", "*", files{"a.csv.zst": string(packer.EncodeAll([]byte("\ufeff"+clean), nil))}, cleanTable},
		{"order and case", "**/*.csv", files{"a[1].csv": "k,v\n1,x\n", "a1.csv": "k\n2\n", "it's/b*.csv": "V , K\ny,3\n"}, "k BIGINT,v VARCHAR: 2,NULL|1,x|3,y NOTE a1.csv has no column \"v\"…"},
		{"dialects", "*", files{
			"a.csv": "d,n\n04/25/2026,\"1,234.5\"\n04/01/2026,1\n", "b.csv": encoded(utf16LE, "Title\nN;D\n1.234,5;25/04/2026\n1.000;04/01/2026\n"), "c.tsv.gz": gzipped("n\td\n7\t2026-01-01 10:00\n"),
		}, "d TIMESTAMP,n DOUBLE: 2026-04-25 00:00:00,1234.5|2026-04-01 00:00:00,1.0|2026-04-25 00:00:00,1234.5|2026-01-04 00:00:00,1000.0|2026-01-01 10:00:00,7.0"},
		{"types", "*", files{"a.csv": "k,v,w\n1,1.50,\n", "b.csv": "k,v,w\n1.5,007,2\n"}, "k DOUBLE,v VARCHAR,w BIGINT: 1.0,1.50,NULL|1.5,007,2"},
		{"one writer's files settle each other", "*", files{"a.csv": "d;n\n25/01/2026;0,5\n", "b.csv": "d;n\n01/02/2026;1.234\n"}, "d DATE,n DOUBLE: 2026-01-25,0.5|2026-02-01,1234.0"},
		{"another's do not", "*", files{"a.csv": "d;n\n25/01/2026;1\n", "b.csv": "n,d\n1,01/02/2026\n"}, "unavailable: …set date_format: b.csv, line 2…"},
		{"JSON", "*", files{"a.jsonl": `{"k":1,"v":"x"}`, "b.ndjson": `{"V":"y","K":2.5}`}, "k DOUBLE,v VARCHAR: 1.0,x|2.5,y"},
		{"a folder that looks like a column", "*/*", files{"site=north/a.csv": "site,v\nsouth,1\n"}, "site VARCHAR,v BIGINT: south,1"},
		{"leftovers", "**/*", files{
			"a.csv": "k\n1\n", "~$a.csv": "\x05owner", ".~lock.a.csv#": ",owner,host", "._a.csv": "\x00\x05", "a.csv~": "k\n9\n", "#a.csv#": "k\n9\n", ".a.csv.swp": "b0VIM",
			"a.csv.bak": "k\n9\n", "a.csv:Zone.Identifier": "[ZoneTransfer]\r\nZoneId=3\r\n", "b.csv.part": "k\n9", "b.TMP": "k\n9\n", "Thumbs.db": "\xd0\xcf", ".trash/a.csv": "k\n9\n",
		}, "k BIGINT: 1"},
		{"a leftover that is asked for", "{.a.csv,b}", files{".a.csv": "k\n1\n"}, "k BIGINT: 1"},
		{"another", "*.tmp", files{"a.tmp": "k\n1\n"}, "k BIGINT: 1"},
		{"a header in one file only", "*", files{"a.csv": "k,v\n1,2\n", "b.csv": "3,4\n5,6\n"}, "unavailable: …others none: b.csv, line 1…"},
		{"text with no header", "*", files{"a.csv": "name,ward\nAl,east\n", "b.csv": "secret,west\nBo,east\n"}, "unavailable: …set header…line 1…"},
		{"two formats", "*", files{"a.csv": "k\n1\n", "a.jsonl": "{}"}, "unavailable: …both CSV and JSON Lines…"},
		{"no Parquet", "*", files{"a.parquet": "k\n1\n"}, "unavailable: …cannot be read as Parquet…"},
		{"nothing", "*", files{}, "unavailable: no file with data matches its path…"},
	} {
		t.Run(tc.name, func(t *testing.T) { newFolder(t, e, fmt.Sprintf("path = %q", tc.path), tc.files).is(tc.want) })
	}
	var kept int
	must(t, e.Store.QueryRow(t.Context(), "SELECT count(*) FROM duckdb_tables()", &kept))
	if kept != 0 {
		t.Errorf("%d tables outlived their files", kept)
	}
	f := newFolder(t, e, "path = '*.csv'", files{"a.csv": "k\n1\n"})
	must(t, os.Symlink("owner@host.1", f.path(".#a.csv")))
	f.is("k BIGINT: 1")
	if err := f.configure("path = 'a.csv'\ncolumns.k.type = 'INT) FROM t --'"); err == nil || !strings.Contains(err.Error(), `line 3: "INT) FROM t --" is not one of DuckDB's types`) {
		t.Errorf("got %v", err)
	}
}
