package render

import "strconv"

// Field is a value beside a row's own, which only JSON has room for.
type Field struct {
	Column
	Value *string
}

// Objects encodes rows as JSON objects. It is safe for concurrent use.
type Objects struct {
	columns []Column
	// keys holds each column's `"name":`.
	keys []string
}

// NewObjects returns an encoder of rows that have the columns.
func NewObjects(columns []Column) Objects {
	o := Objects{columns: columns}
	for _, name := range distinctNames(columns) {
		o.keys = append(o.keys, string(appendString(nil, name))+":")
	}
	return o
}

// Append appends an object with a row's values, unless the row is nil, and then some more fields. It has no line break.
func (o Objects) Append(out []byte, row Row, more []Field) []byte {
	out = append(out, '{')
	for i, value := range row {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendValue(append(out, o.keys[i]...), o.columns[i].Kind, value)
	}
	for i, f := range more {
		if len(row)+i > 0 {
			out = append(out, ',')
		}
		out = appendValue(append(appendString(out, f.Name), ':'), f.Kind, f.Value)
	}
	return append(out, '}')
}

// distinctNames renames a repeated a to a_1, a_2 and so on, as DuckDB does,
// since a reader of JSON keeps only one value for a key.
func distinctNames(columns []Column) []string {
	taken := make(map[string]bool, len(columns))
	for _, c := range columns {
		taken[c.Name] = true
	}
	next := make(map[string]int, len(columns))
	distinct := make([]string, len(columns))
	for i, c := range columns {
		name, n := c.Name, next[c.Name]
		for ; n > 0 && taken[name]; n++ {
			name = c.Name + "_" + strconv.Itoa(n)
		}
		distinct[i], taken[name], next[c.Name] = name, true, max(n, 1)
	}
	return distinct
}

// jsonEncoder writes an object a line, alone or inside one array.
type jsonEncoder struct {
	objects Objects
	array   bool
	started bool
}

func (e *jsonEncoder) row(out []byte, row Row) []byte { return e.object(out, row, nil) }

func (e *jsonEncoder) object(out []byte, row Row, more []Field) []byte {
	switch {
	case !e.array:
		return append(e.objects.Append(out, row, more), '\n')
	case e.started:
		out = append(out, ",\n"...)
	default:
		out = append(out, "[\n"...)
	}
	e.started = true
	return e.objects.Append(out, row, more)
}

func (*jsonEncoder) flush(out []byte) []byte { return out }

func (e *jsonEncoder) end(out []byte) []byte {
	switch {
	case !e.array:
		return out
	case e.started:
		return append(out, "\n]\n"...)
	}
	return append(out, "[]\n"...)
}
