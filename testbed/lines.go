package testbed

import (
	"bytes"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxKeyDepth is twice the depth of the deepest key that means anything.
const maxKeyDepth = 16

// keyLines tells where each key of a TOML text first appears, which the decoder forgets.
type keyLines struct {
	keys   [][]string // in the order of the text, each after its parent
	lineOf map[string]int
	// tooDeep is the line of the first key past maxKeyDepth, or 0.
	tooDeep int

	text         []byte
	offset, line int // both only advance, to keep the scan linear
}

// scanKeys stops quietly at a syntax error, which the decoder reports better.
func scanKeys(text []byte) *keyLines {
	k := &keyLines{lineOf: map[string]int{}, text: text, line: 1}
	var p unstable.Parser
	var section []string
	for p.Reset(text); k.tooDeep == 0 && p.NextExpression(); {
		if e := p.Expression(); e.Kind == unstable.KeyValue {
			k.assignment(section, e)
		} else {
			section = k.descend(nil, e)
		}
	}
	return k
}

func (k *keyLines) assignment(section []string, e *unstable.Node) {
	key := k.descend(section, e)
	for items := e.Value().Children(); k.tooDeep == 0 && items.Next(); {
		if items.Node().Kind == unstable.KeyValue {
			k.assignment(key, items.Node())
		}
	}
}

func (k *keyLines) descend(key []string, e *unstable.Node) []string {
	for parts := e.Key(); parts.Next(); {
		offset := int(parts.Node().Raw.Offset)
		k.line += bytes.Count(k.text[k.offset:offset], []byte("\n"))
		k.offset = offset
		key = under(key, string(parts.Node().Data))
		if len(key) > maxKeyDepth {
			k.tooDeep = k.line
			break
		}
		if id := keyID(key); k.lineOf[id] == 0 {
			k.lineOf[id] = k.line
			k.keys = append(k.keys, key)
		}
	}
	return key
}

func keyID(key []string) string { return strings.Join(key, "\xff") } // which no UTF-8 has

// of returns the line of a key, or else of the nearest section that would hold it.
func (k *keyLines) of(key []string) int {
	for ; len(key) > 0; key = key[:len(key)-1] {
		if line := k.lineOf[keyID(key)]; line != 0 {
			return line
		}
	}
	return 1
}

// at returns the last key that first appears on a line.
func (k *keyLines) at(line int) []string {
	for _, key := range slices.Backward(k.keys) {
		if k.of(key) == line {
			return key
		}
	}
	return nil
}

// below returns the keys that lie so many levels under a top-level section.
func (k *keyLines) below(section string, levels int) [][]string {
	return slices.DeleteFunc(slices.Clone(k.keys), func(key []string) bool { return key[0] != section || len(key) != levels+1 })
}
