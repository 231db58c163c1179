package plan

import "slices"

// ClockKey returns the columns of a stage's one source that tell one device's rows from another's, as far as its SQL shows.
// They are what it groups or ranks by, or else joins by. It reports false if no row's result depends on another row.
func (s *Stage) ClockKey() (columns []int, meet bool) {
	// origins has, for each column of each node, the source's column that it repeats, or -1. It is nil for a node that reads only tables.
	origins := make([][]int, len(s.Nodes))
	var joined []int
	narrow := func(keys []int) {
		keys = slices.DeleteFunc(keys, func(c int) bool { return c < 0 || columns != nil && !slices.Contains(columns, c) })
		if len(keys) > 0 {
			columns = keys
		}
		meet = true
	}
	for i, n := range s.Nodes {
		if n.Source == nil && !slices.ContainsFunc(n.Inputs, func(input int) bool { return origins[input] != nil }) {
			continue
		}
		var in []int
		for _, input := range n.Inputs {
			in = append(in, origins[input]...)
			in = append(in, unknown(len(s.Nodes[input].Types)-len(origins[input]))...)
		}
		switch {
		case n.Aggregate != nil:
			narrow(pick(in, n.Aggregate.Keys))
		case n.Rank != nil:
			narrow(pick(in, n.Rank.Partition))
		case n.General != nil:
			narrow(pick(in, n.General.Keys))
		case n.Join != nil:
			right := in[len(s.Nodes[n.Inputs[0]].Types):]
			joined = slices.Concat(joined, pick(in, n.Join.LeftKeys), pick(right, n.Join.RightKeys))
			meet = meet || origins[n.Inputs[1]] != nil && (n.Join.Kind != Inner || origins[n.Inputs[0]] != nil)
		}
		origins[i] = n.origins(in)
	}
	if columns == nil {
		columns = slices.DeleteFunc(joined, func(c int) bool { return c < 0 })
	}
	slices.Sort(columns)
	return slices.Compact(columns), meet
}

// origins returns those of its columns, given those of all its inputs' in turn.
func (n *Node) origins(in []int) []int {
	own := unknown(len(n.Types))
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

func unknown(count int) []int { return append([]int{}, slices.Repeat([]int{-1}, count)...) }

// HasKeyClocks reports whether its window lets a key whose events come late go by its own clock. Those of two streams would not agree.
func (s *Stage) HasKeyClocks() bool {
	if s.Mode != Continuous || len(s.Sources) > 1 {
		return false
	}
	feed := &s.Sources[0].Feed
	_, meet := s.ClockKey()
	return meet && feed.Window.Kind == Sliding && feed.Window.Size > 1 && !feed.Final
}

// NeedsLags reports whether its results depend on how late each event was.
func (s *Stage) NeedsLags() bool {
	return s.HasKeyClocks() || slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Timer != nil })
}

func pick[T any](values []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = values[index]
	}
	return picked
}
