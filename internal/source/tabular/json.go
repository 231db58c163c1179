package tabular

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/csvscan"
)

const (
	notJSON = "its files cannot be read as JSON Lines"
	// maxDepth is the deepest that objects and arrays may nest.
	maxDepth = 64
	// betweenObjects has the bytes that are passed over there. A power cut can leave zeros, RFC 7464
	// puts a record separator, and where files were joined each may bring its byte-order mark.
	betweenObjects = " \t\r,\x00\x1e" + charset.BOM
)

// errTorn is a file's end within its last line's object.
var errTorn = errors.New("the last object is not whole")

// jsonRows gives a file's objects as rows. They may be one to a line, spread
// over lines, or the items of an array.
type jsonRows struct {
	*buffer
	inArray bool
	// names has each key in the order of its first use, and places the column of each spelling.
	names     []string
	spellings []string
	places    map[string]int

	row
	// separators has the places of the last object's outer braces, colons and commas.
	separators []int
}

func newJSONRows(b *buffer) *jsonRows { return &jsonRows{buffer: b, places: map[string]int{}} }

// seek goes to the next object, or returns io.EOF.
func (j *jsonRows) seek() error {
	for {
		if len(j.rest()) < 2 && !j.ended {
			if err := j.more(); err != nil {
				return err
			}
		}
		text := j.rest()
		switch {
		case len(text) == 0 && j.inArray:
			return j.problem("one of its files is a JSON array that is not closed", j.buffer.line, "wait until it is written, or mend it")
		case len(text) == 0:
			return io.EOF
		case text[0] == '{':
			return nil
		case text[0] == '[' && !j.inArray, text[0] == ']' && j.inArray:
			j.inArray = !j.inArray
		case csvscan.EndsLine(text, 0):
			j.buffer.line++
		case text[0] == 0 && j.buffer.line == 1 && len(j.names) == 0:
			return j.hasNUL(1, "utf-16be")
		case strings.IndexByte(betweenObjects, text[0]) < 0:
			line, _, _ := bytes.Cut(text, []byte("\n"))
			return j.problem(notJSON, j.buffer.line, "%s is not an object; write each row like {\"name\": 1}", quoted(line))
		}
		j.start++
	}
}

// frame returns the length of the object at the start of text, or 0 if it goes on.
func (j *jsonRows) frame(text []byte) (n, breaks int, err error) {
	j.separators = append(j.separators[:0], 0)
	for i, depth := 1, 1; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				switch text[i] {
				case '\\':
					i++
				case '\n':
					return 0, 0, j.malformed()
				}
			}
		case '{', '[':
			depth++
			if depth > maxDepth {
				return 0, 0, j.problem("one of its rows nests more than 64 deep", j.buffer.line, "flatten it, or look for a bracket that is never closed")
			}
		case '}', ']':
			depth--
			if depth == 0 {
				j.separators = append(j.separators, i)
				return i + 1, breaks, nil
			}
		case ':', ',':
			if depth == 1 {
				j.separators = append(j.separators, i)
			}
		case '\n':
			breaks++
		}
	}
	return 0, breaks, nil
}

func (j *jsonRows) malformed() error {
	line, _, _ := bytes.Cut(j.rest(), []byte("\n"))
	if bytes.HasPrefix(line, []byte("{\x00")) {
		return j.hasNUL(j.buffer.line, "utf-16le")
	}
	return j.problem(notJSON, j.buffer.line, "%s is not valid JSON; mend the line, or remove it", quoted(line))
}

// notFinite matches what Python and JavaScript write for numbers that JSON lacks.
var notFinite = regexp.MustCompile(`NaN|Infinity`)

// read goes to the next row. If it checks, it also holds the row to JSON's syntax.
func (j *jsonRows) read(check bool) error {
	if err := j.seek(); err != nil {
		return err
	}
	for {
		n, breaks, err := j.frame(j.rest())
		switch text := j.rest()[:n]; {
		case err != nil:
			return err
		case n == 0 && j.ended && breaks == 0 && !j.inArray:
			return errTorn
		case n == 0 && j.ended:
			return j.malformed()
		case n == 0:
			if err := j.more(); err != nil {
				return err
			}
		case check && !utf8.Valid(text):
			return j.problem(notUTF8, j.buffer.line, encodeHint)
		case check && !gjson.ValidBytes(text) && !gjson.ValidBytes(notFinite.ReplaceAll(text, []byte("0"))):
			return j.malformed()
		default:
			j.row.line = j.buffer.line
			j.advance(n, breaks)
			return j.split(text)
		}
	}
}

// split makes cells of the object that was framed last.
func (j *jsonRows) split(object []byte) error {
	clear(j.cells)
	for i := 0; i+2 < len(j.separators); i += 2 {
		key, value := bytes.TrimSpace(object[j.separators[i]+1:j.separators[i+1]]), bytes.TrimSpace(object[j.separators[i+1]+1:j.separators[i+2]])
		if len(value) == 0 || len(j.names) > MaxColumns {
			break
		}
		cell := &j.cells[j.column(key, i/2)]
		if cell.Text != nil {
			return j.problem("one of its rows has a key twice", j.row.line, "rename one %s; letter case does not tell them apart", key)
		}
		*cell = Cell{value, Literal}
		switch value[0] {
		case 'n':
			cell.Form = Null
		case '{', '[':
			cell.Form = Nested
		case '"':
			*cell = Cell{unquote(value), String}
		}
	}
	return nil
}

func unquote(value []byte) []byte {
	if len(value) < 2 || bytes.IndexByte(value, '\\') >= 0 {
		return []byte(gjson.ParseBytes(value).Str)
	}
	return value[1 : len(value)-1]
}

// column returns the place of a key, which is likely the guess.
func (j *jsonRows) column(key []byte, guess int) int {
	if guess < len(j.spellings) && j.spellings[guess] == string(key) {
		return guess
	}
	name := string(unquote(key))
	folded := strings.ToLower(cleanName(name))
	i, ok := j.places[folded]
	if !ok {
		i = len(j.names)
		j.places[folded] = i
		j.names = append(j.names, name)
		j.spellings = append(j.spellings, string(key))
		j.cells = append(j.cells, Cell{})
	}
	return i
}

// addJSON takes in all the rows, and a column for each new key.
func (s *survey) addJSON(rows *jsonRows) error {
	for {
		switch err := rows.read(true); {
		case errors.Is(err, errTorn):
			s.note(shortRow, rows.buffer.line, "the row is not whole, and is left out")
			return nil
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		if len(rows.names) > len(s.names) {
			if err := s.name(rows.names[len(s.names):]); err != nil {
				return err
			}
		}
		s.add(rows.row)
	}
}

// writeJSON writes the rows that the survey took.
func (w *writer) writeJSON(rows *jsonRows) error {
	for {
		err := rows.read(false)
		if errors.Is(err, errTorn) || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := w.write(rows.row); err != nil {
			return err
		}
	}
}
