package ingest

import (
	"context"
	"errors"
)

// Results is what a query stores in one atomic batch.
type Results struct {
	Events  [][]byte
	Groups  []uint64
	Replace []uint64
	Tag     []byte
}

// UnsuitedError says that the result at Index does not suit the stream. None is stored.
type UnsuitedError struct {
	Index int
	Err   error
}

func (e *UnsuitedError) Error() string { return e.Err.Error() }
func (e *UnsuitedError) Unwrap() error { return e.Err }

// Writer stores one query's results.
type Writer struct{}

func (s *Stream) Writer(string) *Writer                 { return &Writer{} }
func (w *Writer) Append(context.Context, Results) error { return errors.ErrUnsupported }
func (w *Writer) Sync(context.Context) error            { return errors.ErrUnsupported }
func (s *Stream) Read(Read) (Events, error)             { return Events{}, errors.ErrUnsupported }
func (s *Stream) Resume(p Position) int64               { return p.Next }
