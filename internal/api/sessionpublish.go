package api

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Publish appends JSON Lines to one of the node's streams, and returns once they are durable.
func (s *Session) Publish(ctx context.Context, name string, events io.Reader) (tally ingest.Tally, err error) {
	if s.token.ReadOnly {
		return tally, errReadOnly
	}
	if s.publishOnly() && !slices.ContainsFunc(s.token.Publish, func(own string) bool { return sqltree.Same(own, name) }) {
		return tally, fault.New(fault.Refused, "the token may publish only to %s", strings.Join(s.token.Publish, ", ")).
			Fix("Make one for this stream with `edged token --publish STREAM`.")
	}
	err = s.within(ctx, func(ctx context.Context) error {
		stream, err := s.auth.node.Stream(name)
		if stream != nil {
			// Even to one that is unavailable, since the cause is not for every token.
			if refusal := s.mayPublish(stream); refusal != nil {
				return refusal
			}
		}
		if err != nil {
			return err
		}
		tally, err = stream.Publish(ctx, recheckingReader{events, func() error { return s.mayPublish(stream) }}, func(ingest.Tally) {})
		return err
	})
	return tally, err
}

// mayPublish holds a token to the labels of all the stream's columns, since an event fills
// them all: whoever may not read a value must not forge it. One that was made for the stream needs none.
func (s *Session) mayPublish(stream *ingest.Stream) error {
	if s.publishOnly() {
		return nil
	}
	shard, m := stream.Shard(), s.Member()
	label := shard.Label
	for _, c := range shard.Labelled {
		label = label.Join(c.Label)
	}
	if label.Admits(m) {
		return nil
	}
	return fault.New(fault.Refused, "refused: the events of stream %s are labelled %v, and %s has level %d", shard.Table, label, s.data.bearer.Title(m.Name), m.Level).
		Fix("Use a token that satisfies the label, or make one that can only publish with `edged token --publish %s`.", shard.Table)
}

// recheckingReader checks again after each read, so that a label which is tightened stops a request that is under way.
type recheckingReader struct {
	io.Reader
	check func() error
}

func (r recheckingReader) Read(data []byte) (int, error) {
	n, err := r.Reader.Read(data)
	if n > 0 {
		if refusal := r.check(); refusal != nil {
			return 0, refusal
		}
	}
	return n, err
}
