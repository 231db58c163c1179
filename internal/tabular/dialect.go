package tabular

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// sampleRows is how many rows at the top show a file's dialect and its header.
const sampleRows = 256

// Sniffer returns DuckDB's reading of lines that are all rows of one table.
type Sniffer func(lines []byte) (Dialect, error)

// sample is the top of a file in one dialect, without its blank rows.
type sample struct {
	Dialect
	rows []sampled
	// width is the commonest number of fields above one, and even counts the rows that have it.
	width, even int
}

type sampled struct {
	row
	raw []byte
	// apart says that a blank row is above it.
	apart bool
}

func sampleOf(head window, d Dialect) sample {
	s, split := sample{Dialect: d, width: 1}, newSplitter(&head, d)
	widths, apart, cells := map[int]int{}, false, 0
	for len(s.rows) < sampleRows && cells < 8*MaxColumns && split.next() == nil {
		if split.blank() {
			apart = true
			continue
		}
		s.rows, apart = append(s.rows, sampled{split.clone(), split.raw, apart}), false
		n := len(split.cells)
		if cells += n; n == 1 {
			continue
		}
		if widths[n]++; widths[n] > s.even {
			s.width, s.even = n, widths[n]
		}
	}
	return s
}

// isTable reports whether the delimiter parts columns, and is not just in some of a lone column's text.
func (s sample) isTable() bool {
	first := slices.IndexFunc(s.rows, func(r sampled) bool { return len(r.cells) == s.width })
	if s.even == 0 || len(s.rows[0].cells) > 1 {
		return s.even > 0
	}
	return s.even*2 > len(s.rows)-first && (s.even > 1 || s.rows[first].apart || len(s.rows) == 2 && s.width > 2)
}

func (s sample) lines() (text []byte) {
	for _, r := range s.rows {
		if len(r.cells) == s.width {
			text = append(append(text, bytes.TrimRight(r.raw, "\r\n")...), '\n')
		}
	}
	return text
}

var (
	otherQuoting = regexp.MustCompile(`\\"|(?m:^|[,;\t|])'[^'\n]*'(?:[,;\t|]|(?m:\r?$))`)
	looseComma   = regexp.MustCompile(`\D,|,\D`)
)

// dialect finds how a file's top is written. DuckDB's sniffer is misled by titles,
// footers and ragged rows, so it gets only the rows that split evenly, and settles
// what those leave open.
func (t *Table) dialect(head window) (sample, error) {
	d := Dialect{Quote: '"'}
	if t.set.Quote != nil {
		d.Quote = (*t.set.Quote + "\x00")[0]
	}
	d.Escape = (t.set.Escape + "\x00")[0]
	var best []sample
	for _, d.Delimiter = range strings.Split(cmp.Or(t.set.Delimiter, ",;\t|"), "") {
		if t.set.Delimiter == "" && !bytes.Contains(head.rest(), []byte(d.Delimiter)) {
			continue
		}
		switch s := sampleOf(head, d); {
		case t.set.Delimiter == "" && !s.isTable():
		case len(best) == 0 || s.even > best[0].even:
			best = []sample{s}
		case s.even == best[0].even:
			best = append(best, s)
		}
	}
	if d.Delimiter = ""; len(best) == 0 {
		best = []sample{sampleOf(head, d)}
	}
	if len(best) > 1 && best[0].Delimiter == "," && best[1].Delimiter != "|" {
		// The sniffer would take the comma, though it is as often within the fields.
		lines := best[1].lines()
		if _, below, _ := bytes.Cut(lines, []byte("\n")); looseComma.Match(below) || len(below) == 0 && looseComma.Match(lines) {
			return sample{}, head.problem("its delimiter is ambiguous; set delimiter", best[0].rows[0].line,
				"the rows split evenly at both %q and %q; set delimiter to one of them", ",", best[1].Delimiter)
		}
		best = best[1:]
	}
	top := head.rest()
	quoting := t.set.Quote == nil && t.set.Escape == "" && (bytes.Contains(top, []byte(`\"`)) || bytes.IndexByte(top, '\'') >= 0) && otherQuoting.Match(best[0].lines())
	if len(best) == 1 && !quoting {
		return best[0], nil
	}
	sniffed, err := t.sniff(bytes.ToValidUTF8(best[0].lines(), []byte("?")))
	if err != nil {
		return sample{}, err
	}
	d = best[max(0, slices.IndexFunc(best, func(s sample) bool { return s.Delimiter == sniffed.Delimiter }))].Dialect
	if quoting && sniffed.Quote != 0 && (d.Delimiter == "" || sniffed.Delimiter == d.Delimiter) {
		d.Quote, d.Escape = sniffed.Quote, sniffed.Escape
	}
	return sampleOf(head, d), nil
}
