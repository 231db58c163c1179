package sqltree

import (
	"iter"
	"slices"
)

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

// Rewrite applies f to every array and object of a tree, children first.
func Rewrite(n *Node, f func(*Node) *Node) *Node {
	return f(n.Map(func(child *Node) *Node { return Rewrite(child, f) }))
}

// Replace returns the tree with another node in the place of the subtree old.
func Replace(n, old, with *Node) *Node {
	if n == old {
		return with
	}
	return n.Map(func(child *Node) *Node { return Replace(child, old, with) })
}

// Clone returns a copy that shares no array or object with n, so that pointers tell the two apart.
func Clone(n *Node) *Node {
	out := *n.Map(Clone)
	return &out
}
