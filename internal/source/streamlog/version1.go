package streamlog

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog/parquet"
	"github.com/edged/edged/internal/sql/vector"
)

// A segment of version 1 is a journal whose batches are zstd frames of CSV. Each line has an event's values, and
// then its time, its mark and its offset. Such a segment is read as it is until it is sealed, like any other.

// decodeHeaderV1 reads a batch's header, which ends with its taggings in msgpack. The times of its events are unknown.
func decodeHeaderV1(body []byte) (h batchHeader, tags []Tagging, err error) {
	var old struct {
		Count         int32
		Size, Sum     uint32
		Next, Arrival int64
		Marks         event.Marks
	}
	n, err := binary.Decode(body, order, &old)
	if err == nil && n < len(body) {
		err = wire.Unmarshal(body[n:], &tags)
	}
	return batchHeader{
		Count: old.Count, Size: old.Size, Sum: old.Sum, Summary: Summary{Times: Everything, Groups: nothing},
		After: Head{Next: old.Next, Arrival: old.Arrival, Marks: old.Marks, Latest: event.NoTime},
	}, tags, err
}

// addLines decodes a batch. Each of its events has the arrival of the last.
func (d *decoder) addLines(b storedBatch) error {
	data, err := parquet.Decompress(b.events)
	if err != nil {
		return errDamaged
	}
	r, columns := &d.rows, len(d.schema.Columns)
	if r.Rows == 0 {
		r.First = b.first()
	}
	types, values := make([]event.Type, len(d.picked)), make([]vector.Value, len(d.picked))
	for i := range types {
		types[i], _ = event.ParseType(r.Columns[i].Type.Name) // it was one when it was written
	}
	var fields []string
	for text := string(data); text != ""; {
		fields, text = splitLine(fields[:0], text)
		if len(fields) != columns+3 {
			return errDamaged
		}
		for i, index := range d.picked {
			values[i] = vector.Value{Null: true}
			if field := fields[index]; field != "" {
				values[i] = types[i].FromText(unquote(field))
			}
			if values[i].Null != (fields[index] == "") {
				return errDamaged
			}
		}
		at, timeErr := strconv.ParseInt(fields[columns], 10, 64)
		mark, markErr := strconv.ParseInt(fields[columns+1], 10, 64)
		if timeErr != nil || markErr != nil {
			return errDamaged
		}
		r.Add(values, Stamp{Time: at, Mark: mark, Arrived: b.After.Arrival})
	}
	if r.Next() != b.After.Next {
		return errDamaged
	}
	return nil
}

// splitLine appends the fields of the first line, with their quotes.
func splitLine(fields []string, text string) (_ []string, rest string) {
	start, quoted := 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case !quoted && c == ',':
			fields, start = append(fields, text[start:i]), i+1
		case !quoted && c == '\n':
			return append(fields, text[start:i]), text[i+1:]
		}
	}
	return nil, ""
}

func unquote(field string) string {
	if len(field) < 2 || field[0] != '"' {
		return field
	}
	return strings.ReplaceAll(field[1:len(field)-1], `""`, `"`)
}

// timeColumns returns those of the candidates that hold the time of each event. Version 1 does not name the one.
func timeColumns(candidates []int, r Rows) []int {
	return slices.DeleteFunc(candidates, func(i int) bool {
		v := &r.Columns[i]
		return v.Type != vector.Timestamp && v.Type != vector.TimestampTZ || v.Nulls != nil || !slices.Equal(v.Ints, r.Time)
	})
}
