package agent

import (
	"context"
	"io"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/ingest"
)

// Publish appends JSON Lines to a stream that this node's config declares, and returns
// how many events are durable. A bad line is skipped, and the error then names the first.
// After any other error, a read of events may still be under way.
func (n *Node) Publish(ctx context.Context, stream string, events io.Reader) (stored int64, err error) {
	var tally ingest.Tally
	err = n.call(ctx, func(ctx context.Context) error {
		target, err := n.service.Stream(stream)
		if err != nil {
			return err
		}
		tally, err = target.Publish(ctx, readUntilDone(ctx, events), func(ingest.Tally) {})
		return err
	})
	if err == nil && tally.Rejected > 0 {
		first := tally.Flaws[0]
		err = fault.New(fault.Invalid, "skipped %d of %d lines; line %d: %s", tally.Rejected, tally.Lines, first.Line, first.Cause).
			Fix("The rest are stored, so send only those again.")
	}
	return tally.Stored, err
}

// readUntilDone returns a reader that fails once ctx ends, even if a read of events blocks for ever.
func readUntilDone(ctx context.Context, events io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, events)
		if err != nil {
			err = fault.New(fault.Failed, "cannot read the events: %v", err).Fix("Give them on standard input, from a file or a pipe.")
		}
		w.CloseWithError(err)
	}()
	return r
}
