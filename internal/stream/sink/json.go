package sink

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/stream/plan"
)

// The fields by which JSON tells of a result's group.
var (
	revisionField  = render.Column{Name: "_revision", Kind: render.Number}
	partialField   = render.Column{Name: "_partial", Kind: render.RawJSON}
	retractedField = render.Column{Name: "_retracted", Kind: render.Bool}
)

// IsMarked reports whether a result is revised, partial or a retraction, of which its reader must be told.
func IsMarked(r plan.Result) bool {
	return r.Group != nil && (r.Row == nil || r.Group.Revision > 0 || len(r.Group.Partial) > 0)
}

// JSON gives results the one form that they have on a topic, in a terminal and over HTTP.
type JSON struct {
	columns []render.Column
	objects render.Objects
	// marks are those of the rows of the group marked.
	marked *plan.Group
	marks  []render.Field
}

// NewJSON returns an encoder of results that have the columns.
func NewJSON(columns []render.Column) *JSON {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.Name == partialField.Name && c.Kind == render.Text {
			columns[i] = partialField
		}
	}
	return &JSON{columns: columns, objects: render.NewObjects(columns)}
}

// Columns returns the results' own, as they are printed.
func (j *JSON) Columns() []render.Column { return j.columns }

// Append appends a result's object.
func (j *JSON) Append(buf []byte, r plan.Result) []byte {
	return j.objects.Append(buf, r.Row, j.Marks(r))
}

// Marks returns the fields that a result's object has beside its row.
func (j *JSON) Marks(r plan.Result) []render.Field {
	switch {
	case !IsMarked(r):
		return nil
	case r.Row == nil:
		return retraction(r.Group)
	case r.Group != j.marked:
		j.marked = r.Group
		j.marks = slices.DeleteFunc([]render.Field{revision(r.Group), partial(r.Group)}, j.selects)
	}
	return j.marks
}

func (j *JSON) selects(f render.Field) bool {
	return slices.ContainsFunc(j.columns, func(c render.Column) bool { return c.Name == f.Name })
}

func revision(g *plan.Group) render.Field {
	return render.Field{Column: revisionField, Value: new(strconv.FormatInt(g.Revision, 10))}
}

func partial(g *plan.Group) render.Field {
	names, _ := json.Marshal(append([]string{}, g.Partial...)) // strings always encode
	return render.Field{Column: partialField, Value: new(string(names))}
}

func retraction(g *plan.Group) []render.Field {
	var fields []render.Field
	for _, bound := range g.Bounds {
		fields = append(fields, render.Field{Column: render.Column{Name: bound.Name, Kind: render.KindOf(bound.Type)}, Value: bound.Value})
	}
	fields = append(fields, revision(g))
	if len(g.Partial) > 0 {
		fields = append(fields, partial(g))
	}
	return append(fields, render.Field{Column: retractedField, Value: new("true")})
}
