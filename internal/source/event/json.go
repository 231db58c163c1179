package event

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// member is a name and a value of an object, each as it is written.
type member struct{ name, value string }

// readObject appends the members of a JSON object, and reports whether it may have an escape in it.
//
// Most events have no escape and no control character. Then a text ends at the next quote, and
// one pass both splits the object and checks it. Any other event is checked first, by [checkJSON].
func readObject(members []member, text string) (_ []member, escaped bool, err error) {
	special, ascii := classify(text)
	if !special && (ascii || utf8.ValidString(text)) {
		s := splitter{text: text}
		if all, ok := s.object(members); ok {
			return all, false, nil
		}
	}
	if err := checkJSON(text); err != nil {
		text = quoteNonFinite(text)
		if len(text) > MaxSize || checkJSON(text) != nil {
			return members, false, err
		}
	}
	s := splitter{text: text, checked: true}
	all, ok := s.object(members)
	if !ok {
		return members, false, rejectQuoting("it is not a JSON object", "it is not a JSON object: %s", excerpt(text))
	}
	return all, true, nil
}

// classify reports whether a text has a backslash or a control character, and whether it is all ASCII.
func classify(text string) (special, ascii bool) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var control, all uint64
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64([]byte(rest[:8]))
		// Only a byte that is below a space makes the first borrow.
		control |= (word - ' '*ones) &^ word
		all |= word
	}
	for i := range len(rest) {
		word := uint64(rest[i])
		control |= (word - ' ') &^ word & 0x80
		all |= word
	}
	return control&tops != 0 || strings.IndexByte(text, '\\') >= 0, all&tops == 0
}

// splitter finds where the parts of an object end.
type splitter struct {
	text string
	at   int
	// checked says that the text is valid JSON. If it is not, it must have no escape and no control character.
	checked bool
}

// peek passes over space, and returns the next byte, or 0 at the end.
func (s *splitter) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' {
			return c
		}
	}
	return 0
}

// take passes over a byte, if it comes next.
func (s *splitter) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *splitter) object(members []member) (_ []member, ok bool) {
	if !s.take('{') {
		return nil, false
	}
	for more := s.peek() != '}'; more; more = s.take(',') {
		if s.peek() != '"' {
			return nil, false
		}
		name := s.value()
		if name == "" || !s.take(':') {
			return nil, false
		}
		value := s.value()
		if value == "" {
			return nil, false
		}
		members = append(members, member{name, value})
	}
	return members, s.take('}') && s.peek() == 0
}

// value returns the next one, or "" if there is none.
func (s *splitter) value() string {
	first := s.peek()
	start, ok := s.at, false
	switch first {
	case '"':
		ok = s.skipText()
	case '{', '[':
		ok = s.skipNested() && (s.checked || gjson.Valid(s.text[start:s.at]))
	case 't':
		ok = s.skipWord("true")
	case 'f':
		ok = s.skipWord("false")
	case 'n':
		ok = s.skipWord("null")
	default:
		ok = s.skipNumber()
	}
	if !ok {
		return ""
	}
	return s.text[start:s.at]
}

func (s *splitter) skipText() bool {
	for s.at++; ; {
		length := strings.IndexByte(s.text[s.at:], '"')
		if length < 0 {
			return false
		}
		inside := s.text[s.at : s.at+length]
		s.at += length + 1
		if !s.checked || (len(inside)-len(strings.TrimRight(inside, `\`)))%2 == 0 {
			return true
		}
	}
}

func (s *splitter) skipNested() bool {
	// The event itself is the first level.
	for depth := 1; s.at < len(s.text) && depth <= maxDepth; {
		switch s.text[s.at] {
		case '"':
			if !s.skipText() {
				return false
			}
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		s.at++
		if depth == 1 {
			return true
		}
	}
	return false
}

func (s *splitter) skipWord(word string) bool {
	if !strings.HasPrefix(s.text[s.at:], word) {
		return false
	}
	s.at += len(word)
	return true
}

func (s *splitter) skipByte(a, b byte) bool {
	if s.at == len(s.text) || s.text[s.at] != a && s.text[s.at] != b {
		return false
	}
	s.at++
	return true
}

func (s *splitter) skipDigits() bool {
	start, end := s.at, s.at
	for end < len(s.text) && s.text[end]-'0' <= 9 {
		end++
	}
	s.at = end
	return end > start
}

func (s *splitter) skipNumber() bool {
	s.skipByte('-', '-')
	if !s.skipByte('0', '0') && !s.skipDigits() {
		return false
	}
	if s.skipByte('.', '.') && !s.skipDigits() {
		return false
	}
	if s.skipByte('e', 'E') {
		s.skipByte('+', '-')
		return s.skipDigits()
	}
	return true
}

// unquote returns what a JSON text holds, and any other value as it is written.
func unquote(raw string, escaped bool) string {
	switch {
	case raw[0] != '"':
		return raw
	case escaped && strings.IndexByte(raw, '\\') >= 0:
		return gjson.Parse(raw).Str
	}
	return raw[1 : len(raw)-1]
}
