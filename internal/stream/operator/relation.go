package operator

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/state"
)

// relation is a multiset of whole rows in a query's state.
type relation struct {
	types []vector.Type
	rows  *state.Table[member]
	// arrivals counts the rows that have entered.
	arrivals *state.Cell[int64]
}

// member is what a relation knows of a row.
type member struct {
	copies int64
	// arrival orders the rows by when they entered.
	arrival int64
}

var memberCodec = state.Codec[member]{
	Encode: func(buf []byte, m *member) []byte {
		return binary.AppendVarint(binary.AppendVarint(buf, m.copies), m.arrival)
	},
	Decode: func(data []byte, m *member) error {
		r := newReader(data)
		*m = member{r.int(), r.int()}
		return r.end()
	},
}

func newRelation(space *state.Space, name string, types []vector.Type) *relation {
	return &relation{types, state.NewTable(space, name, memberCodec), state.NewCell[int64](space, name+"/arrivals")}
}

// add changes the copies of an encoded row, and returns what it knew of it before.
func (r *relation) add(row []byte, diff int64) (was member) {
	m, isNew := r.rows.Edit(row)
	was = *m
	if isNew {
		m.arrival = r.arrivals.Get()
		r.arrivals.Set(m.arrival + 1)
	}
	m.copies += diff
	if m.copies == 0 {
		r.rows.Delete(row)
	}
	return was
}

// successor turns the successive contents of a relation into changes, and keeps it up to date.
type successor struct {
	*relation
	// key encodes a row so that those which count as equal are.
	key  func(b vector.Batch, buf []byte, row int) []byte
	last []line
	out  vector.Changes
	buf  []byte
}

// line is some copies of a row.
type line struct {
	row, key string
	member
}

// succeed reads the whole relation.
func (r *relation) succeed(key func(vector.Batch, []byte, int) []byte) (*successor, error) {
	s := &successor{relation: r, key: key, out: vector.NewChanges(r.types)}
	decoded := vector.NewBatch(r.types)
	for row, m := range r.rows.All() {
		if !decoded.AddRow(row) {
			return nil, errDamaged
		}
		s.buf = key(decoded, s.buf[:0], decoded.Rows-1)
		s.last = append(s.last, line{row, string(s.buf), *m})
	}
	slices.SortFunc(s.last, func(a, b line) int { return cmp.Compare(a.arrival, b.arrival) })
	return s, nil
}

// next takes what the relation holds from an instant on. diff has the copies of each row, or is nil if
// all have one. A row that counts as equal to an old one leaves that as it is, so its retraction will match.
func (s *successor) next(b vector.Batch, diff []int64, at int64) {
	keys, wanted := make([]string, b.Rows), make(map[string]int64, b.Rows)
	for row := range keys {
		s.buf = s.key(b, s.buf[:0], row)
		keys[row] = string(s.buf)
		wanted[keys[row]] += entering(diff, int32(row))
	}
	lines := s.last[:0]
	for _, l := range s.last {
		staying := min(l.copies, wanted[l.key])
		if staying < l.copies {
			s.emit(l.row, at, staying-l.copies)
		}
		if staying > 0 {
			wanted[l.key] -= staying
			l.copies = staying
			lines = append(lines, l)
		}
	}
	for row, key := range keys {
		if copies := min(entering(diff, int32(row)), wanted[key]); copies > 0 {
			wanted[key] -= copies
			s.buf = b.AppendRow(s.buf[:0], row)
			l := line{string(s.buf), key, member{copies: copies}}
			s.emit(l.row, at, copies)
			lines = append(lines, l)
		}
	}
	s.last = lines
}

func (s *successor) emit(row string, at, diff int64) {
	s.out.Add(row, at, diff)
	s.buf = append(s.buf[:0], row...)
	s.add(s.buf, diff)
}
