package streamlog

import (
	"slices"

	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/source/streamlog/parquet"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/vector"
)

// stampCount returns how many chunks of stamps events have that are so summarised.
func (s Summary) stampCount() int {
	if s.hasGroups() {
		return len(new(Rows).stamps())
	}
	return plainStamps
}

func encodeInts(e *parquet.Encoder, values []int64) parquet.Chunk {
	return e.Encode(&vector.Vector{Type: vector.Bigint, Ints: values})
}

// encodeRows returns a chunk for each column, and then one for each stamp that events so summarised have.
func encodeRows(e *parquet.Encoder, r Rows, s Summary) (chunks []parquet.Chunk) {
	for _, v := range r.Columns {
		v = event.Convert(v, parquet.Stored(v.Type))
		chunks = append(chunks, e.Encode(&v))
	}
	stamps := r.stamps()
	for _, values := range stamps[:s.stampCount()] {
		chunks = append(chunks, encodeInts(e, *values))
	}
	return chunks
}

// decoder gathers a segment's events. It decodes only the columns that are wanted.
type decoder struct {
	schema Schema
	wanted []Column
	// picked has the index in the schema of each of the rows' columns.
	picked []int
	rows   Rows
}

func newDecoder(schema Schema, wanted []Column) *decoder {
	d := &decoder{schema: schema, wanted: wanted}
	for _, c := range wanted {
		if i := catalog.Find(schema.Columns, c.Name); i >= 0 && !slices.Contains(d.picked, i) {
			t, _ := vector.TypeOf(schema.Columns[i].Type) // a vector holds each type of a stream's
			d.picked, d.rows.Columns = append(d.picked, i), append(d.rows.Columns, vector.Vector{Type: parquet.Stored(t)})
		}
	}
	return d
}

// add decodes so many events from an offset on, whose chunks it gets by their indexes.
func (d *decoder) add(first int64, count int, s Summary, chunk func(index int) (parquet.Chunk, error)) error {
	decode := func(v *vector.Vector, index int) error {
		c, err := chunk(index)
		if err == nil && parquet.Decode(v, c, count) != nil {
			return errDamaged
		}
		return err
	}
	r := &d.rows
	if r.Rows == 0 {
		r.First = first
	}
	for i, index := range d.picked {
		if err := decode(&r.Columns[i], index); err != nil {
			return err
		}
	}
	if s.hasGroups() {
		r.padGroups()
	}
	stamps := r.stamps()
	for i, values := range stamps[:s.stampCount()] {
		v := vector.Vector{Type: vector.Bigint, Ints: *values}
		if err := decode(&v, len(d.schema.Columns)+i); err != nil {
			return err
		}
		*values = v.Ints
	}
	r.Rows += count
	if r.Group != nil {
		r.padGroups()
	}
	return nil
}

// addBatch decodes one of a journal's.
func (d *decoder) addBatch(version uint32, b storedBatch) error {
	if version < formatVersion {
		return d.addLines(b)
	}
	chunks, err := b.chunks(len(d.schema.Columns))
	if err != nil {
		return err
	}
	return d.add(b.first(), int(b.Count), b.Summary, func(index int) (parquet.Chunk, error) { return chunks[index], nil })
}

// result returns the events [from, to), with the wanted columns.
func (d *decoder) result(from, to int64) Rows {
	stored := make([]catalog.Column, len(d.picked))
	for i, index := range d.picked {
		stored[i] = d.schema.Columns[index]
	}
	return d.rows.Slice(from, to).Select(stored, d.wanted)
}
