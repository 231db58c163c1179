package charset

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// LooksLikeUTF16 reports whether bytes start with a UTF-16 mark, or as ASCII does in UTF-16.
func LooksLikeUTF16(head []byte) bool {
	if bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return true
	}
	if len(head) < 4 {
		return false
	}
	even, odd := head[0] == 0, head[1] == 0
	return even != odd && even == (head[2] == 0) && odd == (head[3] == 0)
}

// LooksLikeUTF8 reports whether text is valid UTF-8 with no NUL, which UTF-16 would have.
func LooksLikeUTF8(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }

// UTF8Sniffer finds whether the bytes written to it are UTF-8 beyond ASCII, which
// those of another encoding hardly ever are.
type UTF8Sniffer struct {
	// lines counts those above the first such letter.
	lines          int
	found, invalid bool
	// rest is the start of a letter that the next write ends.
	rest []byte
}

func (s *UTF8Sniffer) Write(p []byte) (int, error) {
	if s.invalid {
		return len(p), nil
	}
	text := slices.Concat(s.rest, p)
	for !s.invalid && utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		if r == '\n' && !s.found {
			s.lines++
		}
		s.found = s.found || size > 1
		s.invalid = r == utf8.RuneError && size == 1
		text = text[size:]
	}
	s.rest = text
	return len(p), nil
}

// Found returns the line of the first letter beyond ASCII, if there is one and all so far is UTF-8.
func (s *UTF8Sniffer) Found() (line int, ok bool) { return s.lines + 1, s.found && !s.invalid }
