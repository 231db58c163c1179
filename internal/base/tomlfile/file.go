// Package tomlfile reads a TOML file that a person wrote. It holds each key to a
// schema and remembers its line, so that every error can give a line and a remedy.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/edged/edged/internal/base/charset"
	"github.com/edged/edged/internal/base/fault"
)

// MaxSize is the most bytes that a file may have.
const MaxSize = 1 << 20

// Read returns a file's text. What is acted on must not
// come back empty after a power cut, so the file is synced first.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	syncFile(path)
	text, err := charset.ReadAll(f, MaxSize+1)
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is too large", path)
	}
	return text, err
}

// syncFile writes nothing if the file is on the disk already.
func syncFile(path string) {
	target, _ := filepath.EvalSymlinks(path) // a file that is gone needs no syncing
	for _, name := range []string{target, filepath.Dir(target), filepath.Dir(path)} {
		if f, err := os.Open(name); err == nil {
			_ = f.Sync() // a read-only disk has nothing to lose
			f.Close()
		}
	}
}

// File is what decoding loses of a file: the lines of its keys, and their order.
type File struct {
	name  string
	lines map[string]int
	// places numbers the keys in the order of their first appearance.
	places map[string]int
	// Lists holds the keys of the kind Scalars, in the file's order.
	Lists []List
}

// List is a key of the kind Scalars, with its values.
type List struct {
	Path   Path
	Values []Scalar
}

// Scalar is a value's text. Bare marks a number or a boolean, spelled as in the file.
type Scalar struct {
	Text string
	Bare bool
}

// Decode holds the text of the named file to the schema, and decodes it into doc.
func Decode[T any](name string, text []byte, schema Key, doc *T) (*File, error) {
	f := &File{name: name, lines: map[string]int{}, places: map[string]int{}}
	if err := f.checkKeys(text, schema); err != nil {
		return nil, err
	}
	if err := toml.Unmarshal(text, doc); err != nil {
		line := 1
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = e.Position()
		}
		return nil, f.Errorf(line, "%s", strings.TrimPrefix(err.Error(), "toml: ")).Fix("%s", remedy(text, line, err))
	}
	return f, nil
}

// remedy says how to mend a line that is not TOML.
func remedy(text []byte, number int, err error) string {
	lines := bytes.SplitN(text, []byte("\n"), number+1)
	switch line := bytes.TrimSuffix(lines[min(number, len(lines))-1], []byte("\r")); {
	case !charset.LooksLikeUTF8(line):
		return "Save the file as UTF-8."
	case bytes.IndexByte(line, '\r') >= 0:
		return "Save the file with the line endings of Linux or Windows."
	case bytes.IndexByte(line, '\\') >= 0 && (strings.Contains(err.Error(), "escape") || strings.Contains(err.Error(), "hex") || strings.Contains(err.Error(), "unicode")):
		return useSlashes
	case bytes.ContainsRune(line, '\u00a0'):
		return "Type the line again: it has a no-break space, as text from a web page does."
	}
	return `Correct the line: the file is TOML in UTF-8, with each key once and text in "straight quotes".`
}

// Line returns the line on which a key first appears, or 0.
func (f *File) Line(key Path) int { return f.lines[key.String()] }

// Place orders keys as the file does, those on one line too.
func (f *File) Place(key Path) int { return f.places[key.String()] }

// Has reports whether the file sets a key.
func (f *File) Has(key Path) bool { return f.Line(key) != 0 }

// Errorf returns a [fault.Invalid] error about a line.
func (f *File) Errorf(line int, format string, args ...any) *fault.Error {
	return fault.New(fault.Invalid, "%s, line %d: %s", f.name, line, fmt.Sprintf(format, args...))
}

// Invalid returns an error whose cause is the key followed by the predicate. A
// key that is not in the file has the line of its section.
func (f *File) Invalid(key Path, predicate string, args ...any) *fault.Error {
	at := key
	for len(at) > 0 && !f.Has(at) {
		at = at[:len(at)-1]
	}
	return f.Errorf(max(1, f.Line(at)), "%s %s", key, fmt.Sprintf(predicate, args...))
}
