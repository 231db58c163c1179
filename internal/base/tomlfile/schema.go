package tomlfile

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is the kind of value that a key takes. Its text is for messages.
type Kind string

// The kinds of value.
const (
	Text    Kind = "text in quotes"
	Texts   Kind = "a list of texts in quotes"
	Bool    Kind = "true or false"
	Integer Kind = "a whole number"
	Number  Kind = "a number"
	Scalars Kind = "a list of numbers, booleans or texts in quotes"

	section  Kind = "a section"
	sections Kind = "a list of sections"
)

// AnyName stands for a name of the user's choosing.
const AnyName = "NAME"

// Key is a place in a file and the kind of value that belongs there.
type Key struct {
	name    string
	kind    Kind
	example string
	keys    []Key
}

// Section is a key that holds others. A schema is a section with no name.
func Section(name string, keys ...Key) Key { return Key{name: name, kind: section, keys: keys} }

// Sections is a section that may come many times, as [[name]].
func Sections(name string, keys ...Key) Key { return Key{name: name, kind: sections, keys: keys} }

// Setting is a key with a value. The example is in TOML.
func Setting(name string, kind Kind, example string) Key {
	return Key{name: name, kind: kind, example: example}
}

// Name returns the key's name within its section.
func (k Key) Name() string { return k.name }

func (k Key) hasSetting(name string) bool {
	return slices.ContainsFunc(k.keys, func(c Key) bool { return c.name == name && c.example != "" })
}

// Path is a key's full name, from the top of the file.
type Path []string

// itemPrefix starts a part that is a place in a list. It is not UTF-8, so no key has it.
const itemPrefix = "\xff"

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// With returns the path of a key below p.
func (p Path) With(names ...string) Path { return slices.Concat(p, names) }

// Item returns the path of one of a list of sections. i counts from 0, and prints from 1.
func (p Path) Item(i int) Path { return p.With(itemPrefix + strconv.Itoa(i+1)) }

func (p Path) String() string {
	var b strings.Builder
	for _, part := range p {
		if number, ok := strings.CutPrefix(part, itemPrefix); ok {
			b.WriteString("[" + number + "]")
		} else if bareKey.MatchString(part) {
			b.WriteString("." + part)
		} else {
			b.WriteString("." + strconv.Quote(part))
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// Heading returns p as a section's first line spells it.
func (p Path) Heading() Path {
	return slices.DeleteFunc(slices.Clone(p), func(part string) bool { return strings.HasPrefix(part, itemPrefix) })
}
