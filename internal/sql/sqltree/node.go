// Package sqltree holds DuckDB's syntax trees, as json_serialize_sql writes them.
//
// A tree must go back to DuckDB with every field intact, also those that we do
// not know, so it is kept as generic JSON. Nodes are immutable: an edit copies
// the path to the root and shares the rest, so a pointer identifies a subtree.
package sqltree

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
)

type kind uint8

const (
	kindLiteral kind = iota // a number or a boolean
	kindString
	kindList
	kindObject
)

// Node is a JSON value. The nil Node is null, and every method accepts it.
type Node struct {
	kind kind
	text string
	keys []string
	vals []*Node
}

// Decode reads a JSON document.
func Decode(data []byte) (*Node, error) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	return decode(dec)
}

func decode(dec *json.Decoder) (*Node, error) {
	tok, err := dec.Token()
	if err != nil || tok == nil {
		return nil, err
	}
	switch tok := tok.(type) {
	case string:
		return String(tok), nil
	case json.Delim:
		n := &Node{kind: kindList}
		if tok == '{' {
			n.kind = kindObject
		}
		for dec.More() {
			if n.kind == kindObject {
				key, err := decode(dec)
				if err != nil {
					return nil, err
				}
				n.keys = append(n.keys, key.text)
			}
			val, err := decode(dec)
			if err != nil {
				return nil, err
			}
			n.vals = append(n.vals, val)
		}
		_, err := dec.Token()
		return n, err
	default:
		return &Node{text: fmt.Sprint(tok)}, nil
	}
}

// JSON returns the node as a document.
func (n *Node) JSON() string { return string(n.appendJSON(nil)) }

func (n *Node) appendJSON(b []byte) []byte {
	if n == nil {
		return append(b, "null"...)
	}
	brackets := "[]"
	switch n.kind {
	case kindLiteral:
		return append(b, n.text...)
	case kindString:
		if !strings.ContainsFunc(n.text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			return append(append(append(b, '"'), n.text...), '"')
		}
		quoted, _ := json.Marshal(n.text) // a string always encodes
		return append(b, quoted...)
	case kindObject:
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i, v := range n.vals {
		if i > 0 {
			b = append(b, ',')
		}
		if n.kind == kindObject {
			b = append(String(n.keys[i]).appendJSON(b), ':')
		}
		b = v.appendJSON(b)
	}
	return append(b, brackets[1])
}

// String returns a JSON string.
func String(s string) *Node { return &Node{kind: kindString, text: s} }

// List returns a JSON array.
func List(items ...*Node) *Node { return &Node{kind: kindList, vals: items} }

// Strings returns a JSON array of strings.
func Strings(items ...string) *Node {
	n := List()
	for _, s := range items {
		n.vals = append(n.vals, String(s))
	}
	return n
}

// Get follows a path of keys. It returns nil where the path ends early.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		i := slices.Index(n.keys, key)
		if i < 0 {
			return nil
		}
		n = n.vals[i]
	}
	return n
}

// Text returns the scalar at path, or "".
func (n *Node) Text(path ...string) string {
	if n = n.Get(path...); n == nil {
		return ""
	}
	return n.text
}

// Bool reports whether the value at path is true.
func (n *Node) Bool(path ...string) bool { return n.Text(path...) == "true" }

// Items returns the array at path. The caller must not change it.
func (n *Node) Items(path ...string) []*Node {
	if n = n.Get(path...); n == nil || n.kind != kindList {
		return nil
	}
	return slices.Clip(n.vals)
}

// Texts returns the array of scalars at path.
func (n *Node) Texts(path ...string) []string {
	var out []string
	for _, item := range n.Items(path...) {
		out = append(out, item.Text())
	}
	return out
}

// With returns a copy of the object with one field set.
func (n *Node) With(key string, val *Node) *Node {
	out := &Node{kind: kindObject}
	if n != nil {
		out.keys, out.vals = slices.Clip(n.keys), slices.Clone(n.vals)
	}
	if i := slices.Index(out.keys, key); i >= 0 {
		out.vals[i] = val
	} else {
		out.keys, out.vals = append(out.keys, key), append(out.vals, val)
	}
	return out
}

// Map returns the node with f applied to each child that is an array or an
// object. It returns n itself if f changes none.
func (n *Node) Map(f func(*Node) *Node) *Node {
	if n == nil {
		return nil
	}
	out := n
	for i, v := range n.vals {
		if v == nil || v.kind < kindList {
			continue
		}
		if w := f(v); w != v {
			if out == n {
				out = &Node{kind: n.kind, keys: n.keys, vals: slices.Clone(n.vals)}
			}
			out.vals[i] = w
		}
	}
	return out
}

// Clone returns a copy that shares no array or object with n.
func (n *Node) Clone() *Node {
	out := *n.Map((*Node).Clone)
	return &out
}

// Walk calls visit on the objects of the tree, parents first. It skips the
// children of one for which visit returns false.
func (n *Node) Walk(visit func(*Node) bool) {
	if n == nil || n.kind == kindObject && !visit(n) {
		return
	}
	for _, v := range n.vals {
		v.Walk(visit)
	}
}

// All yields every object of the tree, parents first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		more := true
		n.Walk(func(m *Node) bool {
			more = more && yield(m)
			return more
		})
	}
}

// Contains reports whether any object of the tree satisfies match.
func (n *Node) Contains(match func(*Node) bool) bool {
	for m := range n.All() {
		if match(m) {
			return true
		}
	}
	return false
}
