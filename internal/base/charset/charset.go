// Package charset turns the bytes that people give edged into text. Whatever reads a
// user's file, standard input or request calls it once, at the edge, so that inner code
// sees only UTF-8 with no byte-order mark in front.
//
// A byte-order mark decides the encoding. Without one, the bytes are in the encoding that
// the user named, or else are left as they are. None is ever guessed: the sniffers here
// serve only to word a refusal or a warning.
package charset

import (
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// BOM is the byte-order mark in UTF-8.
const BOM = "\ufeff"

// Encoding is that of text with no byte-order mark. The zero Encoding is UTF-8.
type Encoding struct{ other encoding.Encoding }

// Lookup returns the encoding of a name, as browsers know them.
func Lookup(name string) (Encoding, bool) {
	e, err := htmlindex.Get(strings.Replace(name, "latin-", "latin", 1))
	if err != nil || e == encoding.Replacement {
		return Encoding{}, false
	}
	if e == unicode.UTF8 {
		return Encoding{}, true
	}
	return Encoding{e}, true
}

// IsUTF8 reports whether the encoding leaves bytes as they are.
func (e Encoding) IsUTF8() bool { return e.other == nil }

// NewReader returns the text of r. Bytes that should be UTF-8 and are not pass through
// unchanged, so that the caller can say on which line they are.
func (e Encoding) NewReader(r io.Reader) io.Reader {
	var unmarked transform.Transformer = transform.Nop
	if !e.IsUTF8() {
		unmarked = e.other.NewDecoder()
	}
	return transform.NewReader(r, unicode.BOMOverride(unmarked))
}

// NewReader is [Encoding.NewReader] where the user can name no encoding.
func NewReader(r io.Reader) io.Reader { return Encoding{}.NewReader(r) }

// ReadAll returns the text of r, up to limit bytes of it.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(io.LimitReader(NewReader(r), limit))
}

// BOMSize returns the length of the UTF-8 mark at the start of text, or 0. It is for code that
// keeps offsets into the raw file, and for the marks that joined files have in their middle.
func BOMSize(text []byte) int {
	if len(text) >= len(BOM) && string(text[:len(BOM)]) == BOM {
		return len(BOM)
	}
	return 0
}

// TrimBOM returns text without the mark that [BOMSize] finds.
func TrimBOM(text []byte) []byte { return text[BOMSize(text):] }
