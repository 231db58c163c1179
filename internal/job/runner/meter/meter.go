// Package meter rewrites a WASI module so that its host can bound it.
//
// wazero's own way to stop a module leaves native code at every turn of every
// loop, which is several times slower, and it never looks inside recursion that
// has no loop. Such code cannot be preempted either, so the next garbage
// collection would halt the whole daemon. Here each loop, each function that
// calls another and each bulk copy burns fuel from a counter. Only when that
// runs out does the module leave native code, and check whether it should stop.
//
// wazero also lets tables grow to 32 GiB, and allocates whatever a length in
// the file claims. So tables get a bound, and lengths are checked here first.
package meter

import (
	"bytes"
	"errors"
	"slices"
)

// The exports that a rewritten module gains.
const (
	// Stop is a global. The module traps soon after the host sets it to 1.
	Stop = "edged:stop"
	// Refused is a global that is Memory or Table once growing one has given -1.
	Refused = "edged:refused"
	// Start is the start function, if there is one. The host must call it, as it
	// could not reach Stop while the module was being instantiated.
	Start = "edged:start"
)

// The values of Refused.
const (
	Memory = 1
	Table  = 2
)

// MaxTableEntries is shared evenly among a module's tables.
const MaxTableEntries = 1 << 20

const (
	header = "\x00asm\x01\x00\x00\x00"
	wasi   = "wasi_snapshot_preview1"

	// maxItems is for each section, and maxLocals for each function.
	maxItems     = 1_000_000
	maxLocals    = 50_000
	maxAllLocals = 16_000_000
)

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
	sectionKinds
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
	exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection,
}

// section is a vector of items. In the start and data count sections, the
// number stands alone.
type section struct {
	present bool
	n       uint32
	items   []byte
}

// add appends an item, so that no index changes, and returns its place.
func (s *section) add(item ...byte) uint32 {
	s.present = true
	s.n++
	s.items = append(slices.Clip(s.items), item...)
	return s.n - 1
}

type module struct {
	sections [sectionKinds]section
	locals   uint64
	err      error
}

// Rewrite returns the module with its meter, and without its custom sections.
// An error is a clause about the file, such as "it is damaged or cut short".
func Rewrite(wasm []byte) ([]byte, error) {
	body, ok := bytes.CutPrefix(wasm, []byte(header))
	switch {
	case !ok && bytes.HasPrefix(wasm, []byte(header[:4])):
		return nil, errors.New("it is a component, or of another version of WebAssembly")
	case !ok:
		return nil, errors.New("it is not WebAssembly")
	}
	m := &module{}
	m.split(body)
	m.each(typeSection, checkType)
	m.each(importSection, checkImport)
	m.each(exportSection, checkExport)
	m.each(elementSection, checkElement)
	m.each(dataSection, checkData)
	if m.err == nil && m.sections[memorySection].n != 1 {
		return nil, errors.New("it has no memory of its own")
	}
	m.boundTables()
	m.addMeter()
	if m.err != nil {
		return nil, m.err
	}
	return m.join(), nil
}

func (m *module) split(body []byte) {
	for r := (reader{body, &m.err}); r.more(); {
		id := r.byte()
		content := reader{r.bytes(), &m.err}
		switch {
		case id == customSection:
		case id >= sectionKinds:
			r.failf("it has a section (%d) that WebAssembly 2.0 lacks", id)
		case m.sections[id].present:
			r.damaged()
		default:
			n := content.uint()
			if n > maxItems {
				r.failf("it has a section of more than %d entries", maxItems)
			} else if id != startSection && id != dataCountSection && int(n) > len(content.rest) {
				r.damaged()
			}
			m.sections[id] = section{true, n, content.rest}
		}
	}
}

func (m *module) join() []byte {
	out := []byte(header)
	for _, id := range sectionOrder {
		if s := m.sections[id]; s.present {
			n := appendUint(nil, s.n)
			out = appendUint(append(out, id), uint32(len(n)+len(s.items)))
			out = append(append(out, n...), s.items...)
		}
	}
	return out
}

// each calls read once for each item of a section.
func (m *module) each(id int, read func(*reader)) {
	r := reader{m.sections[id].items, &m.err}
	for i := uint32(0); i < m.sections[id].n && m.err == nil; i++ {
		read(&r)
	}
	if r.more() {
		r.damaged()
	}
}

func checkType(r *reader) {
	if r.byte() != 0x60 {
		r.failf("it uses a type that WebAssembly 2.0 lacks")
	}
	for range 2 { // parameters, then results
		for range r.count() {
			r.valueType()
		}
	}
}

func checkImport(r *reader) {
	from, name := r.bytes(), r.bytes()
	if kind := r.byte(); kind != 0 || string(from) != wasi {
		r.failf("it imports %.60q from %.60q, which is no function of WASI preview 1", name, from)
	}
	r.skip(1)
}

func checkExport(r *reader) {
	if name := string(r.bytes()); name == Stop || name == Refused || name == Start {
		r.failf("it exports %s, a name that edged keeps for itself", name)
	}
	r.skip(2)
}

func checkElement(r *reader) {
	const passive, indexed, expressions = 1, 2, 4
	flags := r.uint()
	if flags&(passive|indexed) == indexed {
		r.skip(1)
	}
	if flags&passive == 0 {
		r.expression()
	}
	if flags&(passive|indexed) != 0 {
		r.byte()
	}
	for range r.count() {
		if flags&expressions != 0 {
			r.expression()
		} else {
			r.skip(1)
		}
	}
}

func checkData(r *reader) {
	const passive, indexed = 1, 2
	flags := r.uint()
	if flags == indexed {
		r.skip(1)
	}
	if flags != passive {
		r.expression()
	}
	r.bytes()
}

func (m *module) boundTables() {
	var items []byte
	m.each(tableSection, func(r *reader) {
		start, most := r.rest, MaxTableEntries/m.sections[tableSection].n
		r.valueType()
		items = append(items, r.since(start)...)
		bounded, least := r.byte() != 0, r.uint()
		if least > most {
			r.failf("its tables have more than %d entries", MaxTableEntries)
		}
		if bounded {
			most = min(most, r.uint())
		}
		items = appendUint(appendUint(append(items, 1), least), most)
	})
	m.sections[tableSection].items = items
}
