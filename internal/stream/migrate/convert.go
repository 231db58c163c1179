package migrate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/sqltype"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
)

// converter turns the rows of one source's state into those of a feed.
type converter struct {
	feed     *adapted
	grid     plan.Grid
	selector *operator.Selector
	feeder   *operator.Feeder
	// list has the SQL of the columns that it reads after the head. places has, for each of the
	// feed's columns, where those are: by a measure's function, or by "" for the value itself.
	list   []string
	places []map[string]int
	// serial numbers the events whose offsets are not known. It counts down, to meet no true one.
	serial int64
}

func newConverter(feed *adapted, zone *time.Location, env operator.Env) (*converter, error) {
	c := &converter{feed: feed, grid: feed.Window.Grid(zone)}
	c.selector, c.feeder = operator.NewSelector(feed.Filter, env), operator.NewFeeder(&feed.Feed, zone, env)
	for i, from := range feed.origins {
		t, places := feed.Columns[i].Type, map[string]int{}
		add := func(key, sql, typ string) {
			// The stream's schema may have changed since, and then what does not fit is NULL.
			places[key], c.list = headColumns+len(c.list), append(c.list, fmt.Sprintf("TRY_CAST(%s AS %s)", sql, typ))
		}
		if from.sql != "" {
			add("", from.sql, t.Name)
		}
		for _, function := range slices.Sorted(maps.Keys(from.measures)) {
			typ, ok := measureType(function, t, from.measures)
			if !ok {
				return nil, Lacking("the values of its " + function)
			}
			add(function, from.measures[function], typ)
		}
		c.places = append(c.places, places)
	}
	return c, nil
}

// measureType returns the type in which a measure of some values is read. It reports false if no values can be made from it and the others.
func measureType(function string, of vector.Type, all map[string]string) (string, bool) {
	switch t := sqltype.Of(of.Name); {
	case function == "count":
		return vector.Bigint.Name, true
	case function == "bit_and" || function == "bit_or":
		return of.Name, all["sum"]+all["min"]+all["max"] == ""
	case function != "sum":
		return of.Name, true
	case of.Form == vector.Float:
		return vector.Double.Name, true
	case t.Is(sqltype.Decimal):
		return fmt.Sprintf("DECIMAL(38,%d)", t.Scale), true
	default:
		return "HUGEINT", t.Is("BOOLEAN") || t.IsInteger() && !t.Is("UHUGEINT")
	}
}

// convert returns the feed's rows for some of the state's.
func (c *converter) convert(old vector.Batch) (vector.Changes, error) {
	nodes := old.Columns[nodeColumn].Texts
	for from := 0; from < old.Rows; {
		to := from + 1
		for to < old.Rows && nodes[to] == nodes[from] {
			to++
		}
		if err := c.feedEvents(old.Slice(from, to)); err != nil {
			return vector.Changes{}, err
		}
		from = to
	}
	rows, _ := c.feeder.Flush()
	return rows.Sorted(), nil
}

// feedEvents gives the feeder the events of some rows of one node.
func (c *converter) feedEvents(old vector.Batch) error {
	events := operator.Events{Node: old.Columns[nodeColumn].Texts[0]}
	for _, column := range c.feed.Columns {
		events.Columns = append(events.Columns, vector.Vector{Type: column.Type})
	}
	kept := []int32{}
	for row := range old.Rows {
		from := events.Batch.Rows
		if err := c.addEvents(&events, old, row); err != nil {
			return err
		}
		for ; old.Columns[keptColumn].Ints[row] != 0 && from < events.Batch.Rows; from++ {
			kept = append(kept, int32(from))
		}
	}
	kept, err := c.selector.Select(events.Batch, kept)
	if err != nil {
		return err
	}
	return c.feeder.Add(events, kept)
}

// addEvents makes up the events of one row. Those that are alike are one, with their number as its Diff.
func (c *converter) addEvents(events *operator.Events, old vector.Batch, row int) error {
	count := old.Columns[eventsColumn].Ints[row]
	times := c.times(old, row)
	columns := [][]run{times}
	for i, from := range c.feed.origins {
		runs, possible := []run{{vector.Value{Null: true}, count}}, true
		switch {
		case from.isTime:
			runs = slices.Clone(times)
		case from.sql != "":
			runs[0].value = old.Columns[c.places[i][""]].Value(row)
		case from.measures != nil:
			runs, possible = c.summary(old, row, i).runs()
		}
		if !possible {
			return errDamaged
		}
		columns = append(columns, runs)
	}
	for count > 0 {
		alike := count
		if c.feed.EachEvent {
			alike = 1
		}
		for _, runs := range columns {
			alike = min(alike, runs[0].count)
		}
		events.Time, events.Offset, events.Diff = append(events.Time, columns[0][0].value.Int), append(events.Offset, c.offset(old, row)), append(events.Diff, alike)
		events.Batch.Rows++
		for i, runs := range columns {
			if i > 0 {
				events.Columns[i-1].Append(runs[0].value)
			}
			runs[0].count -= alike
			if runs[0].count == 0 {
				columns[i] = runs[1:]
			}
		}
		count -= alike
	}
	return nil
}

// times returns times for a row's events that put them in its pane, or that span its part of a session.
func (c *converter) times(old vector.Batch, row int) []run {
	count, first, last := old.Columns[eventsColumn].Ints[row], old.Columns[firstColumn].Ints[row], old.Columns[lastColumn].Ints[row]
	if first == last || count == 1 {
		return []run{{vector.Value{Int: c.grid.Time(first)}, count}}
	}
	return []run{{vector.Value{Int: first}, 1}, {vector.Value{Int: last}, count - 1}}
}

func (c *converter) offset(old vector.Batch, row int) int64 {
	if c.feed.Window.Kind == plan.Rows {
		return old.Columns[placeColumn].Ints[row]
	}
	c.serial--
	return c.serial
}

// summary returns what a row holds of the values of one of the feed's columns.
func (c *converter) summary(old vector.Batch, row, column int) summary {
	s := summary{form: c.feed.Columns[column].Type.Form, events: old.Columns[eventsColumn].Ints[row]}
	for function, place := range c.places[column] {
		switch value := old.Columns[place].Value(row); function {
		case "count":
			s.count = &value.Int
		case "sum":
			s.sum = &value
		case "min", "bool_and":
			s.min = &value
		case "max", "bool_or":
			s.max = &value
		default:
			s.bits = append(s.bits, value)
		}
	}
	return s
}
