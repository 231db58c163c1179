package stream

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/edged/edged/internal/catalog"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/fault"
	stored "github.com/edged/edged/internal/state"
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
	if err := w.Folder.SaveWatch(w.Name, c, body.Bytes()); err != nil {
		return err
	}
	w.saved, w.savedAs, r.urgent = time.Now(), r.standpoint, false
	return nil
}

// restore returns a runner that stands where the checkpoint does.
func (w *standing) restore() (*runner, error) {
	var c checkpoint
	body, err := w.Folder.Watch(w.Name, &c)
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

// resume takes up the stored queries. One whose file is damaged is listed as failed, and can be dropped.
func (s *Service) resume() error {
	names, err := s.Folder.Watches()
	for _, name := range names {
		var c checkpoint
		if _, err := s.Folder.Watch(name, &c); err != nil && !errors.Is(err, stored.ErrDamaged) {
			return fault.From(err)
		}
		s.launch(&standing{Service: s, Definition: Definition{name, c.Standpoint.Request, c.Destination}, ID: c.ID})
	}
	return err
}
