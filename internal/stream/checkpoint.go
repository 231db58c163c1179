package stream

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/fault"
	stored "github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
)

// saveEvery is the least time between routine checkpoints. The sources' logs stand
// in for the rest, so it only has to be well within their retention.
const saveEvery = 30 * time.Second

// checkpoint heads a standing query's file. The pieces' bytes follow it.
type checkpoint struct {
	ID          string
	Name        string
	Destination Destination
	Standpoint  standpoint
	Positions   []position
	Pieces      []storedPiece
}

type storedPiece struct {
	Source      int
	Columns     []catalog.Column
	Rows, Bytes int64
}

func (w *standing) rest(r *runner, o outlook) error {
	w.observe(r, o)
	moved := r.Done != w.savedAs.Done || r.Events != w.savedAs.Events
	if !r.urgent && !w.saved.IsZero() && (!moved || time.Since(w.saved) < saveEvery) {
		return nil
	}
	err := w.save(r)
	switch {
	case err == nil:
		w.saved, w.savedAs, r.urgent = time.Now(), r.standpoint, false
	case !disk.Failed(err):
	case r.urgent || w.saved.IsZero():
		w.saved = time.Time{}
	default:
		// An alert must not stop for a full disk. A restart only has further to replay.
		w.saved, err = time.Now(), nil
		w.warn("a standing query goes on with no new checkpoint, as its disk is full or failing")
	}
	return err
}

// awaitsDisk reports whether the query has run, and stopped for want of a checkpoint.
func (w *standing) awaitsDisk() bool { return w.saved.IsZero() && w.savedAs.Query != nil }

func (w *standing) save(r *runner) error {
	c := checkpoint{ID: w.ID, Name: w.Name, Destination: w.Destination, Standpoint: r.standpoint}
	for _, s := range r.sources {
		c.Positions = append(c.Positions, s.position)
	}
	var body bytes.Buffer
	for i, pieces := range r.state {
		for _, p := range pieces {
			c.Pieces = append(c.Pieces, storedPiece{i, p.Columns, p.Rows, p.Data.Size()})
			if _, err := io.Copy(&body, p.Data.Reader()); err != nil {
				return err
			}
		}
	}
	return w.Folder.Checkpoints().Save(w.Name, c, body.Bytes())
}

// fits reports whether the checkpoint's parts agree with each other, and with a body of that size.
func (c checkpoint) fits(size int64) bool {
	if c.Standpoint.Query == nil {
		return false
	}
	for _, p := range c.Pieces {
		if p.Source < 0 || p.Source >= len(c.Standpoint.Query.Sources) || p.Bytes < 0 || p.Bytes > size {
			return false
		}
		size -= p.Bytes
	}
	return size == 0
}

func loadCheckpoint(folder stored.Folder, name string) (c checkpoint, body []byte, err error) {
	if body, err = folder.Checkpoints().Load(name, &c); err == nil && !c.fits(int64(len(body))) {
		err = fault.New(fault.Failed, "the checkpoint of %s is damaged", name)
	}
	if err != nil && !errors.Is(err, stored.ErrNewer) {
		err = fault.From(err).Fix("Drop it with `edged watch drop %s`, and create it again.", name)
	}
	return c, body, err
}

// restore returns a runner that stands where the checkpoint does.
func (w *standing) restore() (*runner, error) {
	// To replay up to the same failure would repeat its results each time.
	if w.awaitsDisk() {
		if err := w.Folder.Trouble(); err != nil {
			return nil, fault.New(fault.Unreachable, "%s", fault.From(err).Cause)
		}
	}
	c, body, err := loadCheckpoint(w.Folder, w.Name)
	if err != nil {
		return nil, err
	}
	r := w.newRunner(w.Request, w)
	r.standpoint, r.state = c.Standpoint, make(state, len(c.Standpoint.Query.Sources))
	w.saved, w.savedAs = time.Now(), c.Standpoint
	for _, p := range c.Positions {
		r.sources = append(r.sources, &source{position: p, bulk: r.bulk})
	}
	for _, p := range c.Pieces {
		data, err := w.Engine.Spool.New()
		if err == nil {
			r.state[p.Source] = append(r.state[p.Source], &piece{Columns: p.Columns, Encoding: engine.ParquetFast, Rows: p.Rows, Data: data})
			_, err = data.Write(body[:p.Bytes])
		}
		if body = body[p.Bytes:]; err != nil {
			r.close()
			return nil, err
		}
	}
	return r, nil
}

// resume takes up the stored queries. One whose file is damaged is listed as failed, and can
// be dropped. If one is from a newer build, none is started.
func (s *Service) resume() error {
	names, err := s.Folder.Checkpoints().Names()
	var all []*standing
	for _, name := range names {
		c, _, err := loadCheckpoint(s.Folder, name)
		if errors.Is(err, stored.ErrNewer) {
			return err
		}
		all = append(all, &standing{Service: s, Definition: Definition{name, c.Standpoint.Request, c.Destination}, ID: c.ID})
	}
	for _, w := range all {
		s.launch(w)
	}
	return err
}
