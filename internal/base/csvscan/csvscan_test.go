package csvscan

import (
	"bytes"
	"regexp"
	"slices"
	"testing"
)

var commas = Dialect{Delimiter: ",", Quote: '"'}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		dialect Dialect
		text    string
		fields  []string
		rest    string
		ending  Ending
		breaks  int
	}{
		{commas, "a,,5\" pipe\r\nb", []string{"a", "", `5" pipe`}, "b", Newline, 0},
		{commas, ` "a,""b""" ,c` + "\rd", []string{`a,"b"`, "c"}, "d", Newline, 0},
		{commas, "\"a\r\nb\rc\nd\"\n", []string{"a\r\nb\rc\nd"}, "", Newline, 3},
		{commas, "a,b", []string{"a", "b"}, "", Unended, 0},
		{commas, "a,\"b\n", []string{"a", "b\n"}, "", Unclosed, 1},
		{commas, "\"a\"b,c\nd", []string{"a", "c"}, "d", Stray, 0},
		{Dialect{"§", '\'', '\\'}, `'a\'\\\b'''§¦` + "\n", []string{`a'\\b'`, "¦"}, "", Newline, 0},
		{Dialect{}, "\"a,b\nc", []string{`"a,b`}, "c", Newline, 0},
	} {
		r := New(c.dialect).Split([]byte(c.text))
		var fields []string
		for _, f := range r.Fields {
			fields = append(fields, string(f.Text))
		}
		if !slices.Equal(fields, c.fields) || c.text[r.Size:] != c.rest || r.Ending != c.ending || r.Breaks != c.breaks {
			t.Errorf("%q gives %q, and %+v", c.text, fields, r)
		}
	}
}

func TestARecordOfTooManyFieldsIsStillPassed(t *testing.T) {
	s := New(commas)
	s.MaxFields = 2
	if r := s.Split([]byte("a,b,c,d,e\nf")); len(r.Fields) != 3 || r.Size != len("a,b,c,d,e\n") {
		t.Errorf("got %+v", r)
	}
}

func TestGuessDialect(t *testing.T) {
	for head, want := range map[string]string{
		"": ",", "a;b,c": ",", "a;b;c,d\n1,2,3,4": ";", "Title\n\na|b\n": "|", `"a,b,c";d`: ";", "a\nb\nc\nd;e\n": ",",
	} {
		if got := GuessDialect([]byte(head)).Delimiter; got != want {
			t.Errorf("%q has %q, want %q", head, got, want)
		}
	}
}

// forgiven matches what only Split accepts.
var forgiven = regexp.MustCompile(` "|\r($|[^\n])`)

func FuzzSkipAndSplitFindTheSameRecords(f *testing.F) {
	for i, seed := range []string{"1,\"a\nb\"\n2,3", "\"\"\"\n\"\r\n\r\n2,\n", "5\" pipe,\"\n\"x\"\n1\n", "\"\n"} {
		f.Add([]byte(seed), uint8(i))
	}
	f.Fuzz(func(t *testing.T, text []byte, pieceSize uint8) {
		if forgiven.Match(text) {
			return
		}
		var split, skipped []int
		s := New(commas)
		for end := 0; end < len(text); {
			end += s.Split(text[end:]).Size
			split = append(split, end)
		}
		end := 0
		for line := range bytes.Lines(text) {
			for piece := range slices.Chunk(line, int(pieceSize)+1) {
				s.Skip(piece)
			}
			end += len(line)
			if !s.InQuotes() || end == len(text) {
				skipped = append(skipped, end)
			}
		}
		if !slices.Equal(split, skipped) {
			t.Errorf("%q is split at %v, and skipped to %v", text, split, skipped)
		}
	})
}
