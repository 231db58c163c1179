package meter

import "slices"

// fuelRefill is 65,536 as a signed constant: a fraction of a millisecond's work,
// which is as long as the garbage collector may have to wait.
var fuelRefill = []byte{opConst, 0x80, 0x80, 0x04}

// snippets holds the code that goes into the module's own functions.
type snippets struct {
	// imports and globals count the module's own.
	imports, globals uint32

	burn, burnLength, checkStop, grewMemory, grewTable []byte
}

func (m *module) addMeter() {
	s := snippets{imports: m.sections[importSection].n, globals: m.sections[globalSection].n}
	fuel, length, stop, refused := m.addGlobal(), m.addGlobal(), m.addGlobal(), m.addGlobal()
	const function, global = 0, 3
	m.export(Stop, global, stop)
	m.export(Refused, global, refused)
	if start := m.sections[startSection]; start.present {
		m.export(Start, function, start.n)
		m.sections[startSection] = section{}
	}

	action := m.sections[typeSection].add(0x60, 0, 0)
	filter := m.sections[typeSection].add(0x60, 1, i32, 1, i32)
	declare := func(signature uint32) []byte {
		return with(opCall, s.imports+m.sections[functionSection].add(appendUint(nil, signature)...))
	}
	s.checkStop, s.grewMemory, s.grewTable = declare(action), declare(filter), declare(filter)
	burn := func(amount ...byte) []byte {
		return slices.Concat(with(opGlobalGet, fuel), amount, []byte{opSubtract}, with(opGlobalSet, fuel),
			with(opGlobalGet, fuel), []byte{opConst, 0, opLess, opIf, noResult}, s.checkStop, []byte{opEnd})
	}
	s.burn = burn(opConst, 1)
	// A bulk instruction's length is on top of the stack, and goes back there.
	s.burnLength = slices.Concat(with(opGlobalSet, length),
		burn(append(with(opGlobalGet, length), opConst, 5, opShiftRight)...), with(opGlobalGet, length))

	var items []byte
	m.each(codeSection, func(r *reader) {
		items = appendBytes(items, m.meterFunction(&reader{r.bytes(), &m.err}, &s))
	})
	m.sections[codeSection].items = items

	// Growing the memory by nothing is a way into Go that needs no import. An
	// import would renumber every function.
	m.define([]byte{opConst, 0, opMemoryGrow, 0, opDrop}, with(opGlobalGet, stop),
		[]byte{opIf, noResult, opUnreachable, opEnd}, fuelRefill, with(opGlobalSet, fuel))
	for _, what := range []byte{Memory, Table} {
		const minusOne = 0x7f
		m.define([]byte{opLocalGet, 0, opConst, minusOne, opEqual, opIf, noResult, opConst, what},
			with(opGlobalSet, refused), []byte{opEnd, opLocalGet, 0})
	}
}

func with(op byte, index uint32) []byte { return appendUint([]byte{op}, index) }

func (m *module) addGlobal() uint32 {
	const mutable = 1
	return m.sections[globalSection].add(i32, mutable, opConst, 0, opEnd)
}

func (m *module) export(name string, kind byte, index uint32) {
	m.sections[exportSection].add(append(appendBytes(nil, []byte(name)), with(kind, index)...)...)
}

// define adds the body of a function with no locals.
func (m *module) define(code ...[]byte) {
	m.sections[codeSection].add(appendBytes(nil, slices.Concat([]byte{0}, slices.Concat(code...), []byte{opEnd}))...)
}

func (m *module) meterFunction(r *reader, s *snippets) []byte {
	start := r.rest
	m.checkLocals(r)
	locals := r.since(start)
	code := make([]byte, 0, 2*len(r.rest))
	var entry []byte
	for r.more() {
		start := r.rest
		op, index := r.instruction()
		var before, after []byte
		switch op {
		case opLoop:
			after = s.burn
		case opCallIndirect:
			entry = s.burn
		case opCall:
			entry = s.burn
			if index < s.imports {
				after = s.checkStop // the host may have taken any time
			}
		case opMemoryInit, opMemoryCopy, opMemoryFill, opTableInit, opTableCopy, opTableFill:
			before = s.burnLength
		case opMemoryGrow:
			after = s.grewMemory
		case opTableGrow:
			after = s.grewTable
		case opGlobalSet:
			if index >= s.globals { // it would be one of the meter's
				r.damaged()
			}
		}
		code = append(append(append(code, before...), r.since(start)...), after...)
	}
	return slices.Concat(locals, entry, code)
}

func (m *module) checkLocals(r *reader) {
	var n uint64
	for range r.count() {
		n += uint64(r.uint())
		r.valueType()
	}
	m.locals += n
	if n > maxLocals || m.locals > maxAllLocals {
		r.failf("it has too many local variables")
	}
}
