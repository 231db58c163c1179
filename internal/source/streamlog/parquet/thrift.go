package parquet

import "encoding/binary"

// The types of Thrift's compact protocol.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// thrift writes that protocol. Each field's ID must be 1 to 15 more than the last in its struct.
type thrift struct {
	out  []byte
	last int
}

func (t *thrift) header(id int, kind byte) {
	t.out, t.last = append(t.out, byte(id-t.last)<<4|kind), id
}

func (t *thrift) number(n int64) { t.out = binary.AppendVarint(t.out, n) }

func (t *thrift) text(text string) {
	t.out = append(binary.AppendUvarint(t.out, uint64(len(text))), text...)
}

// object writes a struct that is not a field.
func (t *thrift) object(fields func()) {
	outer := t.last
	t.last = 0
	fields()
	t.out, t.last = append(t.out, 0), outer
}

func (t *thrift) boolean(id int, truth bool) {
	if truth {
		t.header(id, thriftTrue)
	} else {
		t.header(id, thriftFalse)
	}
}

func (t *thrift) i32(id int, n int64) {
	t.header(id, thriftI32)
	t.number(n)
}

func (t *thrift) i64(id int, n int64) {
	t.header(id, thriftI64)
	t.number(n)
}

func (t *thrift) binary(id int, text string) {
	t.header(id, thriftBinary)
	t.text(text)
}

// field writes one that is a struct.
func (t *thrift) field(id int, fields func()) {
	t.header(id, thriftStruct)
	t.object(fields)
}

// list begins one. The caller writes its elements.
func (t *thrift) list(id int, kind byte, length int) {
	t.header(id, thriftList)
	if length < 15 {
		t.out = append(t.out, byte(length)<<4|kind)
	} else {
		t.out = binary.AppendUvarint(append(t.out, 0xF0|kind), uint64(length))
	}
}
