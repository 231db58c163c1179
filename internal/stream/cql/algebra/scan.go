package algebra

import (
	"slices"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// The columns that a window which closes adds to its stream's.
const (
	StartColumn = "window_start"
	EndColumn   = "window_end"
)

// IsBound reports whether a name is that of one of a window's bounds.
func IsBound(w plan.Window, name string) bool {
	return w.Closes() && (sqltree.Same(name, StartColumn) || sqltree.Same(name, EndColumn))
}

// OffsetColumn has an event's place in its log. No query can name it.
const OffsetColumn = "_offset"

// Scan is a stream's window, and the work on it that moves to its sources.
type Scan struct {
	Stream
	ref *sqltree.Node
	// events are the columns of the stream, hidden ones too, and bounds those of the window.
	events, bounds []*scalar.Column
	where          []*sqltree.Node

	// rolled says that a row stands for all the events of a pane that are alike in its other columns.
	// Those may be defs, and the calls are over the events.
	rolled bool
	defs   []Def
	calls  Calls
}

// NewScan returns one of the stream that an item of FROM names.
func NewScan(c *Context, ref *sqltree.Node) *Scan {
	s := &Scan{Stream: c.Streams[ref.Position()], ref: ref}
	for _, column := range append(s.Table.AllColumns(), catalog.Column{Name: OffsetColumn, Type: vector.Bigint.Name}) {
		if !IsBound(s.Window, column.Name) {
			s.events = append(s.events, c.Add(scalar.Column{Name: column.Name, Type: column.Type}))
		}
	}
	if s.Window.Closes() {
		for _, name := range []string{StartColumn, EndColumn} {
			s.bounds = append(s.bounds, c.Add(scalar.Column{Name: name, Type: s.Bound.Name}))
		}
	}
	return s
}

// Columns implements [Rel].
func (s *Scan) Columns() []*scalar.Column {
	return slices.Concat(s.events, s.bounds, columnsOf(s.defs), s.calls.columns())
}

// Column returns the one of the stream's or the window's that has a name, or nil.
func (s *Scan) Column(name string) *scalar.Column {
	for _, c := range slices.Concat(s.events[:len(s.events)-1], s.bounds) {
		if sqltree.Same(c.Name, name) {
			return c
		}
	}
	return nil
}

// Owns reports whether an expression has one value for each event, which its source can work out.
func (s *Scan) Owns(c *Context, n *sqltree.Node) bool { return c.Within(n, s.events) }

// MayRoll reports whether the window is the same over groups of events as over each.
func (s *Scan) MayRoll(c *Context) bool {
	return s.Window.Kind != plan.Rows && c.Mode != plan.EachEvent
}

// Roll makes each row stand for a group of events, with a column for each of the keys and calls, which are over those.
// The groups are also told apart by whichever of the stream's own columns are read.
func (s *Scan) Roll(keys []Def, calls Calls) { s.rolled, s.defs, s.calls = true, keys, calls }

// Lots is the number of different lots.
const Lots = 1 << 53

// Lot returns a hash of an event's place in its log, so that a sample is the same however the log is cut into batches.
func (s *Scan) Lot(c *Context) *sqltree.Node {
	if s.Results != nil {
		c.Fail(s.ref.Errorf("only a stream can be sampled, and not the results of a query\nSample the stream in the inner query."))
	}
	place := sqltree.Call("hash", s.events[len(s.events)-1].Ref(), s.Column(catalog.NodeColumn).Ref())
	return c.Named("lot", scalar.Cast(scalar.Infix(sqltree.Call("hash", place), ">>", scalar.Int(11)), vector.Bigint.Name))
}

// IsDrawn returns the condition that an event's lot is low enough for the window's sample.
func (s *Scan) IsDrawn(c *Context) *sqltree.Node {
	return scalar.Compare("COMPARE_LESSTHAN", s.Lot(c), scalar.Int(int64(s.Window.Percent/100*Lots)))
}

// source returns the plan of a scan that gives some columns, and all that it does give.
func (s *Scan) source(c *Context, need []*scalar.Column) (plan.Source, []*scalar.Column) {
	isNeeded := func(column *scalar.Column) bool { return slices.Contains(need, column) }
	layout := keep(slices.Concat(s.events, columnsOf(s.defs)), isNeeded)
	var items []*sqltree.Node
	for _, column := range layout {
		items = append(items, valueOf(s.defs, column))
	}
	feed := plan.Feed{Window: s.Window, EachEvent: c.Mode == plan.EachEvent}
	if s.rolled {
		calls := s.calls.needed(need)
		feed.Roll, items = aggregateOf(c, items, calls)
		feed.Roll.Distinct = true
		layout = append(layout, calls.columns()...)
	}
	source := plan.Source{Bound: s.Bound}
	var where, shards []*sqltree.Node
	node := []*scalar.Column{s.Column(catalog.NodeColumn)}
	for _, condition := range s.where {
		if s.Results == nil && slices.Equal(c.Reads(condition), node) {
			shards = append(shards, condition)
		} else {
			where = append(where, condition)
		}
	}
	if len(shards) > 0 {
		source.Shards = &c.Condition(shards, node).Program
	}
	var by []*scalar.Column
	for _, name := range s.Window.By {
		by = append(by, s.Column(name))
	}
	read := s.read(c, &feed, c.Reads(slices.Concat(where, items, scalar.Refs(by))...))
	for i, typ := range c.Held(scalar.Refs(by)...) {
		if !typ.Ordered() {
			c.Fail(s.ref.Errorf("a window cannot be kept by %s, whose type is %s", sqltree.Ident(by[i].Name), typ.Name))
		}
		feed.By = append(feed.By, slices.Index(read, by[i]))
	}
	feed.Filter, feed.Select = c.Filter(where, read), c.Projection(items, c.Held(items...), read)
	feed.Literals = c.HasLiterals(slices.Concat(where, items)...)
	source.Feed = feed
	return source, append(layout, s.bounds...)
}

// read gives a feed its stream and the columns that it reads of that, and returns those.
func (s *Scan) read(c *Context, feed *plan.Feed, need []*scalar.Column) (read []*scalar.Column) {
	if s.Results == nil {
		read = keep(s.events, func(column *scalar.Column) bool { return slices.Contains(need, column) })
		feed.Stream = s.Table.Name
		for i, typ := range c.Held(scalar.Refs(read)...) {
			feed.Columns = append(feed.Columns, plan.Column{Name: read[i].Name, Type: typ})
		}
		return read
	}
	feed.Columns = append(slices.Clip(s.Results), plan.Column{Name: catalog.EventTime, Type: vector.TimestampTZ})
	for _, column := range feed.Columns {
		read = append(read, s.Column(column.Name))
	}
	for _, column := range need {
		if !slices.Contains(read, column) {
			c.Fail(s.ref.Errorf("the results of a query have no %s\nSelect it in the inner query.", column.Name))
		}
	}
	return read
}

// keep returns a copy of the items for which a test holds.
func keep[T any](items []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}
