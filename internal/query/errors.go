package query

import (
	"errors"
	"fmt"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// ErrBusy is in the chain of a failure that will pass, and that another node might not give.
var ErrBusy = errors.New("busy")

// Busy returns the error of a node that is at a limit, which the format words.
func Busy(node, format string, limit int) error {
	return errors.Join(ErrBusy, fault.New(fault.Failed, "node %s %s", node, fmt.Sprintf(format, limit)).Fix("Try again when some have finished."))
}

// Stopping returns the error of the queries that a node cancels as it stops.
func Stopping(node string) error {
	return fault.New(fault.Unreachable, "node %s is stopping", node).Fix("Ask again at another node.")
}

// Refusal is the error for a requester that falls short of labels.
type Refusal struct {
	Fault     *fault.Error
	Obstacles []Obstacle
}

func (r *Refusal) Error() string { return r.Fault.Error() }
func (r *Refusal) Unwrap() error { return r.Fault }

// Obstacle is one label that a member falls short of.
type Obstacle struct {
	// Column is empty unless the label is a column's.
	Node, Table, Column string
	Label               privacy.Label
	// Why says how the member falls short.
	Why string
}

// LabelledError is a bearer's error, whose words may quote data.
type LabelledError struct {
	Err        error
	Pass       exchange.Pass
	Provenance exchange.Provenance
}

func (e LabelledError) Error() string { return e.Err.Error() }
func (e LabelledError) Unwrap() error { return e.Err }

// OrPartial ends the remedy of an error that [Request.AllowPartial] would avoid.
const OrPartial = "or pass --allow-partial for an answer without it."

// BrokenShard is the error for a shard whose files cannot be read. It has the words of
// the shard's advert, which quote no data.
type BrokenShard struct {
	Fault       *fault.Error
	Table, Node string
}

func (b *BrokenShard) Error() string { return b.Fault.Error() }
func (b *BrokenShard) Unwrap() error { return b.Fault }

// Unavailable returns the error for a copy whose advert has a problem.
func Unavailable(t *catalog.Table, cp catalog.Copy) error {
	e := fault.New(fault.Unreachable, "table %s is unavailable on node %s: %s", t.Name, cp.Node, cp.Problem)
	switch {
	case cp.Problem == catalog.Loading:
		return e.Fix("Try again in a moment, " + OrPartial)
	case cp.Problem == catalog.Undescribed:
		return e.Fix("Bring that node back if it is down, and try again, " + OrPartial)
	case cp.Missing != catalog.Declared:
		return e.Fix("Restore its config, give the shard up with `edged tables forget %s --node %s`, %s", t.Name, cp.Node, OrPartial)
	}
	return &BrokenShard{e.Fix("Mend its files or settings (`edged status` there has the details), " + OrPartial), t.Name, cp.Node}
}
