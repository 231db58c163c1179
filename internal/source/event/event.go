// Package event turns a JSON object into the row of values that a stream stores, and judges
// from the events' times how far the stream has got. Times are in microseconds.
package event

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/vector"
)

const (
	// NoTime stands for a time or a mark that there is not.
	NoTime = math.MinInt64
	// MaxSize is the most bytes in an event.
	MaxSize = 256 << 10
	// MaxColumns is the most columns in a schema.
	MaxColumns = 1024

	maxDepth = 100
	// maxKeptKey is the longest name that a parser remembers.
	maxKeptKey = 256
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

// Redacted says why [Parser.Parse] refused an event, with none of its data. That suits a log, which others may read.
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
	// timeColumn and topicColumn are indexes, or -1.
	timeColumn, topicColumn int
	// keys has the last event's, in its order. A sender's events are alike, so this spares the maps.
	keys []key
	// local has the state of each column's local times.
	local []localTimes

	members []member
	fields  []field
	row     []vector.Value
}

// key is a member's name as it is written, and the index of its column or -1.
type key struct {
	raw    string
	column int
	exact  bool
}

// field is a column's value as JSON, or "".
type field struct {
	raw   string
	exact bool
}

// NewParser returns a parser for the events that devices and people send.
func NewParser(f Format) *Parser {
	count := len(f.Schema)
	p := &Parser{
		format: f, exact: map[string]int{}, folded: map[string]int{}, timeColumn: -1, topicColumn: -1,
		local: make([]localTimes, count), fields: make([]field, count), row: make([]vector.Value, count),
	}
	for i, c := range f.Schema {
		p.exact[c.Name], p.folded[strings.ToLower(c.Name)] = i, i
		p.local[i] = newLocalTimes(f.Zone)
		switch c.Name {
		case f.Time:
			p.timeColumn = i
		case f.TopicColumn:
			p.topicColumn = i
		}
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

// Parse returns the values of an event that arrives now, and its time, which is NoTime if the format
// has none. The row is good until the next call, and its texts are parts of the event. The topic
// is "" unless the event came by MQTT. An error may quote the event.
func (p *Parser) Parse(event, topic string, now int64) (row []vector.Value, at int64, err error) {
	escaped, err := p.read(event)
	if err != nil {
		return nil, NoTime, err
	}
	at = NoTime
	for i := range p.fields {
		c, raw, when := &p.format.Schema[i], p.fields[i].raw, int64(NoTime)
		value := &p.row[i]
		*value = vector.Value{}
		switch {
		case i == p.topicColumn && topic != "":
			value.Text = strings.ToValidUTF8(topic, "\ufffd")
		case raw == "" || raw == "null":
			value.Null = true
		case c.Type.IsTime():
			value.Int, when, err = parseTime(c.Type.kind, unquote(raw, escaped), p.format.TimeUnit, &p.local[i], now)
		default:
			err = p.parseValue(value, &c.Type, raw, escaped)
		}
		if err != nil {
			return nil, NoTime, rejectQuoting("field "+c.Name+" does not suit its type", "field %s is %s, which %v", c.Name, excerpt(raw), err)
		}
		if i == p.timeColumn {
			at = when
			if at == NoTime {
				return nil, NoTime, reject("it has no time in field %s", c.Name)
			}
		}
	}
	return p.row, at, nil
}

// read finds each column's value, and reports whether the event may have an escape in it.
func (p *Parser) read(event string) (escaped bool, err error) {
	if len(event) > MaxSize {
		return false, ErrTooLarge
	}
	p.members, escaped, err = readObject(p.members[:0], event)
	if err != nil {
		return false, err
	}
	clear(p.fields)
	for place, m := range p.members {
		k := p.keyAt(place, m.name)
		if k.column >= 0 && (k.exact || !p.fields[k.column].exact) {
			p.fields[k.column] = field{m.value, k.exact}
		}
	}
	return escaped, nil
}

// keyAt looks up the name of the member at a place in its object.
func (p *Parser) keyAt(place int, raw string) key {
	if place < len(p.keys) && p.keys[place].raw == raw {
		return p.keys[place]
	}
	name, k := unquote(raw, true), key{column: -1}
	if i, found := p.exact[name]; found {
		k.column, k.exact = i, true
	} else if i, found := p.folded[strings.ToLower(name)]; found {
		k.column = i
	}
	if place <= len(p.keys) && place < MaxColumns && len(raw) <= maxKeptKey {
		k.raw = strings.Clone(raw)
		if place == len(p.keys) {
			p.keys = append(p.keys, k)
		}
		p.keys[place] = k
	}
	return k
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
