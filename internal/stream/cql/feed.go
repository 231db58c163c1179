package cql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A row of a feed, and so of the state, stands for n events that are alike in:
//
//	t       their time, or the start of their pane; NULL if only their number matters
//	status  whether they are in the relation
//	b0…     the window's keys, and then whatever tells them apart for it
//	k0…     the columns that the query reads
//
// It has their measures m0…, and for a session their first and last times.
const (
	kept = iota
	// filtered events are in no relation, but they open a window, extend a session or push out a row.
	filtered
	late
)

// firstTime is before any event, and is one that every zone can show.
const firstTime = -62200e9 * 1000

// field is a column of a feed: its SQL over events, and the aggregate that merges it unless it is a key.
type field struct{ name, sql, merge string }

func floorTo(value string, step, shift int64) string {
	if shift%step == 0 {
		return fmt.Sprintf("(%s - (%[1]s %% %d + %[2]d) %% %[2]d)", value, step)
	}
	return fmt.Sprintf("(%s - ((%[1]s - %d) %% %d + %[3]d) %% %[3]d)", value, shift, step)
}

// firstEnd returns the end of the first hopping window that holds a pane.
func (c *cut) firstEnd(pane string) string {
	// DuckDB works out each copy of an expression inside a CASE, so the usual one is kept short.
	if c.pane() == c.Slide {
		return fmt.Sprintf("(%s + %d)", pane, c.Slide)
	}
	return floorTo(fmt.Sprintf("(%s + %d)", pane, c.pane()+c.Slide-1), c.Slide, c.Size+c.query.Shift)
}

// timing returns an event's t, and the condition that it is late.
func (c *cut) timing() (t, isLate string) {
	t, mark := sqltree.Ident(catalog.EventTime), sqltree.Ident(catalog.EventWatermark)
	switch c.Kind {
	case Hopping:
		if c.isLocal() {
			local := "epoch_us(timezone(" + sqltree.Literal(c.Zone) + ", make_timestamptz(%s)))"
			t, mark = fmt.Sprintf(local, t), fmt.Sprintf(local, fmt.Sprintf("greatest(%s, %d)", mark, int64(firstTime)))
		}
		t = floorTo(t, c.pane(), c.query.Shift)
		return t, c.firstEnd(t) + " <= " + mark
	case Session:
		// Events in one pane as long as the gap are in one session.
		return floorTo(t, c.Size, 0), t + " < " + mark
	}
	return t, t + " < " + mark
}

// marksTime reports whether the time of a filtered event matters.
func (c *cut) marksTime() bool {
	passing := c.Kind == Sliding && c.Size == 1 && c.isLinear(c.Tree, c.ref)
	return c.Kind == Rows || c.query.Emit == Rstream && !passing
}

func (c *cut) fields() []field {
	t, isLate := c.timing()
	passes := strings.Join(slices.Concat([]string{"true"}, c.filters, c.sampleFilter()), ") AND (")
	ifKept := func(sql string) string {
		return fmt.Sprintf("CASE WHEN %s THEN NULL WHEN (%s) THEN %s END", isLate, passes, sql)
	}
	ifTimely := ifKept
	if c.marksTime() {
		ifTimely = func(sql string) string { return fmt.Sprintf("CASE WHEN %s THEN NULL ELSE %s END", isLate, sql) }
	}
	fields := []field{
		{"t", ifTimely(t), ""}, {"status", fmt.Sprintf("CASE WHEN %s THEN %d WHEN (%s) THEN %d ELSE %d END", isLate, late, passes, kept, filtered), ""},
		{"n", "count(*)", "sum"},
	}
	apart := slices.Clone(c.By)
	if c.Kind == Rows {
		apart = append(apart, catalog.NodeColumn, catalog.EventOffset)
	}
	for i, name := range apart {
		fields = append(fields, field{fmt.Sprint("b", i), ifTimely(sqltree.Ident(name)), ""})
	}
	if c.Kind == Session {
		time := sqltree.Ident(catalog.EventTime)
		fields = append(fields, field{"opens", "min(" + time + ")", "min"}, field{"lasts", "max(" + time + ")", "max"})
	}
	if c.weighted {
		return append(fields, c.sampleFields(ifKept)...)
	}
	for i, name := range c.columns {
		fields = append(fields, field{fmt.Sprint("k", i), ifKept(sqltree.Ident(name)), ""})
	}
	for i, m := range c.measures {
		fields = append(fields, field{fmt.Sprint("m", i), fmt.Sprintf("%s(%s)", m.function, ifKept(m.argument)), strings.Replace(m.function, "count", "sum", 1)})
	}
	return fields
}

func (c *cut) source() Source {
	s := Source{Stream: c.table.Name, Window: c.Window, Deal: c.deal(), Table: c.tableName(), Trim: c.trim()}
	var list []string
	for _, f := range c.fields() {
		list = append(list, f.sql+" AS "+f.name)
	}
	s.Feed = fmt.Sprintf("SELECT %s FROM %s AS %s GROUP BY %s", strings.Join(list, ", "), sqltree.Ident(s.Stream), sqltree.Ident(c.ref.Alias()), c.keyPlaces())
	if len(c.filters) > 0 {
		s.Does = append(s.Does, "filter")
	}
	if c.Percent > 0 {
		s.Does = append(s.Does, fmt.Sprintf("sample %v%%", c.Percent))
	}
	if c.rolled {
		s.Does = append(s.Does, "pre-aggregate")
	}
	return s
}

// keyPlaces lists the fields that are keys, by their places.
func (c *cut) keyPlaces() string {
	var places []string
	for i, f := range c.fields() {
		if f.merge == "" {
			places = append(places, fmt.Sprint(i+1))
		}
	}
	return strings.Join(places, ", ")
}
