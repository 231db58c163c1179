package partition

import (
	"errors"
	"io"
	"iter"
)

// Cut says where chunks end: at whichever bound comes first. Zero is no bound.
type Cut struct {
	CSV     bool  `json:"csv,omitzero"`
	Size    int64 `json:"size,omitzero"`
	Records int   `json:"records,omitzero"`
}

// Chunks cuts the file that r reads.
func Chunks(file File, r io.Reader, cut Cut) iter.Seq2[Unit, error] {
	return func(yield func(Unit, error) bool) { yield(Unit{}, errors.ErrUnsupported) }
}
