package exchange

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/edged/edged/internal/cluster/mesh"
)

// tallyEvery is how often a flow's parcels of one provenance are summed up in the audit log.
const tallyEvery = time.Minute

// Flow is a stream of many small parcels, whose entries would soon push all others out of the audit
// log. Each parcel is checked as by [Send]. It is recorded before it leaves if none of its provenance
// has been for a minute or it has the first rows, and else counted into the next entry. It is not safe for concurrent use.
type Flow[T any] struct {
	door    *Door
	pass    Pass
	stream  *mesh.Stream
	tallies map[string]*tally
}

// tally is what has left with one provenance since its last entry.
type tally struct {
	provenance      Provenance
	what            string
	recorded        time.Time
	isOwed, hadRows bool
	rows, bytes     int64
}

// NewFlow returns one over a stream.
func NewFlow[T any](d *Door, pass Pass, s *mesh.Stream) *Flow[T] {
	return &Flow[T]{d, pass, s, map[string]*tally{}}
}

// Key is the same for equal provenances, and for no others.
func (p Provenance) Key() string {
	return fmt.Sprintf("%d%q%q%t", p.Label.Level, p.Label.Allow, p.Tables, p.Released)
}

// Send is as [Send], for a parcel that has so many bytes of data in its message and its body.
func (f *Flow[T]) Send(p Parcel[T], bytes int64, body io.Reader) error {
	p.Provenance = f.pass.current(p.Provenance)
	if err := f.door.Permit(f.pass, f.stream.Peer(), p.Provenance); err != nil {
		return err
	}
	if !p.Provenance.Label.Public() || p.Provenance.Released {
		key := p.Provenance.Key()
		if f.tallies[key] == nil {
			f.tallies[key] = &tally{provenance: p.Provenance, what: p.What}
		}
		t := *f.tallies[key]
		t.isOwed, t.rows, t.bytes = true, t.rows+p.Rows, t.bytes+bytes
		age := tallyEvery
		if p.Rows > 0 && !t.hadRows {
			age, t.hadRows = 0, true
		}
		if err := f.record(&t, age); err != nil {
			return err
		}
		*f.tallies[key] = t
	}
	return write(f.door, f.pass, f.stream, p, body)
}

// record writes a tally's entry if one is owed, and the last is at least so old.
func (f *Flow[T]) record(t *tally, age time.Duration) error {
	if !t.isOwed || time.Since(t.recorded) < age {
		return nil
	}
	entry := newEntry(f.pass, f.stream.Peer().Name, t.provenance)
	entry.What, entry.Rows, entry.Bytes = t.what, t.rows, t.bytes
	if err := f.door.record(entry, t.provenance); err != nil {
		return err
	}
	t.recorded, t.isOwed, t.rows, t.bytes = time.Now(), false, 0, 0
	return nil
}

// Tally writes the entries that are due. Call it every few seconds.
func (f *Flow[T]) Tally() error { return f.recordAll(tallyEvery) }

// Close writes all that are owed. It leaves the stream open.
func (f *Flow[T]) Close() error { return f.recordAll(0) }

func (f *Flow[T]) recordAll(age time.Duration) (err error) {
	for _, t := range f.tallies {
		err = errors.Join(err, f.record(t, age))
	}
	return err
}
