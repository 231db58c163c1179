// Package event turns a JSON object into the line of CSV that a stream stores,
// and judges from the events' times how far the stream has got. Whatever it
// accepts, DuckDB reads back as the declared types. Times are in microseconds.
package event

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

const (
	// NoTime stands for a time or a mark that there is not.
	NoTime = math.MinInt64
	// MaxSize is the most bytes in an event.
	MaxSize = 256 << 10
	// MaxColumns is the most columns in a schema.
	MaxColumns = 1024
	// MaxLine bounds an event's line. Quoting at most doubles the event and a topic of
	// 64 KiB, and no other value grows by more than 50 bytes. An event's size counts the quotes that NaN gets.
	MaxLine = 768 << 10

	maxDepth = 100
	// quoted is how many characters of a value an error shows.
	quoted = 60
)

// ErrTooLarge is the error for an event of more than MaxSize bytes.
var ErrTooLarge = reject("it is larger than %d KiB", MaxSize>>10)

// rejection is why an event is refused.
type rejection struct {
	// full may quote the event, and redacted does not.
	full, redacted string
}

func (r *rejection) Error() string { return r.full }

// reject returns an error whose text holds nothing of the event.
func reject(format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	return &rejection{text, text}
}

// rejectQuoting returns an error that quotes the event. [Redacted] gives redacted in its place.
func rejectQuoting(redacted, format string, args ...any) error {
	return &rejection{fmt.Sprintf(format, args...), redacted}
}

// Redacted says why [Parser.Append] refused an event, with none of its data. That suits a log, which others may read.
func Redacted(err error) string {
	if r, ok := errors.AsType[*rejection](err); ok {
		return r.redacted
	}
	return "it does not suit the stream"
}

// Column is a field of the events.
type Column struct {
	Name string
	Type Type
}

// Format says how a stream's events are read.
type Format struct {
	Schema []Column
	// Time names the column that holds an event's time, as the schema spells it, or is "".
	Time string
	// TopicColumn likewise names the one that gets the MQTT topic.
	TopicColumn string
	// TimeUnit is that of times given as numbers. If it is 0, they are refused.
	TimeUnit time.Duration
	// Zone is that of times written with none. Nil is UTC.
	Zone *time.Location
}

// Parser reads events. It is not safe for concurrent use.
type Parser struct {
	format Format
	// fromQuery says that a value of the type JSON comes as its text.
	fromQuery bool
	// exact and folded give a column's index by its name.
	exact, folded map[string]int
	fields        []field
}

type field struct {
	gjson.Result
	exact bool
}

// NewParser returns a parser for the events that devices and people send.
func NewParser(f Format) *Parser {
	p := &Parser{format: f, exact: map[string]int{}, folded: map[string]int{}, fields: make([]field, len(f.Schema))}
	for i, c := range f.Schema {
		p.exact[c.Name], p.folded[strings.ToLower(c.Name)] = i, i
	}
	if f.Zone == nil {
		p.format.Zone = time.UTC
	}
	return p
}

// NewResultParser returns one for a query's results. Their times are in UTC
// already, and a value of the type JSON comes as its text.
func NewResultParser(f Format) *Parser {
	f.Zone = time.UTC
	p := NewParser(f)
	p.fromQuery = true
	return p
}

// Append adds an event's values to line, each followed by a comma, and returns its
// time, which is NoTime if the format has none. The topic is "" unless the event
// came by MQTT. An error leaves line as it was, and may quote the event.
func (p *Parser) Append(line, event []byte, topic string) (_ []byte, at int64, err error) {
	if err := p.read(event, topic); err != nil {
		return line, NoTime, err
	}
	out, at := line, int64(NoTime)
	for i := range p.fields {
		c, v, when := &p.format.Schema[i], &p.fields[i].Result, int64(NoTime)
		if v.Type != gjson.Null {
			out, when, err = p.value(out, &c.Type, v)
			if err != nil {
				return line, NoTime, rejectQuoting("field "+c.Name+" does not suit its type", "field %s is %s, which %v", c.Name, excerpt(v.Raw), err)
			}
		}
		if c.Name == p.format.Time {
			at = when
			if at == NoTime {
				return line, NoTime, reject("it has no time in field %s", c.Name)
			}
		}
		out = append(out, ',')
	}
	return out, at, nil
}

// read finds each column's value.
func (p *Parser) read(event []byte, topic string) error {
	if len(event) > MaxSize {
		return ErrTooLarge
	}
	text := string(event)
	if err := checkJSON(text); err != nil {
		text = quoteNonFinite(text)
		if len(text) > MaxSize || checkJSON(text) != nil {
			return err
		}
	}
	object := gjson.Parse(text)
	if !object.IsObject() {
		return rejectQuoting("it is not a JSON object", "it is not a JSON object: %s", excerpt(text))
	}
	clear(p.fields)
	object.ForEach(func(key, value gjson.Result) bool {
		i, exact := p.exact[key.Str]
		found := exact
		if !found {
			i, found = p.folded[strings.ToLower(key.Str)]
		}
		if found && (exact || !p.fields[i].exact) {
			p.fields[i] = field{value, exact}
		}
		return true
	})
	if topic != "" && p.format.TopicColumn != "" {
		p.fields[p.exact[p.format.TopicColumn]].Result = gjson.Result{Type: gjson.String, Str: strings.ToValidUTF8(topic, "\ufffd")}
	}
	return nil
}

func checkJSON(text string) error {
	switch {
	case !utf8.ValidString(text):
		return reject("it is not UTF-8")
	case tooDeep(text):
		return reject("it is nested more than %d deep", maxDepth)
	case !gjson.Valid(text):
		// The flaw may lie past what is quoted.
		if e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok && e.Offset > quoted {
			return rejectQuoting("it is not valid JSON", "it is not valid JSON at byte %d: %v", e.Offset, e)
		}
		return rejectQuoting("it is not valid JSON", "it is not valid JSON: %s", excerpt(text))
	}
	return nil
}

// textOrNonFinite matches a text too, so that nothing within one is taken for a value.
var textOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?(?i:nan|inf(?:inity)?)`)

// quoteNonFinite makes JSON of the NaN and Infinity that Python and C's printf write bare.
func quoteNonFinite(text string) string {
	return textOrNonFinite.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return `"` + token + `"`
	})
}

// tooDeep guards the stacks of the validator and of DuckDB's JSON functions.
func tooDeep(text string) bool {
	if len(text) <= maxDepth || strings.Count(text, "[")+strings.Count(text, "{") <= maxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(text) && depth <= maxDepth; i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == '[' || c == '{'):
			depth++
		case !inString && (c == ']' || c == '}'):
			depth--
		}
	}
	return depth > maxDepth
}

func excerpt(text string) string {
	text = strings.TrimSpace(text)
	if text == "" {
		return "nothing"
	}
	if short := fmt.Sprintf("%.*s", quoted, text); short != text {
		text = short + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}
