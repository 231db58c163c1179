package cql

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/sqltree"
)

// Statement is a continuous query, parted into its SQL and what CQL adds to that.
type Statement struct {
	// SQL has spaces in place of the additions, so that its offsets are those of the user's text.
	SQL string

	emit    Emit
	emitAt  int
	windows []written
}

// written is a window, and where it stands.
type written struct {
	Window
	at int
	// after holds the offsets at which the name of its stream may begin.
	after []int
}

// IsContinuous reports whether the text has anything that plain SQL does not.
func (s Statement) IsContinuous() bool { return len(s.windows) > 0 || s.emitAt > 0 }

type word struct {
	at   int
	text string
}

type parser struct {
	words []word
	next  int
	text  []byte
	err   error
}

// Parse takes the windows and the output operator out of a query. What is wrong
// with them is a *sqltree.Problem.
func Parse(text string) (s Statement, err error) {
	p := &parser{text: []byte(text)}
	for at, t := range sqltree.Tokens(text) {
		p.words = append(p.words, word{at, t})
	}
	depth, selects := 0, 0
	for p.next < len(p.words) && p.err == nil {
		switch first := p.next; {
		case p.opensWindow():
			w := written{at: p.words[first].at, after: p.namesBefore(first)}
			w.Window = p.window()
			w.Text = text[w.at:p.end()]
			s.windows = append(s.windows, w)
			p.blank(first, p.next)
		case p.take("("):
			depth++
		case p.take(")"):
			depth--
		case p.take("select"):
			if depth == 0 {
				selects++
			}
			p.operator(&s, depth == 0 && selects == 1)
		default:
			p.next++
		}
	}
	s.SQL = string(p.text)
	return s, p.err
}

// peek returns a word that is so many ahead, folded, or "" past the end.
func (p *parser) peek(ahead int) string {
	if i := p.next + ahead; i >= 0 && i < len(p.words) {
		return sqltree.Fold(p.words[i].text)
	}
	return ""
}

func (p *parser) take(folded string) bool {
	if p.peek(0) != folded {
		return false
	}
	p.next++
	return true
}

// end returns the offset after the last word taken.
func (p *parser) end() int { return p.words[p.next-1].at + len(p.words[p.next-1].text) }

// failAt notes the first problem, at a word.
func (p *parser) failAt(i int, format string, args ...any) {
	at := len(p.text)
	if i < len(p.words) {
		at = p.words[i].at
	}
	if p.err == nil {
		p.err = &sqltree.Problem{Position: at, Message: fmt.Sprintf(format, args...)}
	}
}

func (p *parser) expect(folded, example string) {
	if !p.take(folded) {
		p.failAt(p.next, "%s is missing here\nWrite it like this: %s", strings.ToUpper(folded), example)
	}
}

func (p *parser) blank(from, to int) {
	for _, w := range p.words[from:to] {
		copy(p.text[w.at:], strings.Repeat(" ", len(w.text)))
	}
}

var isName = regexp.MustCompile(`^(?s:[A-Za-z_[:^ascii:]].*|".+")$`).MatchString

// operator takes ISTREAM or its kin after a SELECT, and the brackets that CQL's authors put around the list.
func (p *parser) operator(s *Statement, outermost bool) {
	emit := Emit(slices.Index([]string{"istream", "dstream", "rstream"}, p.peek(0)))
	if emit < 0 || slices.Contains([]string{",", ".", "from", "as", ""}, p.peek(1)) {
		return
	}
	if !outermost {
		p.failAt(p.next, "%v belongs to the whole query\nPut it after the first SELECT that is in no brackets.", emit)
	}
	s.emit, s.emitAt = emit, p.words[p.next].at
	p.blank(p.next, p.next+1)
	p.next++
	for i, depth := 0, 0; p.peek(0) == "(" && p.peek(i) != ""; i++ {
		if depth += strings.Count("(", p.peek(i)) - strings.Count(")", p.peek(i)); depth > 0 {
			continue
		}
		if p.peek(i+1) == "from" {
			p.blank(p.next, p.next+1)
			p.blank(p.next+i, p.next+i+1)
		}
		return
	}
}

// opensWindow tells a window from a list or an index, in which no two words stand side by side.
func (p *parser) opensWindow() bool {
	if p.peek(0) != "[" || !isName(p.peek(-1)) {
		return false
	}
	switch after := p.peek(2); p.peek(1) {
	case "now", "unbounded":
		return after == "]"
	case "range", "rows", "session", "partition":
		return isName(after) || strings.ContainsAny(after[:min(len(after), 1)], "0123456789'")
	}
	return false
}

// namesBefore returns the offsets of the words before one that may be a table's name and alias.
func (p *parser) namesBefore(i int) (offsets []int) {
	const longest = len("a.b.c") + 2
	for i--; i >= 0 && len(offsets) < longest && (isName(p.words[i].text) || p.words[i].text == "."); i-- {
		offsets = append(offsets, p.words[i].at)
	}
	return offsets
}

func (p *parser) window() (w Window) {
	first := p.next
	p.next++
	switch {
	case p.take("now"):
		w.Kind, w.Size = Sliding, 1
	case p.take("unbounded"):
		w.Kind = Unbounded
	case p.take("session"):
		if w.Kind, w.Size = Session, p.duration(); p.take("by") {
			w.By = p.names()
		}
	case p.take("range"):
		p.timeWindow(&w)
	default:
		const example = "[PARTITION BY clerk ROWS 5]"
		if p.take("partition") {
			p.expect("by", example)
			w.By = p.names()
		}
		p.expect("rows", example)
		if p.take("unbounded") {
			w = Window{Kind: Unbounded}
		} else {
			w.Kind, w.Size = Rows, p.rows()
		}
	}
	p.expect("]", "[RANGE 1 HOUR SLIDE 10 MINUTES ZONE 'Europe/Oslo']")
	if p.peek(0) == "sample" && !isName(p.peek(1)) {
		p.sample(&w)
	}
	if why := w.flaw(); why != "" {
		p.failAt(first, "%s", why)
	}
	return w
}

func (p *parser) timeWindow(w *Window) {
	if p.take("unbounded") {
		w.Kind = Unbounded
		return
	}
	if w.Kind, w.Size = Sliding, p.duration(); p.take("slide") {
		w.Kind, w.Slide = Hopping, p.duration()
	}
	if p.take("zone") {
		if name := p.peek(0); len(name) < 3 || name[0] != '\'' || name[len(name)-1] != '\'' {
			p.failAt(p.next, "a zone's name in single quotes is missing here\nWrite it like this: ZONE 'Asia/Shanghai'")
			return
		}
		w.Zone = strings.Trim(p.words[p.next].text, "'")
		p.next++
	}
}

func (p *parser) sample(w *Window) {
	p.next++
	first := p.next
	if w.Percent = p.number(); !(w.Percent > 0 && w.Percent <= 100) {
		p.failAt(first, "a sample must be above 0 and at most 100 percent")
	}
	if !p.take("%") {
		p.expect("percent", "SAMPLE 10 PERCENT BY station")
	}
	if p.take("by") {
		w.Stratum = p.name()
	}
}

var isNumber = regexp.MustCompile(`^\d[\d_]*$`).MatchString

func (p *parser) number() float64 {
	text := p.peek(0)
	if !isNumber(text) {
		p.failAt(p.next, "a number is missing here\nPut a space between a number and its unit, as in 10 MINUTES.")
		return 1
	}
	if p.next++; p.peek(0) == "." && isNumber(p.peek(1)) {
		text, p.next = text+"."+p.peek(1), p.next+2
	}
	n, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // one that is too large is infinite, and past every limit
	return n
}

func (p *parser) rows() int64 {
	first := p.next
	n := p.number()
	if n < 1 || n > maxRows || n != float64(int64(n)) {
		p.failAt(first, "a window holds a whole number of rows, from 1 to %d", maxRows)
		return 1
	}
	return int64(n)
}

var units = map[string]time.Duration{
	"millisecond": time.Millisecond, "second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// duration returns microseconds.
func (p *parser) duration() int64 {
	first := p.next
	n := p.number()
	unit, ok := units[strings.TrimSuffix(p.peek(0), "s")]
	if !ok {
		p.failAt(p.next, "a unit of time is missing here\nThe units are MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS and WEEKS.")
		return 1
	}
	p.next++
	micros := n*float64(unit.Microseconds()) + 0.5
	if micros < 1000 || micros > maxSpan+1 {
		p.failAt(first, "a window's times are from 1 millisecond to 3,660 days")
		return 1
	}
	return int64(micros)
}

func (p *parser) name() string {
	if !isName(p.peek(0)) {
		p.failAt(p.next, "a column's name is missing here")
		return ""
	}
	// A doubled quote ends one word and begins the next.
	name := p.words[p.next].text
	for p.next++; name[0] == '"' && strings.HasPrefix(p.peek(0), `"`) && p.words[p.next].at == p.end(); p.next++ {
		name += p.words[p.next].text
	}
	if name[0] == '"' {
		return strings.ReplaceAll(strings.TrimSuffix(name[1:], `"`), `""`, `"`)
	}
	return name
}

func (p *parser) names() []string {
	names := []string{p.name()}
	for p.take(",") {
		names = append(names, p.name())
	}
	return names
}
