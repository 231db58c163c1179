package cql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/algebra"
	"github.com/edged/edged/internal/stream/plan"
)

// maxSources is the most windows in one level.
const maxSources = 8

// Draft is a level whose windows have found their streams.
type Draft struct {
	// Tree is to be bound to Tables, which are the cluster's as the level sees them.
	Tree   *sqltree.Node
	Tables catalog.Catalog
	// Verbatim says that the tree is that of the statement's SQL.
	Verbatim bool

	level Level
	// streams has each in FROM, by the offset of its name, and first is the first.
	streams map[int]algebra.Stream
	first   algebra.Stream
}

// Zones finds time zones by their names, and has the time at which a window is aligned to one.
type Zones struct {
	Find func(name string) (*time.Location, error)
	Now  time.Time
}

// Match gives each stream of a level its window. The query has the stages before it.
func (l Level) Match(tables catalog.Catalog, q *plan.Query, zones Zones) (*Draft, error) {
	d := &Draft{Tree: l.tree, Tables: slices.Clone(tables), level: l, streams: map[int]algebra.Stream{}}
	if l.results != nil {
		d.Tables = append(d.Tables, resultsOf(q, l.results))
	}
	refs, err := d.findStreams()
	if err != nil {
		return nil, err
	}
	for i, ref := range refs {
		w, written := l.windows[ref.Position()]
		if !written {
			w = plan.Window{Text: "[UNBOUNDED]"}
		}
		switch why := mismatch(d.first.Window, w); {
		case i == 0 && w.Closes() && l.word.emit == plan.Dstream:
			return nil, &sqltree.Problem{Position: l.word.emitAt, Message: "a window that closes gives its rows once, so none is ever deleted\nLeave DSTREAM out, or take a window with no SLIDE."}
		case l.results != nil && ref.Text("table_name") != resultsTable:
			return nil, ref.Errorf(secondStream)
		case i > 0 && why != "":
			return nil, ref.Errorf("%s", why)
		case i == maxSources:
			return nil, ref.Errorf("the query has more than %d windows", maxSources)
		}
		stream, err := d.admit(ref, w, q, zones)
		if err != nil {
			return nil, err
		}
		d.streams[ref.Position()] = stream
		if i == 0 {
			d.first = stream
		}
	}
	if l.isLast {
		d.Tree = markResultColumns(d.Tree, d.Tables)
	}
	d.Verbatim = l.isLast && l.results == nil && d.Tree == l.tree
	return d, nil
}

// findStreams lists the items of FROM that name one.
func (d *Draft) findStreams() (refs []*sqltree.Node, err error) {
	sqltree.MapTables(d.Tree, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		_, windowed := d.level.windows[ref.Position()]
		if t := d.Tables.Table(ref.Text("table_name")); cte == nil && t != nil && t.IsStream() {
			refs = append(refs, ref)
		} else if windowed && err == nil {
			err = ref.Errorf("the cluster has no stream %s\n`edged tables` lists the streams; a table or a recursive CTE takes no window.", sqltree.Ident(ref.Text("table_name")))
		}
		return ref
	})
	if err == nil && len(refs) == 0 {
		err = &sqltree.Problem{Position: -1, Message: "the query reads no stream\n`edged tables` lists the streams, and `edged query` answers a query once."}
	}
	return refs, err
}

// mismatch says why two windows have no instants in common, or is "".
func mismatch(a, b plan.Window) string {
	switch {
	case a.Kind == plan.Session || b.Kind == plan.Session:
		return "a query with a SESSION window can read no second stream\nWrite the sessions to a stream with `edged watch create`, and join that."
	case a.Closes() != b.Closes():
		return "one window has a SLIDE and another does not\nGive a SLIDE to all of them, or to none."
	case a.Closes() && (a.Slide != b.Slide || a.Zone != b.Zone || (a.Size-b.Size)%a.Slide != 0):
		return "these windows do not close together\nGive them the same SLIDE and ZONE, and ranges that differ by whole slides."
	}
	return ""
}

// CheckStream returns a problem unless all the shards of a table are a stream's.
func CheckStream(t *catalog.Table, position int) error {
	for _, part := range t.Parts {
		if cp := part.Copies[0]; !cp.Stream {
			return &sqltree.Problem{Position: position, Message: fmt.Sprintf("%s is a stream on some nodes, and a table on node %s\nRename one of them.", t.Name, cp.Node)}
		}
	}
	return nil
}

// admit checks a window against its stream, and gives the stream the window's columns.
func (d *Draft) admit(ref *sqltree.Node, w plan.Window, q *plan.Query, zones Zones) (s algebra.Stream, err error) {
	t := d.Tables.Table(ref.Text("table_name"))
	if err := CheckStream(t, ref.Position()); err != nil {
		return s, err
	}
	s = algebra.Stream{Table: t, Window: w, Bound: boundType(t)}
	if d.level.results != nil {
		s.Results, s.Bound = resultColumns(q, d.level.results), q.Stages[len(q.Stages)-1].Sources[0].Bound
	}
	if w.Closes() {
		s.Table = withBounds(t, s.Bound)
		d.Tables[slices.Index(d.Tables, t)] = s.Table
	}
	for _, name := range Keys(w) {
		if catalog.Find(s.Table.AllColumns(), name) < 0 || algebra.IsBound(w, name) {
			return s, ref.Errorf("the window names %s, which is no column of %s", sqltree.Ident(name), title(t))
		}
	}
	if w.Zone == "" {
		return s, nil
	}
	zone, err := zones.Find(w.Zone)
	if err != nil || w.Zone == "Local" {
		return s, ref.Errorf("there is no zone %s\nName one such as 'Asia/Shanghai'.", sqltree.Literal(w.Zone))
	}
	s.Window = w.Aligned(zone, zones.Now)
	return s, nil
}

func title(t *catalog.Table) string {
	if t.Name == resultsTable {
		return "the inner query"
	}
	return "stream " + t.Name
}

// Keys lists the columns that a window names.
func Keys(w plan.Window) []string {
	if w.Stratum != "" {
		return append(slices.Clip(w.By), w.Stratum)
	}
	return w.By
}

// boundType returns the type of a window's bounds, so that they compare with the stream's own times.
func boundType(t *catalog.Table) vector.Type {
	if i := catalog.Find(t.Columns, t.Parts[0].Copies[0].Time); i >= 0 && t.Columns[i].Type == vector.TimestampTZ.Name {
		return vector.TimestampTZ
	}
	return vector.Timestamp
}

// withBounds returns a stream with the columns of a window that closes.
// Queries that wrote it often have left these two in it, and the new window's take their place.
func withBounds(t *catalog.Table, bound vector.Type) *catalog.Table {
	wide := *t
	wide.Columns = slices.Clone(t.Columns)
	for _, name := range []string{algebra.StartColumn, algebra.EndColumn} {
		if i := catalog.Find(wide.Columns, name); i >= 0 {
			wide.Columns[i].Type = bound.Name
		} else {
			wide.Columns = append(wide.Columns, catalog.Column{Name: name, Type: bound.Name})
		}
	}
	return &wide
}

// resultColumns returns the columns of a query so far, as the item of FROM that holds it names them.
func resultColumns(q *plan.Query, item *sqltree.Node) (columns []plan.Column) {
	var taken []string
	aliases := item.Texts("column_name_alias")
	for i, c := range q.Columns {
		if i < len(aliases) {
			c.Name = aliases[i]
		}
		name := c.Name
		for n := 1; sqltree.ContainsName(taken, name); n++ {
			name = fmt.Sprintf("%s_%d", c.Name, n)
		}
		typ, _ := vector.TypeOf(c.Type) // a level whose columns have any other type feeds none
		columns, taken = append(columns, plan.Column{Name: name, Type: typ}), append(taken, name)
	}
	return columns
}

// resultsOf returns those as a stream. One that is called _node is hidden, as a stream's is.
func resultsOf(q *plan.Query, item *sqltree.Node) *catalog.Table {
	shard := catalog.Shard{Table: resultsTable, Stream: true}
	for _, c := range resultColumns(q, item) {
		if !sqltree.Same(c.Name, catalog.NodeColumn) {
			shard.Columns = append(shard.Columns, catalog.Column{Name: c.Name, Type: c.Type.Name})
		}
	}
	return catalog.Merge([]catalog.Copy{{Shard: shard}}, nil)[0]
}

// Advise gives a remedy to the binder's error for a column that a continuous query has only in some places.
func Advise(err error) error {
	const bound, result = "Only a window with a SLIDE, or a SESSION, has one.", "It belongs to a result, so only the outermost select list has it."
	p, ok := errors.AsType[*sqltree.Problem](err)
	for name, remedy := range map[string]string{algebra.StartColumn: bound, algebra.EndColumn: bound, revisionColumn: result, partialColumn: result} {
		if ok && strings.HasPrefix(p.Message, `Referenced column "`+name+`" not found`) {
			return &sqltree.Problem{Position: p.Position, Message: "there is no " + name + " here\n" + remedy}
		}
	}
	return err
}
