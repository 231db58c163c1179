package tabular

import (
	"bytes"
	"io"
	"unicode/utf8"
)

// Dialect is how a CSV file marks its fields. A byte that is 0 has no use in the file.
type Dialect struct {
	// Delimiter is empty in a file of one column.
	Delimiter string
	Quote     byte
	// Escape may stand before a quote within quotes. To double the quote always works.
	Escape byte
}

// ending is how a record ends.
type ending uint8

const (
	newline ending = iota
	// unended and unclosed are the file's end, outside quotes and within them.
	unended
	unclosed
	// stray is text that follows a closing quote.
	stray
)

// splitter cuts CSV into records. encoding/csv would not do: it either refuses an
// inch mark or lets a stray quote swallow the rows after it, has no bound on a
// record, and cannot say whether the last one was ended.
type splitter struct {
	*window
	Dialect
	// padded drops the spaces around fields that have no quotes.
	padded bool
	stops  [256]bool

	// These describe the last record.
	row
	raw       []byte
	end       ending
	breaks    int
	unescaped []byte
}

func newSplitter(w *window, d Dialect) *splitter {
	s := &splitter{window: w, Dialect: d}
	s.stops['\n'], s.stops['\r'] = true, true
	if d.Delimiter != "" {
		s.stops[d.Delimiter[0]] = true
	}
	return s
}

// next reads a record, or returns io.EOF.
func (s *splitter) next() error {
	for {
		text := s.rest()
		if len(text) == 0 && s.ended {
			return io.EOF
		}
		// A record that reaches the window's end may go on, if only by the \n of \r\n.
		if n := s.split(text); n < len(text) || s.ended {
			s.raw, s.row.line = text[:n], s.window.line
			s.start, s.window.line = s.start+n, s.window.line+s.breaks+1
			return nil
		}
		if err := s.more(); err != nil {
			return err
		}
	}
}

// check returns what is wrong with the last record as text.
func (s *splitter) check() error {
	switch {
	case !utf8.Valid(s.raw):
		return s.problem(notUTF8, s.row.line, encodeHint)
	case s.end == stray:
		return s.problem("one of its rows has a stray quote; mend it, or set quote or escape", s.row.line,
			`text follows a closing quote; write a quote within quotes as "", or set escape = '\' or quote = ""`)
	case s.end == unclosed:
		return s.problem("one of its rows has a quote that is never closed; mend it, or set quote", s.row.line,
			`close it, or set quote = "" if the file quotes nothing`)
	}
	return nil
}

// split reads the record at the start of text, and returns its length.
func (s *splitter) split(text []byte) (i int) {
	s.cells, s.unescaped, s.end, s.breaks = s.cells[:0], s.unescaped[:0], newline, 0
	i = debris(text)
	for {
		start := i
		for i < len(text) && text[i] == ' ' && !s.stops[' '] {
			i++
		}
		var cell Cell
		if i < len(text) && text[i] == s.Quote && s.Quote != 0 {
			cell.Form = Field
			cell.Text, i = s.quoted(text, i+1)
			if start, i = i, s.stop(text, i); len(trim(text[start:i])) > 0 {
				s.end = stray
			}
		} else {
			i = s.stop(text, i)
			if cell.Text = text[start:i]; s.padded {
				cell.Text = trim(cell.Text)
			}
			if len(cell.Text) > 0 {
				cell.Form = Field
			}
		}
		s.cells = append(s.cells, cell)
		switch {
		case i == len(text):
			s.end = max(s.end, unended)
			return i
		case text[i] == '\r' && !endsLine(text, i):
			return i + 2
		case text[i] == '\r' || text[i] == '\n':
			return i + 1
		case len(s.cells) > MaxColumns+1:
			// The caller refuses it, and the cells of a row of bare commas would be 32 times its size.
			s.cells = s.cells[:len(s.cells)-1]
		}
		i += len(s.Delimiter)
	}
}

// debris returns the length of what is before a record and no part of it.
func debris(text []byte) int {
	rest := text
	// A power cut can leave zeros in place of the last rows, and the logger then appends to those.
	// A lone zero is more likely half a character of UTF-16.
	if bytes.HasPrefix(rest, []byte("\x00\x00")) {
		rest = bytes.TrimLeft(rest, "\x00")
	}
	// Where files were joined, each may bring its byte-order mark.
	if rest = bytes.TrimPrefix(rest, []byte("\ufeff")); len(rest) == 0 {
		return 0
	}
	return len(text) - len(rest)
}

// stop returns where the field that is at i ends.
func (s *splitter) stop(text []byte, i int) int {
	for ; i < len(text); i++ {
		if s.stops[text[i]] && (text[i] < utf8.RuneSelf || bytes.HasPrefix(text[i:], []byte(s.Delimiter))) {
			break
		}
	}
	return i
}

// quoted returns the field that starts at i, and the place after its closing quote.
func (s *splitter) quoted(text []byte, i int) ([]byte, int) {
	start, first := i, len(s.unescaped)
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case (c == s.Quote || c == s.Escape && c != 0) && i+1 < len(text) && (text[i+1] == s.Quote || text[i+1] == c):
			s.unescaped = append(append(s.unescaped, text[start:i]...), text[i+1])
			i++
			start = i + 1
		case c == s.Quote && len(s.unescaped) == first:
			return text[start:i], i + 1
		case c == s.Quote:
			s.unescaped = append(s.unescaped, text[start:i]...)
			return s.unescaped[first:], i + 1
		case c <= '\r' && endsLine(text, i):
			s.breaks++
		}
	}
	s.end = unclosed
	return text[start:], i
}

// filled counts the cells that are more than spaces.
func (r row) filled() (n int) {
	for _, c := range r.cells {
		if len(trim(c.Text)) > 0 {
			n++
		}
	}
	return n
}

// blank reports whether a record is an empty line or bare separators. A lone ""
// is not: it is how a file of one column holds a NULL.
func (r row) blank() bool {
	for _, c := range r.cells {
		if len(trim(c.Text)) > 0 {
			return false
		}
	}
	return len(r.cells) > 1 || r.cells[0].Form == Null || len(r.cells[0].Text) > 0
}
