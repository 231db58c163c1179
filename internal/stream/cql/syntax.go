package cql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/plan"
)

// Statement is a continuous query, parted into its SQL and what CQL adds to that.
type Statement struct {
	// SQL has spaces in place of the additions, so that its offsets are those of the user's text.
	SQL string

	windows []written
	selects []selectWord
}

// selectWord is a SELECT, and the output operator that follows it.
type selectWord struct {
	at int
	// outermost says that it is the first in no brackets.
	outermost bool
	emit      plan.Emit
	// emitAt is 0 if it has no operator.
	emitAt int
}

func (w selectWord) misplaced() error {
	return &sqltree.Problem{Position: w.emitAt, Message: fmt.Sprintf(
		"%v belongs to the whole query\nPut it after the first SELECT that is in no brackets, or that of a query which has a window of its own.", w.emit)}
}

// written is a window, and where it stands.
type written struct {
	plan.Window
	at int
	// after holds the offsets at which the name of its stream may begin.
	after []int
}

// IsContinuous reports whether the text has anything that plain SQL does not.
func (s Statement) IsContinuous() bool {
	return len(s.windows) > 0 || slices.ContainsFunc(s.selects, func(w selectWord) bool { return w.emitAt > 0 })
}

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
			w := selectWord{at: p.words[first].at, outermost: depth == 0 && selects == 1}
			p.operator(&w)
			s.selects = append(s.selects, w)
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
func (p *parser) operator(w *selectWord) {
	emit := plan.Emit(slices.Index([]string{"istream", "dstream", "rstream"}, p.peek(0)))
	if emit < 0 || slices.Contains([]string{",", ".", "from", "as", ""}, p.peek(1)) {
		return
	}
	w.emit, w.emitAt = emit, p.words[p.next].at
	p.blank(p.next, p.next+1)
	p.next++
	for i, depth := 0, 0; p.peek(0) == "(" && p.peek(i) != ""; i++ {
		depth += nesting(p.peek(i))
		if depth > 0 {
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
	if p.peek(0) != "[" || !isName(p.peek(-1)) && p.peek(-1) != ")" {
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

// nesting returns what a word adds to the depth of brackets.
func nesting(word string) int { return strings.Count("(", word) - strings.Count(")", word) }

// namesBefore returns the offsets before a word at which an item of FROM may begin, the nearest first.
// Those are of the words that may be its name and alias, and of the brackets that may hold its query.
func (p *parser) namesBefore(i int) (offsets []int) {
	const longest = len("a.b.c") + 3
	for i--; i >= 0 && len(offsets) < longest; i-- {
		if text := p.words[i].text; !isName(text) && text != "." && text != ")" {
			break
		}
		for depth := nesting(p.words[i].text); depth < 0 && i > 0; depth += nesting(p.words[i].text) {
			i--
		}
		offsets = append(offsets, p.words[i].at)
	}
	return offsets
}
