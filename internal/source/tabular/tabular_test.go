package tabular

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The tests of package tables hold each way of saving a file to its values. These hold the parts to simpler twins.

func records(t *testing.T, text string, size int) (all [][]string, lines []int) {
	s := newRecordReader(&buffer{from: strings.NewReader(text), buf: make([]byte, 0, size), line: 1}, Dialect{Delimiter: ",", Quote: '"'})
	for {
		if err := s.next(); errors.Is(err, io.EOF) {
			return all, lines
		} else if err := errors.Join(err, s.check()); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		var record []string
		for _, c := range s.cells {
			record = append(record, string(c.Text))
		}
		all, lines = append(all, record), append(lines, s.row.line)
	}
}

func TestTheRecordReaderReadsWhatTheLibraryWrites(t *testing.T) {
	random, signs := rand.New(rand.NewPCG(1, 2)), []string{"a", "é", " ", ",", `"`, "\n", `\`, "'"}
	for range 2000 {
		var text bytes.Buffer
		var want [][]string
		var wantLines []int
		w := csv.NewWriter(&text)
		for range 1 + random.IntN(4) {
			record := make([]string, 2+random.IntN(3))
			for i := range record {
				for range random.IntN(5) {
					record[i] += signs[random.IntN(len(signs))]
				}
			}
			want, wantLines = append(want, record), append(wantLines, 1+strings.Count(text.String(), "\n"))
			w.UseCRLF = random.IntN(2) == 0 && !strings.Contains(strings.Join(record, ""), "\n")
			if err := w.WriteAll([][]string{record}); err != nil {
				t.Fatal(err)
			}
		}
		// A small buffer puts its edge at every place in a record.
		if got, lines := records(t, text.String(), 1+random.IntN(40)); !slices.EqualFunc(got, want, slices.Equal) || !slices.Equal(lines, wantLines) {
			t.Fatalf("%q gives %q on lines %v, want %q on %v", &text, got, lines, want, wantLines)
		}
	}
}

func TestNumbersKeepTheirValuesHoweverGrouped(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		want := float64(random.Int64N(1<<random.IntN(45))-1000) / 100
		text := strconv.FormatFloat(want, 'f', 2, 64)
		m := decimalMark(random.IntN(2))
		group := []string{"", string((1 - m).byte()), " ", "\u202f", "'"}[random.IntN(5)]
		whole, places, _ := strings.Cut(text, ".")
		for i := len(whole) - 3; i > strings.Count(whole, "-"); i -= 3 {
			whole = whole[:i] + group + whole[i:]
		}
		field := []byte(whole + string(m.byte()) + places)
		if n := readNumber(field, m); n.kind != fraction || n.value != want || string(appendNumber(nil, field, m)) != text {
			t.Fatalf("%q reads as %+v and %s, want %s", field, n, appendNumber(nil, field, m), text)
		}
		if n := readNumber(field, 1-m); n.kind != 0 {
			t.Fatalf("%q also reads as %+v", field, n)
		}
	}
}

func TestDatesKeepTheirValuesInEachOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for layout, o := range map[string]order{
		"2006-01-02T15:04:05.000-07:00": yearFirst, "02/01/2006 15:04:05 -0700": dayFirst, "1/2/06 3:04:05 PM": monthFirst,
		"06-01-02 15:04:05": yearFirst, "2.1.2006, 15:04:05": dayFirst, "Jan 2, 2006 3:04:05 pm": yearFirst, "2-Jan-06 15:04:05": yearFirst,
	} {
		for range 1000 {
			want := time.Unix(random.Int64N(3e9), 0).UTC()
			iso := time.DateTime
			if strings.Contains(layout, "-07") {
				want, iso = want.In(time.FixedZone("", (random.IntN(96)-48)*900)), time.DateTime+"-07:00"
			}
			m := readDateTime([]byte(want.Format(layout)))
			if m.orders&o == 0 {
				t.Fatalf("%s is no date", want.Format(layout))
			}
			if got, err := time.Parse(iso, string(m.appendISO(nil, o))); err != nil || !got.Equal(want) {
				t.Fatalf("%s reads as %v, %v", want.Format(layout), got, err)
			}
		}
	}
}

func TestADateFormatKeepsItsOffset(t *testing.T) {
	for format, text := range map[string]string{"%d/%m/%Y %R %z": "25/04/2026 10:30 +0200", "%d/%m/%Y %R %:z": "25/04/2026 10:30 +02:00"} {
		m := newDateFormat(format).read([]byte(text))
		if got := string(m.appendISO(nil, anyOrder)); got != "2026-04-25 10:30:00+02:00" {
			t.Errorf("%s reads %s as %s", format, text, got)
		}
	}
}

// FuzzTable holds any bytes to a refusal, or to rows whose values suit their columns.
func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"Title\nk;d;n\n1;25/04/2026 1:05 PM;1.234,5\n2;3 May 2026;−2e3\nTotal;;9\n", "a,'b'\r\n\"x\\\"\",+1\r\n", "\t|\n01.02.26\t10:00\n",
		`{"a":[1,{"b":"2026-01-01"}],"c":"\u00e9","d":NaN}` + "\n{\"A\":",
	} {
		f.Add(seed, strings.HasPrefix(seed, "{"))
	}
	f.Fuzz(func(t *testing.T, text string, json bool) {
		table := New(Settings{}, func([]byte) (Dialect, error) { return Dialect{Delimiter: ",", Quote: '"', Escape: '\\'}, nil })
		survey := func() (*Part, error) {
			if json {
				return table.SurveyJSON("secret", strings.NewReader(text))
			}
			return table.SurveyCSV("secret", strings.NewReader(text), func() bool { return true })
		}
		part, err := survey()
		var columns []Column
		if err == nil {
			columns, err = table.Infer()
		}
		if p, ok := errors.AsType[*Problem](err); ok && strings.HasPrefix(p.Detail, "secret, line ") {
			return
		}
		var out bytes.Buffer
		if err == nil {
			err = table.Write(part, strings.NewReader(text), &out)
		}
		rows := csv.NewReader(&out)
		rows.FieldsPerRecord = len(columns) + 1
		for err == nil {
			var record []string
			start := rows.InputOffset()
			record, err = rows.Read()
			if int(rows.InputOffset()-start) > table.RowSize() {
				t.Fatalf("%q is over %d bytes", record, table.RowSize())
			}
			for i := 0; i < len(columns) && err == nil; i++ {
				err = suits(record[i], columns[i].Type)
			}
		}
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	})
}

func suits(value, typ string) (err error) {
	switch {
	case value == "":
	case typ == "BIGINT":
		_, err = strconv.ParseInt(value, 10, 64)
	case typ == "DOUBLE":
		_, err = strconv.ParseFloat(strings.TrimPrefix(value, "-"), 64)
		if errors.Is(err, strconv.ErrRange) {
			err = nil
		}
	case typ == "BOOLEAN":
		_, err = strconv.ParseBool(strings.ToLower(value))
	case typ == "DATE" || strings.HasPrefix(typ, "TIMESTAMP"):
		_, err = time.Parse(time.DateOnly, fmt.Sprintf("%.10s", strings.TrimSpace(value)))
	}
	return err
}
