package plan

import "slices"

// Partition returns the columns of a stage's one source by which its work falls apart:
// rows that differ in any of those never meet. It reports false if no rows meet at all.
func (s *Stage) Partition() (columns []int, meet bool) {
	// origins has, for each column of each node, the source's column that it repeats, or -1.
	origins := make([][]int, len(s.Nodes))
	narrow := func(keys []int) {
		if !meet {
			columns, meet = slices.Clone(keys), true
		}
		columns = slices.DeleteFunc(columns, func(c int) bool { return c < 0 || !slices.Contains(keys, c) })
	}
	for i, n := range s.Nodes {
		var in []int
		for _, input := range n.Inputs {
			in = append(in, origins[input]...)
		}
		own := n.origins(in)
		switch {
		case n.Aggregate != nil:
			narrow(own[:len(n.Aggregate.Keys)])
		case n.Rank != nil:
			narrow(pick(in, n.Rank.Partition))
		case n.General != nil:
			narrow(pick(in, n.General.Keys))
		}
		origins[i] = own
	}
	return columns, meet
}

// origins returns those of its columns, given those of all its inputs' in turn.
func (n *Node) origins(in []int) []int {
	own := slices.Repeat([]int{-1}, len(n.Types))
	switch {
	case n.Source != nil:
		for c := range own {
			own[c] = c
		}
	case n.Project != nil:
		for c, item := range n.Project.Items {
			if item.Constant == nil && !item.Calculated {
				own[c] = in[item.Index]
			}
		}
	case n.Aggregate != nil:
		copy(own, pick(in, n.Aggregate.Keys))
	case n.Filter != nil || n.Join != nil || n.Rank != nil || n.Timer != nil:
		copy(own, in)
	}
	return own
}

func pick[T any](values []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}
