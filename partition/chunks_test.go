package partition

import (
	"encoding/csv"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/csvscan"
)

// cutText returns the header and the bodies, and checks that they tile the text.
func cutText(t *testing.T, text string, cut Cut) (header string, bodies []string, err error) {
	t.Helper()
	last := ""
	for u, err := range Chunks(File{"f", int64(len(text))}, iotest.HalfReader(strings.NewReader(text)), cut) {
		if err != nil {
			return "", nil, err
		}
		if u.Name <= last || u.File != "f" {
			t.Errorf("%+v follows %s", u, last)
		}
		last, header, bodies = u.Name, text[:u.Header.Length], append(bodies, text[u.Body.Offset:][:u.Body.Length])
	}
	if bodies != nil && header+strings.Join(bodies, "") != text {
		t.Errorf("%q and %q are not %q", header, bodies, text)
	}
	return header, bodies, nil
}

func TestChunks(t *testing.T) {
	long, each := strings.Repeat("x", bufferSize-1), Cut{CSV: true, Records: 1}
	for i, c := range []struct {
		cut    Cut
		header string
		bodies []string
	}{
		{Cut{}, "", nil},
		{Cut{}, "", []string{"a\nb"}},
		{Cut{Records: 2}, "", []string{"\"a\n\n", "b\r\nc"}},
		{Cut{Size: 4}, "", []string{"a\nb\n", "c\n", "longer\n", "d"}},
		{Cut{Size: 4, Records: 2}, "", []string{"\n\n", "abc\n", "\n"}},
		{each, "a,b\n", nil},
		{each, charset.BOM + "\"a\n\",b\r\n", []string{"1,\"x\"\"\r\n\"\r\n\r\n", "2,5\" pipe\r\n", "3,\"\""}},
		{each, "\na;b, c;d\n", []string{"1;\"x\ny\"\n", "2;a,\"b\n", "3;4\n"}},
		{each, "a\tb\n", []string{"1\t\"x\ny\"\n", "2\ta;\"b\n"}},
		{each, "\"a,b,c\";d\n", []string{"1;\"x\ny\"\n"}},
		{each, "a,b\n", []string{long + ",\"\n\"\n", long + "x\"\n", "\"" + long[1:] + "\"\"\n\"\n", long + "x"}},
	} {
		header, bodies, err := cutText(t, c.header+strings.Join(c.bodies, ""), c.cut)
		if err != nil || !slices.Equal(bodies, c.bodies) || bodies != nil && header != c.header {
			t.Errorf("case %d gave %q, %.30q, %v", i, header, bodies, err)
		}
	}
}

func TestBadText(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfea\x00":                   "f, line 1: the file is UTF-16",
		"a\x00,\x00":                      "UTF-16",
		"a,b\r1,2\r":                      "CR alone",
		"a\n\"1\n\"\n\"open\n\"\"\nstill": "f, line 4: a field opens with a quote that is never closed",
	} {
		if _, _, err := cutText(t, text, Cut{CSV: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestShortOrBrokenReader(t *testing.T) {
	for _, r := range []io.Reader{strings.NewReader("a\n"), iotest.ErrReader(errors.New("broken"))} {
		var last error
		for _, err := range Chunks(File{"f", 9}, r, Cut{}) {
			last = err
		}
		if last == nil {
			t.Error("no error")
		}
	}
}

func TestNamesWidenToSort(t *testing.T) {
	for u, err := range Chunks(File{"f", 2e6}, strings.NewReader(strings.Repeat("\n", 2e6)), Cut{Records: 1}) {
		if err != nil || u.Name != "f.0000001" {
			t.Errorf("got %s, %v", u.Name, err)
		}
		break
	}
}

func parse(text string, delimiter rune, lazy bool) ([][]string, error) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes = delimiter, -1, lazy
	return r.ReadAll()
}

func FuzzChunksAgreeWithEncodingCSV(f *testing.F) {
	for i, body := range []string{"1,\"a\nb\"\n2,3", "1;\"\"\"\n\"\r\n\r\n2;\n", "5\" pipe\t\"\n\"\n1\n", "\"\n"} {
		f.Add(body, uint8(i), uint8(1), uint8(0))
	}
	f.Fuzz(func(t *testing.T, body string, choice, records, size uint8) {
		delimiter := rune(csvscan.Delimiters[int(choice)%len(csvscan.Delimiters)])
		text := "a" + string(delimiter) + "b\n" + body
		_, bodies, err := cutText(t, text, Cut{CSV: true, Records: int(records % 4), Size: int64(size)})
		want, strict := parse(body, delimiter, false)
		if strict != nil {
			// Lazy reading agrees on stray quotes, but not on text after a closing one.
			want, _ = parse(body, delimiter, true)
			if err != nil || !onlyStrayQuotes(body, byte(delimiter)) {
				return
			}
		}
		var got [][]string
		for _, chunk := range bodies {
			rows, _ := parse(chunk, delimiter, true)
			if n := int(records % 4); len(rows) == 0 || n > 0 && len(rows) > n {
				t.Errorf("%q has %d records", chunk, len(rows))
			}
			got = append(got, rows...)
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	})
}

// onlyStrayQuotes reports whether body is strict CSV but for quotes in unquoted fields.
func onlyStrayQuotes(body string, delimiter byte) bool {
	for text := []byte(body); ; {
		_, err := parse(string(text), rune(delimiter), false)
		e, ok := errors.AsType[*csv.ParseError](err)
		if !ok || !errors.Is(err, csv.ErrBareQuote) {
			return err == nil
		}
		before := strings.SplitAfter(string(text), "\n")[:e.Line-1]
		text[len(strings.Join(before, ""))+e.Column-1] = 'x'
	}
}

func BenchmarkChunks(b *testing.B) {
	for name, line := range map[string]string{
		"plain":  "2026-01-02T03:04:05,north,12.5,1013,a reading of the usual length\n",
		"quoted": "\"2026-01-02T03:04:05\",\"north\",12.5,1013,\"a reading of \"\"usual\"\" length\"\n",
	} {
		text := strings.Repeat(line, 500_000)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for _, err := range Chunks(File{"f", int64(len(text))}, strings.NewReader(text), Cut{CSV: true, Size: 4e6}) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
