package csvscan

import (
	"bytes"
	"slices"
	"strings"
)

// Delimiters are those that a file is searched for, the likeliest first.
const Delimiters = ",;\t|"

// position is where a scanner stands between two pieces of text.
type position uint8

const (
	atFieldStart position = iota
	inBareField
	inQuotes
	// afterQuote follows a quote that closes its field, unless the next piece doubles it.
	afterQuote
)

// Skip passes over the next piece of a file, leaping from quote to quote, and reports whether
// a quoted field began in it. A record ends at an LF after which [Scanner.InQuotes] is false.
//
// It finds the records that other programs would, so it is as strict as encoding/csv: a space
// before a quote makes the quote plain text, and a CR alone ends nothing. The dialect
// must have a quote, a delimiter of one byte, and no escape.
func (s *Scanner) Skip(text []byte) (opened bool) {
	for i := 0; i < len(text); i++ {
		if s.position != inQuotes {
			plain := bytes.IndexByte(text[i:], s.dialect.Quote)
			if plain < 0 {
				plain = len(text) - i
			}
			i += plain
			if plain > 0 {
				s.position = s.positionAfter(text[i-1])
			}
			if i == len(text) || s.position == inBareField {
				continue
			}
			opened = opened || s.position == atFieldStart
			s.position = inQuotes
			i++
		}
		i = s.dialect.closingQuote(text, i)
		if i < len(text) {
			s.position = afterQuote
		}
	}
	return opened
}

func (s *Scanner) positionAfter(plain byte) position {
	if plain == '\n' || plain == s.dialect.Delimiter[0] {
		return atFieldStart
	}
	return inBareField
}

// InQuotes reports whether the text that was skipped ends within a quoted field.
func (s *Scanner) InQuotes() bool { return s.position == inQuotes }

// GuessDialect returns a dialect for [Scanner.Skip] from the top of a file. Its delimiter is the
// commonest outside quotes in the first record that has any, so that a title above the header does
// not decide. With one column there is none to find in the header, so only three records count.
func GuessDialect(head []byte) Dialect {
	d := Dialect{Quote: '"'}
	var counts [len(Delimiters)]int
	records, fieldStart := 0, true
	for i := 0; i < len(head) && records < 3; i++ {
		candidate := strings.IndexByte(Delimiters, head[i])
		endsLine := head[i] == '\n'
		if endsLine && counts != [len(Delimiters)]int{} {
			break
		}
		switch {
		case fieldStart && head[i] == d.Quote:
			i = d.closingQuote(head, i+1)
		case candidate >= 0:
			counts[candidate]++
		case endsLine && i > 0 && head[i-1] != '\n':
			records++
		}
		fieldStart = candidate >= 0 || endsLine
	}
	best := slices.Index(counts[:], slices.Max(counts[:]))
	d.Delimiter = Delimiters[best : best+1]
	return d
}
