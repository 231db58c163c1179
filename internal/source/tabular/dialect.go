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
	// splitFraction matches what a pair of integers is seldom like: -0,5 and 1,05.
	splitFraction = regexp.MustCompile(`^(-0,|-?\d{1,3},0\d\d?\s*$)`)
)

// isOneNumber reports whether the commas of a sample are decimal marks. Pairs of
// integers look the same, so only the setting can say that they are.
func (t *Table) isOneNumber(at place, s sample) bool {
	if s.Delimiter != "," || t.set.Delimiter != "" || t.set.Decimal == "." || slices.ContainsFunc(s.rows, func(r sampled) bool {
		line := bytes.TrimSpace(r.raw)
		return len(line) == 0 || readNumber(line, comma).kind == 0
	}) {
		return false
	}
	if i := slices.IndexFunc(s.rows, func(r sampled) bool { return splitFraction.Match(r.raw) }); i >= 0 && t.set.Decimal == "" {
		t.Note(likelyFraction, at.at(s.rows[i].line, `%s is read as two columns; set decimal = "," if it is one number, or else delimiter = ","`, quoted(bytes.TrimSpace(s.rows[i].raw))))
	}
	return t.set.Decimal == ","
}

// dialect finds how a file's top is written. DuckDB's sniffer is misled by titles,
// footers and ragged rows, so it gets only the rows that split evenly, and settles
// what those leave open.
func (t *Table) dialect(head window) (sample, error) {
	d := Dialect{Quote: '"'}
	if t.set.Quote != nil {
		d.Quote = (*t.set.Quote + "\x00")[0]
	}
	d.Escape = (t.set.Escape + "\x00")[0]
	var tables []sample
	for _, d.Delimiter = range strings.Split(cmp.Or(t.set.Delimiter, ",;\t|"), "") {
		if t.set.Delimiter == "" && !bytes.Contains(head.rest(), []byte(d.Delimiter)) {
			continue
		}
		if s := sampleOf(head, d); t.set.Delimiter != "" || s.isTable() {
			tables = append(tables, s)
		}
	}
	if d.Delimiter = ""; len(tables) == 0 || len(tables) == 1 && t.isOneNumber(head.place, tables[0]) {
		tables = []sample{sampleOf(head, d)}
	}
	// The sniffer would take the comma, though it is as often within the fields.
	if len(tables) > 1 && tables[0].Delimiter == "," && tables[1].Delimiter != "|" {
		commas, other := tables[0], tables[1]
		first, below, _ := bytes.Cut(other.lines(), []byte("\n"))
		decimal := !looseComma.Match(below) && (len(below) > 0 || !looseComma.Match(first))
		switch {
		case decimal && (other.even == commas.even || other.even*2 > commas.even && !bytes.Contains(first, []byte(","))):
			tables = tables[1:]
		case other.even == commas.even:
			return sample{}, head.problem("its delimiter is ambiguous; set delimiter", commas.rows[0].line,
				"the rows split evenly at both %q and %q; set delimiter to one of them", ",", other.Delimiter)
		}
	}
	most := slices.MaxFunc(tables, func(a, b sample) int { return a.even - b.even }).even
	best := slices.DeleteFunc(tables, func(s sample) bool { return s.even < most })
	quoting := t.set.Quote == nil && t.set.Escape == "" && bytes.ContainsAny(head.rest(), `\'`) && otherQuoting.Match(best[0].lines())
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
