// Package csvscan finds the records and fields of CSV. It does no I/O: the caller owns the
// buffer, and either [Scanner.Split]s a record that it holds whole, or [Scanner.Skip]s over
// text in pieces, which takes constant memory however long a record is.
//
// A quote opens a field only at the field's start, so an inch mark is plain text. The
// field then runs, over delimiters and line breaks, to a quote that is not doubled or escaped.
//
// encoding/csv would not do. It either refuses an inch mark or lets a stray quote swallow
// the rows after it, has no bound on a record, and cannot say whether the last one was ended.
package csvscan

import (
	"bytes"
	"math"
	"unicode/utf8"
)

// Dialect is how a file marks its fields. A byte that is 0 has no use in the file.
type Dialect struct {
	// Delimiter is one character, or is empty in a file of one column.
	Delimiter string
	Quote     byte
	// Escape may stand before a quote within quotes. To double the quote always works.
	Escape byte
}

// Field is one of a record's. If it is quoted, its text is what the quotes stand for.
type Field struct {
	Text   []byte
	Quoted bool
}

// Ending is how a record ends.
type Ending uint8

// The endings, from the best to the worst. A record has the worst that applies.
const (
	Newline Ending = iota
	// Unended is the end of the text, outside quotes.
	Unended
	// Unclosed is the end of the text, within quotes. The last field has only its text after any escape.
	Unclosed
	// Stray says that text follows a closing quote.
	Stray
)

// Record is what [Scanner.Split] finds.
type Record struct {
	Fields []Field
	// Size counts its bytes, with those of its line's end.
	Size   int
	Ending Ending
	// Breaks counts the line breaks within its quotes.
	Breaks int
}

// Scanner reads one dialect. It is not safe for concurrent use.
type Scanner struct {
	// MaxFields bounds the memory of a record. One with more has the first MaxFields, and its last.
	MaxFields int

	dialect Dialect
	// stops has each byte that may end a field with no quotes.
	stops [256]bool

	// record and unescaped are reused by each Split.
	record    Record
	unescaped []byte
	// position is where Skip has got to.
	position position
}

// New returns a scanner that is at the start of a record.
func New(d Dialect) *Scanner {
	s := &Scanner{dialect: d, MaxFields: math.MaxInt}
	s.stops['\n'], s.stops['\r'] = true, true
	if d.Delimiter != "" {
		s.stops[d.Delimiter[0]] = true
	}
	return s
}

// Split returns the record at the start of text, which is valid until the next call. If
// its Size is all of text, more text could make it longer, if only by the LF of a CRLF.
//
// It forgives what people's files have: spaces before an opening quote, and lines that end in CR alone.
func (s *Scanner) Split(text []byte) *Record {
	r := &s.record
	*r = Record{Fields: r.Fields[:0]}
	s.unescaped = s.unescaped[:0]

	i, anyQuoted := 0, false
	for {
		start := i
		for i < len(text) && text[i] == ' ' && !s.stops[' '] {
			i++
		}
		if i < len(text) && text[i] == s.dialect.Quote && s.dialect.Quote != 0 {
			i = s.addQuoted(text, i+1)
			anyQuoted = true
		} else {
			i = s.fieldEnd(text, i)
			r.Fields = append(r.Fields, Field{Text: text[start:i]})
		}
		if i == len(text) || text[i] == '\r' || text[i] == '\n' {
			break
		}
		r.Fields = r.Fields[:min(len(r.Fields), s.MaxFields)]
		i += len(s.dialect.Delimiter)
	}

	if anyQuoted {
		r.Breaks = countLineEnds(text[:i])
	}
	switch {
	case i == len(text):
		r.Size, r.Ending = i, max(r.Ending, Unended)
	case EndsLine(text, i):
		r.Size = i + 1
	default:
		r.Size = i + len("\r\n")
	}
	return r
}

// addQuoted adds the field whose content begins at start, and returns where the field ends.
func (s *Scanner) addQuoted(text []byte, start int) int {
	r := &s.record
	from := len(s.unescaped)
	closing, isEscape := s.dialect.nextQuote(text, start)
	for isEscape {
		s.unescaped = append(append(s.unescaped, text[start:closing]...), text[closing+1])
		start = closing + 2
		closing, isEscape = s.dialect.nextQuote(text, start)
	}
	content := text[start:closing]
	if len(s.unescaped) > from && closing < len(text) {
		s.unescaped = append(s.unescaped, content...)
		content = s.unescaped[from:]
	}
	r.Fields = append(r.Fields, Field{Text: content, Quoted: true})
	if closing == len(text) {
		r.Ending = Unclosed
		return closing
	}
	end := s.fieldEnd(text, closing+1)
	if end > closing+1 && len(bytes.Trim(text[closing+1:end], " \t")) > 0 {
		r.Ending = Stray
	}
	return end
}

// fieldEnd returns the place of the first delimiter or line end from i on, or len(text).
func (s *Scanner) fieldEnd(text []byte, i int) int {
	for ; i < len(text); i++ {
		if s.stops[text[i]] && (text[i] < utf8.RuneSelf || bytes.HasPrefix(text[i:], []byte(s.dialect.Delimiter))) {
			break
		}
	}
	return i
}

// EndsLine reports whether text[i] is the last byte of an LF, a CRLF or a CR alone.
func EndsLine(text []byte, i int) bool {
	return text[i] == '\n' || text[i] == '\r' && (i+1 == len(text) || text[i+1] != '\n')
}

func countLineEnds(text []byte) int {
	if bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return 0
	}
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
