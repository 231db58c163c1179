// Package sink takes a continuous query's results to a terminal, a stream or an MQTT topic.
//
// Every result passes the node's door first. A sink that is slow holds up only its own query, and
// a result that a sink can never take is counted and passed.
package sink

import (
	"context"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/stream/plan"
)

// Sink is where one query's results go. One goroutine uses it at a time, but any may call Trouble.
// After an error it is of no more use.
type Sink interface {
	// Admit reports whether it can take results with the columns and the provenance. It comes before the
	// first Put, and again whenever labels may have changed.
	Admit(columns []catalog.Column, p exchange.Provenance) error
	// Put takes the results of one step, in which those of a group are together, and may wait for room.
	// progress gives what a stream stores with them.
	Put(ctx context.Context, results []plan.Result, p exchange.Provenance, progress func() []byte) error
	// Sync returns once all that was put is durable or acknowledged.
	Sync(ctx context.Context) error
	Trouble() Trouble
	// Close may drop what has not been synced.
	Close()
}

// Trouble is what keeps results from a sink.
type Trouble struct {
	// Stalled says why they wait, or is "".
	Stalled string
	// Passed counts those that it could never take since it was opened, and Why is the reason for the latest.
	Passed int64
	Why    string
}
