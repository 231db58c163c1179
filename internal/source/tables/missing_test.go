//go:build cgo

package tables

import "testing"

func TestAMissingValueIsNullAmongNumbersAndDates(t *testing.T) {
	var cases []saved
	for _, word := range []string{"n/a", "NA", " N/A ", "n.a.", "#DIV/0!", "#N/A", "#NAME?", "#WERT!", "null", "None", "-", "--", "—", "?", ".", `\N`, "<NA>"} {
		cases = append(cases, saved{word, "", "k,v,d\na,9,2026-01-02\nb,10," + word + "\nc," + word + ",2026-01-03\n", "k VARCHAR,v BIGINT,d DATE: a,9,2026-01-02|b,10,NULL|c,NULL,2026-01-03"})
	}
	readAll(t, "a.csv", append(cases, []saved{
		{"in the first row", "", "v,w\nNA,NA\n1.5,2\n2.5,3\n", "v DOUBLE,w BIGINT: NULL,NULL|1.5,2|2.5,3"},
		{"in the first column", "", "k,v\n1,10\n#N/A,20\n", "k BIGINT,v BIGINT: 1,10|NULL,20"},
		{"in most rows", "", "k,v\n1,NA\n2,NA\n3,7\n", "k BIGINT,v BIGINT: 1,NULL|2,NULL|3,7"},
		{"among decimal commas", "", "k;v\na;1.234,5\nb;-\nc;1.000\n", "k VARCHAR,v DOUBLE: a,1234.5|b,NULL|c,1000.0"},
		{"among local dates", "", "k,d\na,25/04/2026\nb,NaN\nc,NaT\n", "k VARCHAR,d DATE: a,2026-04-25|b,NULL|c,NULL"},
		{"beside NaN", "", "k,v\na,1\nb,NaN\nc,NA\n", "k VARCHAR,v DOUBLE: a,1.0|b,nan|c,NULL"},
		{"among dates of a format", "date_format = '%Y%m%d'", "k,d\na,20260425\nb,n/a\n", "k VARCHAR,d DATE: a,2026-04-25|b,NULL"},
		{"among times and booleans", "", "t,b\n08:30,TRUE\n09:30,NA\nNA,FALSE\n", "t TIME,b BOOLEAN: 08:30:00,true|09:30:00,NULL|NULL,false"},
		{"under declared types", "columns = {v.type = 'INTEGER', w.type = 'DATE', x.type = 'VARCHAR'}", "v,w,x\n1,NA,2\nNA,NA,NA\n", "v INTEGER,w DATE,x VARCHAR: 1,NULL,2|NULL,NULL,NA"},
		{"but not among text", "", "n,land,allergy\n1,DE,None\n2,NA,nuts\n", "n BIGINT,land VARCHAR,allergy VARCHAR: 1,DE,None|2,NA,nuts"},
		{"nor among codes", "", "n,zip\n1,01067\n2,NA\n", "n BIGINT,zip VARCHAR: 1,01067|2,NA"},
		{"nor alone", "", "n,allergy,\n1,None,NA\n2,None,NA\n", "n BIGINT,allergy VARCHAR,column2 VARCHAR: 1,None,NA|2,None,NA"},
	}...))
}

func TestAMissingValueIsNullInEveryFormat(t *testing.T) {
	t.Parallel()
	e := open(t)
	newFolder(t, e, "path = '*'", files{"a.csv": "k,v\na,9\nb,10\n", "b.csv": "k,v\nc,n/a\n"}).is("k VARCHAR,v BIGINT: a,9|b,10|c,NULL")
	newFolder(t, e, "path = '*'", files{"a.jsonl": `{"v":9,"d":"","s":"NA"} {"v":"n/a","d":"2026-01-02","s":""} {"v":"NaN","d":"-","s":"x"}`}).
		is("v BIGINT,d DATE,s VARCHAR: 9,NULL,NA|NULL,2026-01-02,|NULL,NULL,x")
	newFolder(t, e, "path = '*'", files{"a.jsonl": `{"o":{"v":[9,"n/a","-",".",""],"d":["2026-01-02","NaN"],"s":"NA","m":[{"a":1},"NA"]}}`}).
		is(`o STRUCT(v BIGINT[], d DATE[], s VARCHAR, m JSON[]): {'v': [9, NULL, NULL, NULL, NULL], 'd': [2026-01-02, NULL], 's': NA, 'm': […"NA"…]}`)
	f := newFolder(t, e, "path = '*'\ntable = 't'", nil)
	f.database("a.db", "CREATE TABLE t(v INTEGER, d DATE, s TEXT); INSERT INTO t VALUES (9, '', 'None'), ('n/a', '2026-01-02', 'x'), ('', 'NULL', '');")
	f.is("v BIGINT,d DATE,s VARCHAR: 9,NULL,None|NULL,2026-01-02,x|NULL,NULL,")
}

func TestAColumnThatWouldSortAsTextIsRefused(t *testing.T) {
	t.Parallel()
	e := open(t)
	const refused = `error: …column "v"…columns."v".type…`
	for _, tc := range []struct{ file, text, want string }{
		{"a.csv", "k,v\na,9\nb,NA\nc,NA\nd,secret\ne,NA\nf,10\n", refused},
		{"a.csv", "k,v\na,9\nb,<0.5\nc,<0.5\n", refused},
		{"a.csv", "k,v\na,10:00:00+05:00\nb,09:00:00+01:00\n", refused},
		{"a.csv", "k,v\na,2026-10-25 02:30 CEST\nb,2026-10-25 02:10 CET\n", refused},
		{"a.csv", "k,v\na,$9\nb,$10\n", refused},
		{"a.csv", "k,v\na,25/04/2026\nb,3/5/2026\nc,secret\n", refused},
		{"a.csv", "k,v\na,2026-04-25\nb,45407\n", refused},
		{"a.csv", "k,v,w\nname,kg,place\na,9,x\nb,10,y\nc,100,z\n", `error: …column "v"…set units…`},
		{"a.jsonl", `{"v":9} {"v":"10"} {"v":"100"}`, refused},
		{"a.jsonl", `{"v":"9.5"} {"v":"10.5"}`, `in table t, column "v" has numbers that are stored as text…`},
		{"a.jsonl", `{"v":"9"} {"v":"10"}`, ""},
		{"a.jsonl", `{"v":{"x":9}} {"v":{"x":"secret"}}`, `in table t, column "v" has a field…`},
		{"a.csv", "k,v\n1,true\n2,false\n3,secret\n", `in table t, column "v" has values of several kinds…`},
		{"a.csv", "k,v\n1,Nan\n2,Al\n", ""},
		{"a.csv", "k,v\n1,Al\n2,Bo\n3,7\n", ""},
	} {
		t.Run(tc.text, func(t *testing.T) { newFolder(t, e, "path = '*'", files{tc.file: tc.text}).tells(tc.want, "v") })
	}
	newFolder(t, e, "path = '*'", files{"a.csv": "k,v,w\nname,kg,place\na,9,x\nb,10,y\nc,100,z\n"}).tells("…may be units…set units…", "k")
	newFolder(t, e, "path = '*'", files{"a.csv": "k,v,w\n-,kg,-\n1,9,2\n2,10,3\n"}).is("unavailable: …set units…")
}
