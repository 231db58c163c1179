package exchange

import (
	"errors"
	"io"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
)

// Receive reads a parcel. Its body, if any, is next on the stream: see ReadBody.
func Receive[T any](s *mesh.Stream) (p Parcel[T], err error) {
	err = wire.Read(s, &p)
	return p, err
}

// ReceiveWithin is Receive from a peer that is lost once it sends nothing for so long.
func ReceiveWithin[T any](s *mesh.Stream, silence time.Duration) (p Parcel[T], err error) {
	err = wire.Read(deadlineReader{s, silence}, &p)
	return p, err
}

// ReadBody copies a body of the given size. A stream that ends short of it is an error.
func ReadBody(into io.Writer, s *mesh.Stream, size int64) error {
	_, err := io.CopyN(into, deadlineReader{s, StallTimeout}, size)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// deadlineReader fails a read that gets nothing for so long.
type deadlineReader struct {
	*mesh.Stream
	silence time.Duration
}

func (r deadlineReader) Read(b []byte) (int, error) {
	_ = r.SetReadDeadline(time.Now().Add(r.silence))
	return r.Stream.Read(b)
}
