package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/vector"
)

// Describe returns the whole plan in the user's words, with a line for each step of a feed and for each node.
func (q *Query) Describe() string {
	var b strings.Builder
	for i := range q.Stages {
		s := &q.Stages[i]
		fmt.Fprintf(&b, "stage %d: %s\n", i+1, s.Timing())
		for j := range s.Sources {
			for _, step := range s.Sources[j].Steps() {
				fmt.Fprintf(&b, "  feed %d: %s\n", j+1, step)
			}
		}
		for _, step := range s.Steps() {
			fmt.Fprintf(&b, "  %s\n", step)
		}
	}
	var columns []string
	for _, c := range q.Columns {
		columns = append(columns, c.Name+" "+c.Type)
	}
	return b.String() + "output: " + list(columns) + "\n"
}

// Timing says when the stage emits its results.
func (s *Stage) Timing() string {
	return [...]string{EachEvent: "emit on each event", Closing: "emit as each window closes", Continuous: s.Emit.String()}[s.Mode]
}

// Steps says what is done where the events are.
func (s *Source) Steps() []string {
	f := &s.Feed
	read := "read " + f.title()
	if len(f.Columns) > 0 {
		read += " (" + list(f.names()) + ")"
	}
	if s.Shards != nil {
		read += " at the nodes where " + strings.ReplaceAll(s.Shards.SQL[0], "c0", "_node")
	}
	steps := []string{read}
	if f.Final {
		steps = append(steps, "drop late events")
	}
	if len(f.Filter.Terms) > 0 {
		filter := "filter " + f.Filter.describe(f.names(), f.columnTypes())
		if f.KeepRejected {
			filter += ", and count the rest"
		}
		steps = append(steps, filter)
	}
	if f.Roll != nil {
		return append(steps, "pre-aggregate "+f.Roll.describe(f.Select.names(f.names())))
	}
	return append(steps, "send "+cmp.Or(list(f.payload()), "only their times"))
}

// Term returns one of the filter's in the user's words.
func (f *Feed) Term(i int) string { return f.Filter.Terms[i].describe(f.names(), f.columnTypes()) }

func (f *Feed) title() string { return cmp.Or(f.Stream, "the results of the stage before") }

func (f *Feed) names() (names []string) {
	for _, c := range f.Columns {
		names = append(names, c.Name)
	}
	return names
}

func (f *Feed) columnTypes() (types []vector.Type) {
	for _, c := range f.Columns {
		types = append(types, c.Type)
	}
	return types
}

// payload returns the names of those columns.
func (f *Feed) payload() []string {
	names := f.Select.names(f.names())
	if f.Roll != nil {
		return f.Roll.names(names)
	}
	return names
}

// Steps says what each node does, and then how the result is sorted. A node that is read by any but the next has a number.
func (s *Stage) Steps() (steps []string) {
	names, numbered := make([][]string, len(s.Nodes)), map[int]bool{}
	for i, n := range s.Nodes {
		for _, input := range n.Inputs {
			numbered[input] = numbered[input] || len(n.Inputs) > 1 || input != i-1
		}
	}
	for i := range s.Nodes {
		n := &s.Nodes[i]
		var in, from []string
		var types []vector.Type
		for _, input := range n.Inputs {
			in, types = slices.Concat(in, names[input]), slices.Concat(types, s.Nodes[input].Types)
			if numbered[input] {
				from = append(from, fmt.Sprint("#", input+1))
			}
		}
		step, out := s.describe(n, in, types)
		// A General node's columns have no names but those of the results.
		for len(out) < len(n.Types) {
			out = append(out, fmt.Sprint("column ", len(out)+1))
		}
		if len(from) > 0 {
			step = "from " + list(from) + ": " + step
		}
		if numbered[i] {
			step = fmt.Sprintf("#%d = %s", i+1, step)
		}
		steps, names[i] = append(steps, step), out[:len(n.Types)]
	}
	if len(s.Order) > 0 {
		steps = append(steps, "sort by "+describeOrder(s.Order, names[len(names)-1]))
	}
	return steps
}

// describe returns what a node does and the names of its columns, given those of all its inputs.
func (s *Stage) describe(n *Node, in []string, types []vector.Type) (step string, out []string) {
	switch {
	case n.Source != nil:
		f := &s.Sources[*n.Source].Feed
		return "keep " + f.title() + " " + f.Window.Text, append(f.payload(), "window_start", "window_end")
	case n.Table != nil:
		return "hold " + s.Tables[*n.Table].SQL, slices.Clip(s.Tables[*n.Table].Names)
	case n.Filter != nil:
		return "filter " + n.Filter.describe(in, types), in
	case n.Project != nil:
		out = n.Project.names(in)
		return "select " + cmp.Or(list(slices.Compact(slices.Clone(out))), "no column"), out
	case n.Aggregate != nil && slices.ContainsFunc(n.Aggregate.Calls, func(c Call) bool { return c.Merges }):
		return "merge " + n.Aggregate.describe(in), n.Aggregate.names(in)
	case n.Aggregate != nil:
		return "aggregate " + n.Aggregate.describe(in), n.Aggregate.names(in)
	case n.Join != nil:
		return n.Join.describe(in, types, len(s.Nodes[n.Inputs[0]].Types)), in
	case n.Rank != nil:
		return n.Rank.describe(in), append(in, "place")
	case n.Timer != nil:
		return fmt.Sprintf("hold each row from %s until %s", in[len(in)-2], in[len(in)-1]), in
	case n.General != nil && n.General.Many == "":
		return "have DuckDB work out each result by itself, because of " + n.General.Why, nil
	case n.General != nil:
		return "have DuckDB work out each result, because of " + n.General.Why, nil
	case n.Now:
		return "add now()", append(in, "now()")
	}
	return "union all", in
}

func list(items []string) string { return strings.Join(items, ", ") }
