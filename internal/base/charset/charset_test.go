package charset

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAMarkOutranksTheNamedEncoding(t *testing.T) {
	for _, c := range []struct{ encoding, raw, want string }{
		{"utf-8", "é", "é"},
		{"utf-8", BOM + "é" + BOM, "é" + BOM},
		{"utf-8", "\xff\xfe\xe9\x00", "é"},
		{"utf-8", "\xfe\xff\x00\xe9", "é"},
		{"utf-8", "caf\xe9", "caf\xe9"},
		{"latin-1", "caf\xe9", "café"},
		{"latin-1", BOM + "é", "é"},
		{"utf-16le", "\xe9\x00", "é"},
	} {
		e, known := Lookup(c.encoding)
		got, err := io.ReadAll(e.NewReader(iotest.OneByteReader(strings.NewReader(c.raw))))
		if !known || err != nil || string(got) != c.want {
			t.Errorf("%q in %s is %q, %v, want %q", c.raw, c.encoding, got, err, c.want)
		}
	}
	for _, name := range []string{"", "klingon", "replacement"} {
		if _, known := Lookup(name); known {
			t.Errorf("%q is taken for an encoding", name)
		}
	}
}

func TestLooksLikeUTF16(t *testing.T) {
	for raw, want := range map[string]bool{
		"\xff\xfe": true, "\xfe\xff": true, "a\x00b\x00": true, "\x00a\x00b": true, "abcd": false, "\x00\x00\x00\x00": false, "a\x00": false,
	} {
		if got := LooksLikeUTF16([]byte(raw)); got != want {
			t.Errorf("%q gives %v", raw, got)
		}
	}
}

func TestTheSnifferFindsUTF8AcrossWrites(t *testing.T) {
	for raw, want := range map[string]int{"k\n€\n": 2, "a\nb\né\n北": 3, "ascii\n": 0, "é\ncaf\xe9\nx": 0} {
		var s UTF8Sniffer
		if _, err := io.Copy(&s, iotest.OneByteReader(strings.NewReader(raw))); err != nil {
			t.Fatal(err)
		}
		if line, ok := s.Found(); ok != (want > 0) || ok && line != want {
			t.Errorf("%q gives line %d, %v", raw, line, ok)
		}
	}
}
