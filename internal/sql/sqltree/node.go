// Package sqltree holds DuckDB's syntax trees, as json_serialize_sql writes them.
//
// A tree must go back to DuckDB with every field intact, also those that we do
// not know, so it is kept as generic JSON. Nodes are immutable: an edit copies
// the path to the root and shares the rest, so a pointer identifies a subtree.
//
// A [Node]'s methods read, walk and edit that JSON, and read the fields that most
// SQL has. Functions build trees, such as [Select] and [Call], and answer questions
// about one kind of node, such as [IsFlat]. [Guard], [Size], [CheckCases] and
// [CheckGrowth] reject a query before DuckDB works on it.
package sqltree

import (
	"slices"
	"strconv"
)

type jsonKind uint8

const (
	kindLiteral jsonKind = iota // a number or a boolean
	kindString
	kindList
	kindObject
)

// Node is a JSON value. The nil Node is null, and every method accepts it.
type Node struct {
	kind jsonKind
	text string
	keys []string
	vals []*Node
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
	n = n.Get(path...)
	if n == nil {
		return ""
	}
	return n.text
}

// Bool reports whether the value at path is true.
func (n *Node) Bool(path ...string) bool { return n.Text(path...) == "true" }

// Items returns the array at path. The caller must not change it.
func (n *Node) Items(path ...string) []*Node {
	n = n.Get(path...)
	if n == nil || n.kind != kindList {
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

// Boolean returns a JSON true or false.
func Boolean(b bool) *Node { return &Node{text: strconv.FormatBool(b)} }

// Number returns a JSON integer.
func Number(i int) *Node { return &Node{text: strconv.Itoa(i)} }

// without returns the object with no field of a name.
func (n *Node) without(key string) *Node {
	i := slices.Index(n.keys, key)
	if i < 0 {
		return n
	}
	return &Node{kind: kindObject, keys: slices.Concat(n.keys[:i], n.keys[i+1:]), vals: slices.Concat(n.vals[:i], n.vals[i+1:])}
}
