package sqltype

import (
	"strconv"
	"strings"
)

// maxDepth keeps another node's text from overflowing the stack. DuckDB binds no type so deep.
const maxDepth = 1000

// Of returns the structure of a type as DuckDB spells it. Any other text is of the kind Unknown.
func Of(text string) Type {
	p := parser{rest: text}
	t := p.whole(0)
	if p.failed || p.rest != "" {
		return Type{}
	}
	return t
}

type parser struct {
	rest   string
	failed bool
}

// whole reads a type with the brackets that follow it.
func (p *parser) whole(depth int) Type {
	if depth > maxDepth {
		p.failed = true
		return Type{}
	}
	t := p.base(depth)
	for p.skip("[") {
		depth++
		p.failed = p.failed || depth > maxDepth
		t = Type{Kind: List, Members: []Member{{Type: t}}}
		if !p.skip("]") {
			t.Kind, t.Size = Array, p.number()
			p.expect("]")
		}
	}
	return t
}

func (p *parser) base(depth int) Type {
	if p.skip(Null) {
		return Type{Kind: Null}
	}
	t := Type{Kind: p.word()}
	if p.skip(" WITH TIME ZONE") {
		t.Kind += " WITH TIME ZONE"
	}
	if !p.skip("(") {
		p.failed = p.failed || t.Is(List, Array, Map, Decimal)
		return t
	}
	if t.Is(Decimal) {
		t.Size = p.number()
		p.expect(",")
		t.Scale = p.number()
	} else {
		p.item(&t, depth)
		for p.skip(", ") {
			p.item(&t, depth)
		}
	}
	p.expect(")")
	p.failed = p.failed || t.Is(Map) && len(t.Members) != 2
	return t
}

// item adds to a type the next of what it has in parentheses.
func (p *parser) item(t *Type, depth int) {
	switch t.Kind {
	case Enum, Geometry:
		t.Values = append(t.Values, p.quoted("'"))
	case Map, Tuple:
		t.Members = append(t.Members, Member{Type: p.whole(depth + 1)})
	case Struct, Union:
		name := p.name()
		p.expect(" ")
		t.Members = append(t.Members, Member{name, p.whole(depth + 1)})
	default:
		p.failed = true
	}
}

// skip passes over the prefix if it comes next. After a failure nothing does.
func (p *parser) skip(prefix string) bool {
	if p.failed || !strings.HasPrefix(p.rest, prefix) {
		return false
	}
	p.rest = p.rest[len(prefix):]
	return true
}

func (p *parser) expect(prefix string) { p.failed = !p.skip(prefix) }

func (p *parser) word() string {
	rest := strings.TrimLeftFunc(p.rest, func(r rune) bool {
		return r == '_' || '0' <= r && r <= '9' || 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z'
	})
	word := p.rest[:len(p.rest)-len(rest)]
	p.rest, p.failed = rest, p.failed || word == ""
	return word
}

func (p *parser) number() int {
	n, err := strconv.Atoi(p.word())
	p.failed = p.failed || err != nil
	return n
}

func (p *parser) name() string {
	if strings.HasPrefix(p.rest, `"`) {
		return p.quoted(`"`)
	}
	return p.word()
}

// quoted reads text between two quotes, in which a doubled one stands for itself.
func (p *parser) quoted(q string) string {
	var runs []string
	for p.skip(q) {
		run, rest, closed := strings.Cut(p.rest, q)
		runs = append(runs, run)
		p.rest, p.failed = rest, !closed
	}
	p.failed = p.failed || runs == nil
	return strings.Join(runs, q)
}
