package tomlfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2/unstable"
)

// place is a key of the schema, as the file has named it.
type place struct {
	Key
	path Path
}

// keyChecker holds the file's keys to the schema, and notes their lines. The
// decoder's strict mode would not do: it matches keys in any letter case, so a
// stray "Level" would overwrite "level".
type keyChecker struct {
	*File
	schema Key
	text   []byte
	// items counts the sections so far in each list of them.
	items map[string]int
	// line is the line of offset. Both only advance, to keep the check linear.
	offset, line int
}

func (f *File) checkKeys(text []byte, schema Key) error {
	k := keyChecker{File: f, schema: schema, text: text, items: map[string]int{}, line: 1}
	top := place{Key: schema}
	current := top
	var p unstable.Parser
	// A syntax error ends the loop, and the decoder then reports it.
	p.Reset(text)
	for p.NextExpression() {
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
	switch {
	case err != nil, at.kind == section && e.Kind == unstable.Table:
		return at, err
	case at.kind == sections && e.Kind == unstable.ArrayTable:
		return k.nextItem(at), nil
	default:
		return at, k.wrongKind(at)
	}
}

func (k *keyChecker) nextItem(list place) place {
	k.items[list.path.String()]++
	item := k.lastItem(list)
	k.lines[item.path.String()] = k.line
	return item
}

func (k *keyChecker) lastItem(list place) place {
	return place{Section(list.name, list.keys...), list.path.Item(k.items[list.path.String()] - 1)}
}

func (k *keyChecker) assignment(from place, e *unstable.Node) error {
	at, err := k.descend(from, e)
	if err != nil {
		return err
	}
	return k.value(at, e.Value())
}

func (k *keyChecker) value(at place, v *unstable.Node) error {
	if !at.kind.admits(v.Kind) {
		return k.wrongKind(at)
	}
	var scalars []Scalar
	for items := v.Children(); items.Next(); {
		var err error
		switch item := items.Node(); {
		case at.kind == section:
			err = k.assignment(at, item)
		case at.kind == sections && item.Kind == unstable.InlineTable:
			k.advance(item)
			err = k.value(k.nextItem(at), item)
		case at.kind == Scalars && item.Kind != unstable.Array && item.Kind != unstable.InlineTable:
			scalars = append(scalars, Scalar{string(item.Data), Number.admits(item.Kind) || Bool.admits(item.Kind)})
		case at.kind != Texts || item.Kind != unstable.String:
			err = k.wrongKind(at)
		}
		if err != nil {
			return err
		}
	}
	if at.kind == Scalars {
		k.Lists = append(k.Lists, List{at.path, scalars})
	}
	return nil
}

func (k Kind) admits(value unstable.Kind) bool {
	switch value {
	case unstable.String:
		return k == Text
	case unstable.Bool:
		return k == Bool
	case unstable.Integer:
		return k == Integer || k == Number
	case unstable.Float:
		return k == Number
	case unstable.Array:
		return k == Texts || k == Scalars || k == sections
	default:
		return value == unstable.InlineTable && k == section
	}
}

func (k *keyChecker) advance(to *unstable.Node) {
	offset := max(k.offset, int(to.Raw.Offset))
	k.line += bytes.Count(k.text[k.offset:offset], []byte("\n"))
	k.offset = offset
}

// descend follows the parts of e's dotted key.
func (k *keyChecker) descend(at place, e *unstable.Node) (place, error) {
	for parts := e.Key(); parts.Next(); {
		if at.kind == sections && k.items[at.path.String()] > 0 {
			at = k.lastItem(at)
		}
		if at.kind != section {
			return at, k.wrongKind(at)
		}
		k.advance(parts.Node())
		name := string(parts.Node().Data)
		path := at.path.With(name)
		if !k.Has(path) {
			k.lines[path.String()], k.places[path.String()] = k.line, len(k.places)
		}
		i := slices.IndexFunc(at.keys, func(c Key) bool { return c.name == name || c.name == AnyName })
		if i < 0 {
			return at, k.Invalid(path, unknownKey).Fix("%s", k.suggest(at, name))
		}
		at = place{at.keys[i], path}
	}
	return at, nil
}

func (k *keyChecker) wrongKind(at place) error {
	err := k.Errorf(k.line, "%s must be %s", at.path, at.kind)
	switch heading := at.path.Heading(); {
	case at.keys == nil:
		return err.Fix("Write it like this: %s = %s", at.path[len(at.path)-1:], at.example)
	case at.kind == sections:
		return err.Fix("Start each with the line [[%s]], and put its keys below.", heading)
	case at.keys[0].name == AnyName && at.keys[0].kind == section:
		return err.Fix("Start each with a line like [%s].", heading.With(AnyName))
	default:
		return err.Fix("Start it with the line [%s], and put its keys below.", heading)
	}
}

// suggest returns the remedy for an unknown name in a section.
func (k *keyChecker) suggest(in place, name string) string {
	if k.schema.hasSetting(name) {
		return moveToTop
	}
	var known []string
	nearest, least := "", 3 // past two edits, it is another word
	for _, c := range in.keys {
		if c.kind == section && c.hasSetting(name) {
			return "Move it below a line [" + in.path.Heading().With(c.name).String() + "]."
		}
		known = append(known, c.name)
		if len(name) >= len(c.name)+least {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), c.name); d < least {
			nearest, least = c.name, d
		}
	}
	if nearest != "" {
		return "Did you mean " + nearest + "?"
	}
	return "The keys here are: " + strings.Join(known, ", ") + "."
}
