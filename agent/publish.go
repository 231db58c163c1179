package agent

import (
	"context"
	"io"

	"github.com/edged/edged/internal/base/fault"
)

// Publish appends JSON Lines to a stream that this node's config declares, and returns
// how many events are durable. A bad line is skipped, and the error then names the first.
func (n *Node) Publish(ctx context.Context, stream string, events io.Reader) (stored int64, err error) {
	client, err := n.client()
	if err != nil {
		return 0, err
	}
	tally, err := client.Publish(ctx, stream, events)
	if tally == nil {
		return 0, err
	}
	if err == nil && tally.Rejected > 0 {
		first := tally.Flaws[0]
		err = fault.New(fault.Invalid, "skipped %d of %d lines; line %d: %s", tally.Rejected, tally.Lines, first.Line, first.Cause).
			Fix("The rest are stored, so send only those again.")
	}
	return tally.Stored, err
}
