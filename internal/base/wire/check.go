package wire

import (
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// boxed is the charge for a value decoded into an interface, and the overhead of
// an entry in a map.
const boxed = 48

var errShort = fmt.Errorf("%w: it declares more than it holds", ErrMalformed)

// check walks data beside the type of v, without allocating. The type matters
// because one byte of nil in an array becomes a whole struct in a slice.
func check(data []byte, v any) error {
	s := scanner{rest: data}
	if err := s.value(reflect.TypeOf(v), 0); err != nil {
		return err
	}
	if len(s.rest) > 0 {
		return fmt.Errorf("%w: %d bytes follow its end", ErrMalformed, len(s.rest))
	}
	return nil
}

type scanner struct {
	rest   []byte
	memory uint64
}

type class int

const (
	scalar class = iota
	text
	extension
	array
	table
)

// value passes over one value bound for type t. A nil t stands for an interface
// or a field that will be skipped.
func (s *scanner) value(t reflect.Type, depth int) error {
	kind, n, err := s.header()
	if err != nil {
		return err
	}
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
		s.memory += uint64(t.Size())
	}
	if t == nil || t.Kind() == reflect.Interface {
		t = nil
		s.memory += boxed
	}
	switch {
	case s.memory > MaxMemory:
		return fmt.Errorf("%w: it would decode to over %d bytes", ErrTooLarge, MaxMemory)
	case kind == extension && t != nil && t != timeType:
		// Where it expects a map, the decoder steps inside an extension and
		// believes the lengths that it finds there.
		return fmt.Errorf("%w: an extension stands for %s", ErrMalformed, t)
	case kind < array:
		s.memory += n
		s.rest = s.rest[n:]
		return nil
	case depth == MaxDepth:
		return fmt.Errorf("%w: the limit is %d levels", ErrTooDeep, MaxDepth)
	case kind == array:
		return s.elements(t, int(n), depth+1)
	default:
		return s.entries(t, int(n), depth+1)
	}
}

func (s *scanner) elements(t reflect.Type, n, depth int) error {
	var elem reflect.Type
	switch kindOf(t) {
	case reflect.Slice, reflect.Array:
		elem = t.Elem()
		s.memory += uint64(n) * uint64(elem.Size())
	case reflect.Struct:
		// The decoder would fill the fields by position, which we never send.
		return fmt.Errorf("%w: an array stands for %s", ErrMalformed, t)
	}
	for range n {
		if err := s.value(elem, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) entries(t reflect.Type, n, depth int) error {
	var key, elem reflect.Type
	var fields map[string]reflect.Type
	switch kindOf(t) {
	case reflect.Map:
		key, elem = t.Key(), t.Elem()
		s.memory += 8*boxed + uint64(n)*uint64(key.Size()+elem.Size()+boxed)
	case reflect.Struct:
		fields = fieldsOf(t)
	default:
		s.memory += 8 * boxed
	}
	for range n {
		if fields == nil {
			if err := s.value(key, depth); err != nil {
				return err
			}
		} else {
			kind, size, err := s.header()
			if err != nil {
				return err
			}
			if kind != text {
				return fmt.Errorf("%w: a field's name is not text", ErrMalformed)
			}
			elem, s.rest = fields[string(s.rest[:size])], s.rest[size:]
		}
		if err := s.value(elem, depth); err != nil {
			return err
		}
	}
	return nil
}

// header consumes a value's code and length. The length counts the bytes,
// elements or entries that follow, and is at most the number of bytes left.
func (s *scanner) header() (kind class, n uint64, err error) {
	if len(s.rest) == 0 {
		return 0, 0, errShort
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	width := 0 // of the length, where it is not part of the code
	switch {
	case msgpcode.IsFixedNum(c), c == msgpcode.Nil, c == msgpcode.False, c == msgpcode.True:
	case msgpcode.IsFixedMap(c):
		kind, n = table, uint64(c&msgpcode.FixedMapMask)
	case msgpcode.IsFixedArray(c):
		kind, n = array, uint64(c&msgpcode.FixedArrayMask)
	case msgpcode.IsFixedString(c):
		kind, n = text, uint64(c&msgpcode.FixedStrMask)
	case c >= msgpcode.Bin8 && c <= msgpcode.Bin32:
		kind, width = text, 1<<(c-msgpcode.Bin8)
	case c >= msgpcode.Ext8 && c <= msgpcode.Ext32:
		kind, width = extension, 1<<(c-msgpcode.Ext8)
	case c == msgpcode.Float, c == msgpcode.Double:
		n = 4 << (c - msgpcode.Float)
	case c >= msgpcode.Uint8 && c <= msgpcode.Int64:
		n = 1 << ((c - msgpcode.Uint8) % 4)
	case msgpcode.IsFixedExt(c):
		kind, n = extension, 1<<(c-msgpcode.FixExt1)
	case c >= msgpcode.Str8 && c <= msgpcode.Str32:
		kind, width = text, 1<<(c-msgpcode.Str8)
	case c == msgpcode.Array16, c == msgpcode.Array32:
		kind, width = array, 2<<(c-msgpcode.Array16)
	case c == msgpcode.Map16, c == msgpcode.Map32:
		kind, width = table, 2<<(c-msgpcode.Map16)
	default:
		return 0, 0, fmt.Errorf("%w: unknown code %#x", ErrMalformed, c)
	}
	if width > len(s.rest) {
		return 0, 0, errShort
	}
	for _, b := range s.rest[:width] {
		n = n<<8 | uint64(b)
	}
	s.rest = s.rest[width:]
	if kind == extension {
		n++ // its type
	}
	if n > uint64(len(s.rest)) {
		return 0, 0, errShort
	}
	return kind, n, nil
}
