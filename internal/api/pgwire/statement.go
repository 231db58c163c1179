package pgwire

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/api/pgwire/pgcatalog"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/sql/sqltree"
)

// statement is one of a client's, sorted by what answers it: a command or a source.
type statement struct {
	// text is the query in it, and start how many characters of the client's text come before that.
	text     string
	start    int
	literals []literal
	// highest is the number of the last parameter in the text.
	highest int
	// params has each parameter's OID, or 0 where the client left it open.
	params []uint32
	// types has their DuckDB types, once those are found.
	types []string
	// size is about the bytes that it holds.
	size int

	command command
	// allowedIfFailed says that the command may run in a failed transaction.
	allowedIfFailed bool

	source source
	// tag is that of a source's rows, unless it is SELECT and their count.
	tag string
	// columns are those that the client was last told of, by which it will read any later rows.
	columns []api.Column
	// fixed says that they were told of the statement itself, and so hold for all its portals.
	fixed bool
}

// command changes a connection's state, and returns its tag.
type command func(c *conn, params []api.Param) (tag string, err error)

// source has rows.
type source interface {
	query(ctx context.Context, c *conn, req api.QueryRequest, out api.Rows) error
	describe(ctx context.Context, c *conn, req api.DescribeRequest) (api.Description, error)
}

type token struct {
	at   int
	text string
}

func (t token) end() int { return t.at + len(t.text) }

// parse cuts text into statements, and leaves the empty ones out.
func parse(text string) (statements []*statement, err error) {
	if len(text) > query.MaxSQL {
		return nil, query.ErrTooLong
	}
	if !utf8.ValidString(text) {
		return nil, failure(badEncoding, "the query is not UTF-8 text").hint("Set the client's encoding to UTF8.")
	}
	var tokens []token
	bytes, characters := 0, 0
	finish := func() error {
		if len(tokens) == 0 {
			return nil
		}
		characters += utf8.RuneCountInString(text[bytes:tokens[0].at])
		bytes = tokens[0].at
		st, err := (&parser{text: text, tokens: tokens, from: bytes, start: characters}).statement()
		statements, tokens = append(statements, st), nil
		return err
	}
	for at, t := range sqltree.Tokens(text) {
		if t != ";" {
			tokens = append(tokens, token{at, t})
		} else if err := finish(); err != nil {
			return nil, err
		}
	}
	if err := finish(); err != nil {
		return nil, err
	}
	return statements, nil
}

// parser reads the tokens of one statement.
type parser struct {
	text   string
	tokens []token
	// from is where the statement begins in the text, in bytes, and start is that in characters.
	from, start int
	// err is the first fault, after which nothing more is taken.
	err error
}

var writes = strings.Fields(`alter analyze attach call checkpoint cluster comment create delete detach do drop export grant import
	insert install load lock merge notify reassign refresh reindex revoke truncate update vacuum`)

func (p *parser) statement() (*statement, error) {
	var st *statement
	switch verb := sqltree.Fold(p.tokens[0].text); {
	case slices.Contains(writes, verb):
		remedy := sqltree.ReadOnlyRemedy(p.text[p.from:p.tokens[len(p.tokens)-1].end()])
		return refused(failure(readOnly, "edged is read-only, so it cannot run %s", strings.ToUpper(verb)).hint("%s", remedy)), nil
	case verb == "copy":
		return refused(failure(readOnly, "edged is read-only, and has no COPY in either direction").hint("For CSV, use psql --csv or `edged query --format csv`.")), nil
	case slices.Contains([]string{"prepare", "execute", "listen", "move"}, verb):
		return refused(failure(unsupported, "edged has no %s statement", strings.ToUpper(verb))), nil
	case p.take("explain"):
		st = p.explain()
	default:
		st = p.command()
		if st == nil {
			st = p.query()
		}
	}
	if len(p.tokens) > 0 {
		p.fail()
	}
	return st, p.err
}

// refused returns a statement that fails in its turn.
func refused(err error) *statement {
	return &statement{command: func(*conn, []api.Param) (string, error) { return "", err }}
}

// query takes the rest as a query, for the node to parse.
func (p *parser) query() *statement {
	if len(p.tokens) == 0 {
		p.fail()
		return &statement{}
	}
	at := p.tokens[0].at
	st := &statement{source: cluster{}, start: p.start + utf8.RuneCountInString(p.text[p.from:at])}
	for i, t := range p.tokens {
		if i > 0 && p.tokens[i-1].text == "$" && p.tokens[i-1].end() == t.at {
			if n, err := strconv.Atoi(t.text); err == nil && n > query.MaxParams {
				p.err = query.ErrManyParams
			} else if err == nil {
				st.highest = max(st.highest, n)
			}
		}
		if pgcatalog.Suggests(t.text, p.tokens[min(i+1, len(p.tokens)-1)].text) {
			st.source = introspection{}
		}
	}
	st.text = p.text[at:p.tokens[len(p.tokens)-1].end()]
	st.literals = literalsOf(p.tokens)
	p.tokens = nil
	return st
}

// take consumes the words if they come next.
func (p *parser) take(words ...string) bool {
	if p.err != nil || len(p.tokens) < len(words) {
		return false
	}
	for i, word := range words {
		if !sqltree.Same(p.tokens[i].text, word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

// takeAny consumes one of the phrases, and returns it or "".
func (p *parser) takeAny(phrases ...string) string {
	for _, phrase := range phrases {
		if p.take(strings.Fields(phrase)...) {
			return phrase
		}
	}
	return ""
}

func (p *parser) more() bool { return p.err == nil && len(p.tokens) > 0 }

// fail notes a syntax error at the next token.
func (p *parser) fail() {
	if p.more() {
		near := failure(syntaxError, "syntax error at or near %.80q", p.tokens[0].text)
		near.position = p.start + utf8.RuneCountInString(p.text[p.from:p.tokens[0].at]) + 1
		p.err = near
	} else if p.err == nil {
		p.err = failure(syntaxError, "syntax error at end of input")
	}
}

var word = regexp.MustCompile(`^[\w[:^ascii:]][\w$[:^ascii:]]*$`)

// name consumes a word, or what is between double quotes.
func (p *parser) name() (name string) {
	if p.more() && word.MatchString(p.tokens[0].text) {
		name, p.tokens = sqltree.Fold(p.tokens[0].text), p.tokens[1:]
	} else {
		name = p.quoted(`"`)
	}
	if name == "" || len(name) > maxName {
		p.fail()
	}
	return name
}

// quoted consumes text between quotes. A doubled quote has cut it into tokens that touch.
func (p *parser) quoted(quote string) string {
	var parts []string
	end := 0
	for p.more() && (parts == nil || p.tokens[0].at == end) {
		t := p.tokens[0]
		if len(t.text) < 2 || !strings.HasPrefix(t.text, quote) || !strings.HasSuffix(t.text, quote) {
			break
		}
		parts = append(parts, t.text[1:len(t.text)-1])
		end, p.tokens = t.end(), p.tokens[1:]
	}
	if parts == nil {
		p.fail()
	}
	return strings.Join(parts, quote)
}

// cluster is the source of a query over the cluster's tables.
type cluster struct{}

func (cluster) query(ctx context.Context, c *conn, req api.QueryRequest, out api.Rows) error {
	return c.session.Query(ctx, req, out)
}

func (cluster) describe(ctx context.Context, c *conn, req api.DescribeRequest) (api.Description, error) {
	return c.session.Describe(ctx, req)
}
