package config

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A key is a place in the file and the kind of value that belongs there. A key
// of no kind is reserved for a feature that this version lacks.
type key struct {
	name    string
	kind    unstable.Kind
	example string
	keys    []key
}

// anyName stands for a name of the user's choosing.
const anyName = "NAME"

func section(name string, keys ...key) key {
	return key{name: name, kind: unstable.InlineTable, keys: keys}
}

func setting(name string, kind unstable.Kind, example string) key {
	return key{name: name, kind: kind, example: example}
}

func reserved(name string) key { return key{name: name} }

var schema = section("",
	setting("listen", unstable.String, `"0.0.0.0:7420"`),
	setting("peers", unstable.Array, `["192.0.2.7:7420"]`),
	setting("advertise", unstable.Array, `["192.0.2.9:7420"]`),
	setting("mdns", unstable.Bool, `false`),
	setting("memory_limit", unstable.String, `"256MB"`),
	section("links", section(anyName, setting("rate", unstable.String, `"5Mbit"`))),
	section("tables", section(anyName,
		setting("path", unstable.String, `"visits/*.csv"`),
		setting("nulls", unstable.Array, `["NA"]`),
		setting("delimiter", unstable.String, `";"`),
		setting("decimal", unstable.String, `","`),
		setting("encoding", unstable.String, `"latin-1"`),
		setting("skip", unstable.Integer, `2`),
		setting("header", unstable.Bool, `false`),
		setting("date_format", unstable.String, `"%d/%m/%Y"`),
		setting("level", unstable.Integer, `1`),
		setting("allow", unstable.Array, `["tag:clinic", "lab"]`),
		setting("replica", unstable.String, `"north"`),
		section("columns", section(anyName,
			setting("type", unstable.String, `"VARCHAR"`),
			reserved("level"), reserved("allow"))),
		reserved("release"), reserved("table"))),
	reserved("streams"), reserved("offload"), reserved("commands"),
	reserved("http_listen"), reserved("pg_listen"),
)

var kindNames = map[unstable.Kind]string{
	unstable.String:      "text in quotes",
	unstable.Array:       "a list of texts in quotes",
	unstable.Bool:        "true or false",
	unstable.Integer:     "a whole number",
	unstable.InlineTable: "a section",
}

// keyPath is a key's full name, from the top of the file.
type keyPath []string

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (p keyPath) String() string {
	parts := slices.Clone(p)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = strconv.Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

func (p keyPath) with(names ...string) keyPath { return slices.Concat(p, names) }

// lines holds the line on which each key first appears.
type lines map[string]int

func (l lines) of(p keyPath) int { return l[p.String()] }

// place is a key of the schema, as the file has named it.
type place struct {
	key
	path keyPath
}

// keyChecker holds the file's keys to the schema, and notes their lines. The
// decoder's strict mode would not do: it matches keys in any letter case, so a
// stray "Level" would overwrite "level".
type keyChecker struct {
	*Config
	text []byte
	// line is the line of offset. Both only advance, to keep the check linear.
	offset, line int
}

func (c *Config) checkKeys(text []byte) error {
	k := keyChecker{Config: c, text: text, line: 1}
	top := place{key: schema}
	current := top
	var p unstable.Parser
	// A syntax error ends the loop, and the decoder then reports it.
	for p.Reset(text); p.NextExpression(); {
		var err error
		if e := p.Expression(); e.Kind == unstable.KeyValue {
			err = k.assignment(current, e)
		} else {
			current, err = k.heading(top, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (k *keyChecker) heading(top place, e *unstable.Node) (place, error) {
	at, err := k.descend(top, e)
	if err == nil && (at.keys == nil || e.Kind == unstable.ArrayTable) {
		err = k.wrongKind(at)
	}
	return at, err
}

func (k *keyChecker) assignment(from place, e *unstable.Node) error {
	at, err := k.descend(from, e)
	if err != nil {
		return err
	}
	if e.Value().Kind != at.kind {
		return k.wrongKind(at)
	}
	for items := e.Value().Children(); items.Next(); {
		if item := items.Node(); item.Kind == unstable.KeyValue {
			if err := k.assignment(at, item); err != nil {
				return err
			}
		} else if item.Kind != unstable.String {
			return k.wrongKind(at)
		}
	}
	return nil
}

// descend follows the parts of e's dotted key.
func (k *keyChecker) descend(at place, e *unstable.Node) (place, error) {
	for parts := e.Key(); parts.Next(); {
		if at.keys == nil {
			return at, k.wrongKind(at)
		}
		name, offset := string(parts.Node().Data), int(parts.Node().Raw.Offset)
		k.line += strings.Count(string(k.text[k.offset:offset]), "\n")
		k.offset = offset
		path := at.path.with(name)
		if k.lines.of(path) == 0 {
			k.lines[path.String()] = k.line
		}
		i := slices.IndexFunc(at.keys, func(c key) bool { return c.name == name || c.name == anyName })
		if i < 0 {
			return at, k.invalid(path, "is an unknown key").Fix("%s", suggest(at.key, name))
		}
		at = place{at.keys[i], path}
		if at.kind == unstable.Invalid {
			return at, k.Errorf(k.line, "this version of edged does not support %s", path).
				Fix("Remove it, since it would have no effect.")
		}
	}
	return at, nil
}

func (k *keyChecker) wrongKind(at place) error {
	err := k.Errorf(k.line, "%s must be %s", at.path, kindNames[at.kind])
	switch {
	case at.keys == nil:
		return err.Fix("Write it like this: %s = %s", at.name, at.example)
	case at.keys[0].name == anyName:
		return err.Fix("Start each with a line like [%s].", at.path.with(anyName))
	default:
		return err.Fix("Start it with the line [%s], and put its keys below.", at.path)
	}
}

// suggest returns the remedy for an unknown name in a section.
func suggest(in key, name string) string {
	if slices.ContainsFunc(schema.keys, func(c key) bool { return c.name == name && c.example != "" }) {
		return "Move it above the first [section] of the file."
	}
	var known []string
	nearest, least := "", 3 // past two edits, it is another word
	for _, c := range in.keys {
		if c.kind == unstable.Invalid {
			continue
		}
		known = append(known, c.name)
		if d := levenshtein.ComputeDistance(strings.ToLower(name), c.name); d < least {
			nearest, least = c.name, d
		}
	}
	if nearest != "" {
		return "Did you mean " + nearest + "?"
	}
	return "The keys here are: " + strings.Join(known, ", ") + "."
}

func (c *Config) syntaxError(err error) error {
	line := 1
	if e, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = e.Position()
	}
	return c.Errorf(line, "%s", strings.TrimPrefix(err.Error(), "toml: ")).
		Fix(`Correct the line: the file is TOML in UTF-8, with each key once and text in "straight quotes".`)
}
