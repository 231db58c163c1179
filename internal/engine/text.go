package engine

import (
	"encoding/json"
	"errors"
	"io"
)

// ReadText calls each for every row of a piece that was made AsText. A nil value is NULL.
func (p *Piece) ReadText(each func(row []*string) error) error {
	for dec := json.NewDecoder(p.Data.Reader()); ; {
		var line struct {
			Row []*string `json:"row"`
		}
		err := dec.Decode(&line)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = each(line.Row)
		}
		if err != nil {
			return err
		}
	}
}
