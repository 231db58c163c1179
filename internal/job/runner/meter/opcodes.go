package meter

// opcode is an instruction's first byte or, after 0xfc, that and its number.
type opcode uint32

const (
	opUnreachable  = 0x00
	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opLocalGet     = 0x20
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opMemoryGrow   = 0x40
	opConst        = 0x41
	opEqual        = 0x46
	opLess         = 0x48
	opSubtract     = 0x6b
	opShiftRight   = 0x76

	opMemoryInit = 0xfc08
	opMemoryCopy = 0xfc0a
	opMemoryFill = 0xfc0b
	opTableInit  = 0xfc0c
	opTableCopy  = 0xfc0e
	opTableGrow  = 0xfc0f
	opTableFill  = 0xfc11

	i32      = 0x7f
	noResult = 0x40
)

// instruction passes over one instruction of WebAssembly 2.0. It returns the
// index that follows a call or a global.set.
func (r *reader) instruction() (op opcode, index uint32) {
	op = opcode(r.byte())
	switch {
	case op == opCall || op == opGlobalSet:
		index = r.uint()
	case op <= 0x01, op == 0x05, op == opEnd, op == 0x0f, op == opDrop, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1:
	case op <= opIf: // a block's type
		if len(r.rest) > 0 && r.rest[0] > noResult && r.rest[0] < 0x80 {
			r.valueType()
		} else {
			r.skip(1)
		}
	case op == 0x0c, op == 0x0d, op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42, op == 0xd0, op == 0xd2:
		r.skip(1)
	case op == opCallIndirect, op >= 0x28 && op <= 0x3e: // loads and stores
		r.skip(2)
	case op == 0x0e: // br_table
		r.skip(r.count() + 1)
	case op == 0x1c: // typed select
		for range r.count() {
			r.valueType()
		}
	case op == 0x43: // f32.const
		r.take(4)
	case op == 0x44: // f64.const
		r.take(8)
	case op == 0xfc:
		return r.bulkInstruction(), 0
	case op == 0xfd:
		r.vectorInstruction()
	default:
		r.failf("it uses an instruction (%#x) that WebAssembly 2.0 lacks", op)
	}
	return op, index
}

func (r *reader) bulkInstruction() opcode {
	n := r.uint()
	op := 0xfc00 + opcode(n)
	switch {
	case n > opTableFill&0xff:
		r.damaged()
	case op == opMemoryInit, op == opMemoryCopy, op == opTableInit, op == opTableCopy:
		r.skip(2)
	case op > opMemoryInit:
		r.skip(1)
	}
	return op
}

func (r *reader) vectorInstruction() {
	switch n := r.byte(); {
	case n >= 0x80:
		// wazero reads the number's second byte as a nop, so no other may stand there.
		if r.byte() != 0x01 {
			r.failf("it uses a vector instruction that WebAssembly 2.0 lacks")
		}
	case n <= 11, n == 92, n == 93: // loads and stores
		r.skip(2)
	case n == 12, n == 13: // a constant and a shuffle
		r.take(16)
	case n >= 21 && n <= 34: // a lane
		r.take(1)
	case n >= 84 && n <= 91: // loads and stores of a lane
		r.skip(2)
		r.take(1)
	}
}

// expression passes over a constant expression.
func (r *reader) expression() {
	for r.more() {
		if op, _ := r.instruction(); op == opEnd {
			return
		}
	}
	r.damaged()
}
