package transfer

import (
	"bytes"
	"errors"
	"io"

	"github.com/edged/edged/internal/exchange"
)

// Source is bytes of a known size. Its reader fails if it cannot give them all.
type Source struct {
	io.Reader
	Size int64
	// Provenance is what they carry beside the job's.
	Provenance exchange.Provenance
	// Close frees what the source reads from.
	Close func()
}

// NewSource returns the next size bytes of r.
func NewSource(r io.Reader, size int64, free func()) Source {
	return Source{Reader: &exactReader{io.LimitedReader{R: r, N: size}}, Size: size, Close: free}
}

// FromBytes returns a source of data.
func FromBytes(data []byte) Source {
	return Source{Reader: bytes.NewReader(data), Size: int64(len(data)), Close: func() {}}
}

// With returns the source with a provenance.
func (s Source) With(p exchange.Provenance) Source {
	s.Provenance = p
	return s
}

type exactReader struct{ rest io.LimitedReader }

func (e *exactReader) Read(p []byte) (int, error) {
	n, err := e.rest.Read(p)
	if errors.Is(err, io.EOF) && e.rest.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
