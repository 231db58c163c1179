package cql

import (
	"strconv"
	"strings"
)

// Row has each value as DuckDB prints it, and nil for NULL.
type Row = []*string

// Emitter turns the results at successive instants into a stream.
type Emitter struct {
	query *Query
	// last is the result before, and for a linear query that for the rows which enter.
	last []Row
}

// Emitter returns one for which the result so far is the given one.
func (q *Query) Emitter(last []Row) *Emitter { return &Emitter{q, last} }

// Compares reports whether an emitter needs the result before its first.
func (q *Query) Compares() bool { return q.Emit != Rstream && !q.Linear }

// Next takes the result with a number from [Query.Due], and returns the rows to emit.
func (e *Emitter) Next(number int, result []Row) []Row {
	q, before, now := e.query, e.last, result
	switch {
	case q.Emit == Rstream:
		return result
	case !q.Linear:
		e.last = result
	case number%2 == 0:
		e.last = result
		return nil
	default:
		before, now, e.last = result, e.last, nil
	}
	if q.Emit == Dstream {
		before, now = now, before
	}
	if len(before) == 0 {
		return now
	}
	counts := make(map[string]int, len(before))
	for _, row := range before {
		counts[q.key(row)]++
	}
	var extra []Row
	for _, row := range now {
		key := q.key(row)
		if counts[key]--; counts[key] < 0 {
			extra = append(extra, row)
		}
	}
	return extra
}

// key is the same for two rows only if they are. The last digits of a float do not
// count, since they change with the order in which it was summed.
func (q *Query) key(row Row) string {
	var b strings.Builder
	for i, value := range row {
		if value == nil {
			b.WriteByte('-')
			continue
		}
		text := *value
		if !q.Linear && q.Columns[i].Type == "DOUBLE" {
			f, _ := strconv.ParseFloat(text, 64) // DuckDB wrote it from one
			text = strconv.FormatFloat(f, 'e', 12, 64)
		}
		b.WriteString(strconv.Itoa(len(text)) + ":" + text)
	}
	return b.String()
}
