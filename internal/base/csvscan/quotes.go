package csvscan

import "bytes"

// nextQuote reads a quoted field's content from i, up to its closing quote, an escape, or the
// end of the text. An escape, which may be a quote too, makes the byte after it plain.
func (d *Dialect) nextQuote(text []byte, i int) (at int, isEscape bool) {
	if d.Escape == 0 {
		n := bytes.IndexByte(text[i:], d.Quote)
		if n < 0 {
			return len(text), false
		}
		i += n
		return i, i+1 < len(text) && text[i+1] == d.Quote
	}
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case c != d.Quote && c != d.Escape:
		case i+1 < len(text) && (text[i+1] == d.Quote || text[i+1] == c):
			return i, true
		case c == d.Quote:
			return i, false
		}
	}
	return i, false
}

// closingQuote returns the place of the quote that ends a field whose content goes on at i, or len(text).
func (d *Dialect) closingQuote(text []byte, i int) int {
	for {
		at, isEscape := d.nextQuote(text, i)
		if !isEscape {
			return at
		}
		i = at + 2
	}
}
