package parquet

import "cmp"

// Magic begins a file, and ends it.
const Magic = "PAR1"

// Footer gathers what a file's end says of its row groups. Other bytes may lie between those.
type Footer struct {
	columns []Column
	// groups has each RowGroup.
	groups thrift
	count  int
	rows   int64
}

// NewFooter returns that of a file with no rows yet.
func NewFooter(columns []Column) *Footer { return &Footer{columns: columns} }

// AddGroup returns the bytes of a row group that is to lie at a position, and where in the file each chunk's data then is.
func (f *Footer) AddGroup(at int64, rows int, chunks []Chunk) (group []byte, places []int64) {
	t, total := &f.groups, int64(0)
	t.object(func() {
		t.list(1, thriftStruct, len(chunks))
		for i, c := range chunks {
			header, start := pageHeader(f.columns[i], c, rows), at+int64(len(group))
			group = append(append(group, header...), c.Data...)
			places = append(places, start+int64(len(header)))
			total += int64(len(header) + c.rawSize())
			t.object(func() {
				t.i64(2, start)
				t.field(3, func() { writeChunk(t, f.columns[i], c, rows, start, len(header)) })
			})
		}
		t.i64(2, total)
		t.i64(3, int64(rows))
	})
	f.count++
	f.rows += int64(rows)
	return group, places
}

func (c Chunk) rawSize() int { return cmp.Or(c.Raw, len(c.Data)) }

func pageHeader(column Column, c Chunk, rows int) []byte {
	const dataPage = 0
	var t thrift
	t.object(func() {
		t.i32(1, dataPage)
		t.i32(2, int64(c.rawSize()))
		t.i32(3, int64(len(c.Data)))
		t.field(5, func() {
			t.i32(1, int64(rows))
			t.i32(2, layoutOf(column.Type).encoding)
			t.i32(3, runLength)
			t.i32(4, runLength)
		})
	})
	return t.out
}

// writeChunk writes the fields of a ColumnMetaData.
func writeChunk(t *thrift, column Column, c Chunk, rows int, start int64, headerSize int) {
	layout, codec := layoutOf(column.Type), int64(uncompressed)
	if c.Raw > 0 {
		codec = zstdCodec
	}
	t.i32(1, layout.physical)
	t.list(2, thriftI32, 2)
	t.number(layout.encoding)
	t.number(runLength)
	t.list(3, thriftBinary, 1)
	t.text(column.Name)
	t.i32(4, codec)
	t.i64(5, int64(rows))
	t.i64(6, int64(headerSize+c.rawSize()))
	t.i64(7, int64(headerSize+len(c.Data)))
	t.i64(9, start)
	t.field(12, func() {
		t.i64(3, c.Nulls)
		if layout.physical == int64Type && c.Nulls < int64(rows) {
			t.binary(5, string(order.AppendUint64(nil, uint64(c.Max))))
			t.binary(6, string(order.AppendUint64(nil, uint64(c.Min))))
		}
	})
}

// TrailerSize is that of the footer's length and the magic, which end a file.
const TrailerSize = 8

// Bytes returns the end of the file: the FileMetaData, and the trailer.
func (f *Footer) Bytes() []byte {
	var t thrift
	t.object(func() {
		t.i32(1, 1)
		t.list(2, thriftStruct, len(f.columns)+1)
		t.object(func() {
			t.binary(4, "events")
			t.i32(5, int64(len(f.columns)))
		})
		for _, c := range f.columns {
			t.object(func() { c.writeElement(&t) })
		}
		t.i64(3, f.rows)
		t.list(4, thriftStruct, f.count)
		t.out = append(t.out, f.groups.out...)
		t.binary(6, "edged")
		// The statistics go by each type's own order.
		t.list(7, thriftStruct, len(f.columns))
		for range f.columns {
			t.object(func() { t.field(1, func() {}) })
		}
	})
	return append(order.AppendUint32(t.out, uint32(len(t.out))), Magic...)
}
