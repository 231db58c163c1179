package tabular

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/csvscan"
)

// sampleRows is how many rows at the top show a file's dialect and its header.
const sampleRows = 256

// Sniffer returns DuckDB's reading of lines that are all rows of one table.
type Sniffer func(lines []byte) (Dialect, error)

// detector works out from the top of a CSV file what the settings leave open: its dialect,
// and where its header and its rows start.
type detector struct {
	set   Settings
	sniff Sniffer
	rules *valueRules
	notes *noteList
}

// head returns the whole lines at the top of a file, enough for a sample.
func (d *detector) head(b *buffer, finished func() bool) (buffer, error) {
	for {
		if err := b.more(); err != nil {
			return buffer{}, err
		}
		if b.ended || isEnoughToSample(b.rest()) {
			break
		}
	}
	head := *b
	if whole := b.start + bytes.LastIndexAny(b.rest(), "\r\n") + 1; whole < len(b.buf) && (!b.ended || !finished()) {
		head.buf = b.buf[:whole]
	}
	head.ended = true
	if first, _, _ := bytes.Cut(b.rest(), []byte("\n")); bytes.IndexByte(bytes.TrimRight(first, "\x00"), 0) >= 0 {
		return head, b.hasNUL(b.line, "utf-16le")
	}
	if d.set.Delimiter == "" && jsonStart.Match(b.rest()) {
		return head, b.problem("one of its files is JSON", b.line, "give it a name that ends in .jsonl, or set delimiter if it is CSV")
	}
	return head, nil
}

var jsonStart = regexp.MustCompile(`^(\[\s*)?\{\s*"[^"\n]*"\s*:`)

func isEnoughToSample(text []byte) bool {
	lineEnds := bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r"))
	return lineEnds > 32 || lineEnds > 0 && len(text) > MaxRow/16
}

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

func sampleOf(head buffer, dialect Dialect) sample {
	s := sample{Dialect: dialect, width: 1}
	records := newRecordReader(&head, dialect)
	widths, apart, cells := map[int]int{}, false, 0
	for len(s.rows) < sampleRows && cells < 8*MaxColumns {
		if err := records.next(); err != nil {
			break
		}
		if records.blank() {
			apart = true
			continue
		}
		s.rows = append(s.rows, sampled{records.clone(), records.raw, apart})
		apart = false
		width := len(records.cells)
		cells += width
		widths[width]++
		if width > 1 && widths[width] > s.even {
			s.width, s.even = width, widths[width]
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
func (d *detector) isOneNumber(at place, s sample) bool {
	if s.Delimiter != "," || d.set.Delimiter != "" || d.set.Decimal == "." || slices.ContainsFunc(s.rows, func(r sampled) bool {
		line := bytes.TrimSpace(r.raw)
		return len(line) == 0 || readNumber(line, comma).kind == 0
	}) {
		return false
	}
	if i := slices.IndexFunc(s.rows, func(r sampled) bool { return splitFraction.Match(r.raw) }); i >= 0 && d.set.Decimal == "" {
		d.notes.add(likelyFraction, at.at(s.rows[i].line, `%s is read as two columns; set decimal = "," if it is one number, or else delimiter = ","`, quoted(bytes.TrimSpace(s.rows[i].raw))))
	}
	return d.set.Decimal == ","
}

// dialect finds how a file's top is written. DuckDB's sniffer is misled by titles, footers
// and ragged rows, so it gets only the rows that split evenly, and decides what those leave open.
func (d *detector) dialect(head buffer) (sample, error) {
	candidates, err := ruleOutDecimalCommas(head.place, d.candidates(head))
	if err != nil {
		return sample{}, err
	}
	most := slices.MaxFunc(candidates, func(a, b sample) int { return a.even - b.even }).even
	best := slices.DeleteFunc(candidates, func(s sample) bool { return s.even < most })
	oddQuoting := d.set.Quote == nil && d.set.Escape == "" && bytes.ContainsAny(head.rest(), `\'`) && otherQuoting.Match(best[0].lines())
	if len(best) == 1 && !oddQuoting {
		return best[0], nil
	}
	sniffed, err := d.sniff(bytes.ToValidUTF8(best[0].lines(), []byte("?")))
	if err != nil {
		return sample{}, err
	}
	chosen := best[max(0, slices.IndexFunc(best, func(s sample) bool { return s.Delimiter == sniffed.Delimiter }))].Dialect
	if oddQuoting && sniffed.Quote != 0 && (chosen.Delimiter == "" || sniffed.Delimiter == chosen.Delimiter) {
		chosen.Quote, chosen.Escape = sniffed.Quote, sniffed.Escape
	}
	return sampleOf(head, chosen), nil
}

// candidates returns the top as each delimiter makes a table of it, or else as one column.
func (d *detector) candidates(head buffer) (candidates []sample) {
	oneColumn := Dialect{Quote: '"', Escape: firstByte(d.set.Escape)}
	if d.set.Quote != nil {
		oneColumn.Quote = firstByte(*d.set.Quote)
	}
	given := d.set.Delimiter != ""
	for delimiter := range strings.SplitSeq(cmp.Or(d.set.Delimiter, csvscan.Delimiters), "") {
		if !given && !bytes.Contains(head.rest(), []byte(delimiter)) {
			continue
		}
		dialect := oneColumn
		dialect.Delimiter = delimiter
		if s := sampleOf(head, dialect); given || s.isTable() {
			candidates = append(candidates, s)
		}
	}
	if len(candidates) == 0 || len(candidates) == 1 && d.isOneNumber(head.place, candidates[0]) {
		return []sample{sampleOf(head, oneColumn)}
	}
	return candidates
}

// firstByte returns 0 for an empty setting.
func firstByte(setting string) byte { return (setting + "\x00")[0] }

// ruleOutDecimalCommas drops the comma from the candidates if it is within the numbers of a file
// of semicolons or tabs. DuckDB's sniffer would take it for the delimiter.
func ruleOutDecimalCommas(at place, candidates []sample) ([]sample, error) {
	if len(candidates) < 2 || candidates[0].Delimiter != "," || candidates[1].Delimiter == "|" {
		return candidates, nil
	}
	commas, other := candidates[0], candidates[1]
	first, below, _ := bytes.Cut(other.lines(), []byte("\n"))
	decimal := !looseComma.Match(below) && (len(below) > 0 || !looseComma.Match(first))
	switch {
	case decimal && (other.even == commas.even || other.even*2 > commas.even && !bytes.Contains(first, []byte(","))):
		return candidates[1:], nil
	case other.even == commas.even:
		return nil, at.problem("its delimiter is ambiguous; set delimiter", commas.rows[0].line,
			"the rows split evenly at both %q and %q; set delimiter to one of them", ",", other.Delimiter)
	}
	return candidates, nil
}
