package render

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// jsonEncoder writes an object a line, alone or inside one array.
type jsonEncoder struct {
	columns []Column
	// keys holds each column's `"name":`.
	keys    [][]byte
	array   bool
	started bool

	scratch bytes.Buffer
	quoter  *json.Encoder
}

func newJSONEncoder(columns []Column, array bool) *jsonEncoder {
	e := &jsonEncoder{columns: columns, array: array}
	e.quoter = json.NewEncoder(&e.scratch)
	e.quoter.SetEscapeHTML(false)
	for _, name := range distinctNames(columns) {
		e.keys = append(e.keys, append(e.appendString(nil, &name), ':'))
	}
	return e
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

func (e *jsonEncoder) row(out []byte, row Row) []byte {
	switch {
	case e.array && e.started:
		out = append(out, ",\n"...)
	case e.array:
		out = append(out, "[\n"...)
	}
	e.started = true
	out = append(out, '{')
	for i, value := range row {
		if i > 0 {
			out = append(out, ',')
		}
		out = e.appendValue(append(out, e.keys[i]...), e.columns[i].Kind, value)
	}
	if e.array {
		return append(out, '}')
	}
	return append(out, "}\n"...)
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

func (e *jsonEncoder) appendValue(out []byte, kind Kind, value *string) []byte {
	if value == nil {
		return append(out, "null"...)
	}
	switch text := *value; kind {
	case Number:
		if withNumber, ok := appendNumber(out, text); ok {
			return withNumber
		}
	case Bool:
		if text == "true" || text == "false" {
			return append(out, text...)
		}
	case RawJSON:
		// Compact, so that a value laid out on many lines stays on its row's one.
		e.scratch.Reset()
		if err := json.Compact(&e.scratch, []byte(text)); err == nil {
			return append(out, e.scratch.Bytes()...)
		}
	}
	return e.appendString(out, value)
}

// appendNumber keeps every digit, which a trip through float64 would not.
func appendNumber(out []byte, text string) ([]byte, bool) {
	start := len(out)
	digits, negative := strings.CutPrefix(text, "-")
	if negative {
		out = append(out, '-')
	}
	if strings.HasPrefix(digits, ".") { // as DuckDB prints a DECIMAL(2, 2)
		out = append(out, '0')
	} else if digits == "" || digits[0] < '0' || digits[0] > '9' {
		return nil, false
	}
	out = append(out, digits...)
	return out, json.Valid(out[start:])
}

func (e *jsonEncoder) appendString(out []byte, text *string) []byte {
	e.scratch.Reset()
	_ = e.quoter.Encode(text) // every string encodes, and a buffer takes every write
	return append(out, bytes.TrimSuffix(e.scratch.Bytes(), []byte("\n"))...)
}
