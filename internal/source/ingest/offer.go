package ingest

import (
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/source/streamspec"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

// offer is the shard that a node advertises for a stream. To read it takes no lock, so
// that the check of a label never waits.
type offer struct {
	shard atomic.Pointer[catalog.Shard]
	// log is nil if the stream is broken.
	log logBounds

	// mu orders the changes.
	mu   sync.Mutex
	spec streamspec.Stream
}

func newOffer(spec streamspec.Stream, owner privacy.Member, log logBounds) *offer {
	o := &offer{log: log}
	o.configure(spec, owner)
	return o
}

func (o *offer) configure(spec streamspec.Stream, owner privacy.Member) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.spec = spec
	o.publish(spec.Policy(owner))
}

// withdraw shuts out the readers of a stream that is removed.
func (o *offer) withdraw() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.publish(catalog.Policy{Label: catalog.Closed})
}

// recount brings the count of rows up to date, and reports whether it has changed.
func (o *offer) recount() (changed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	shard := o.shard.Load()
	if o.rows() == shard.Rows {
		return false
	}
	o.publish(shard.Policy)
	return true
}

// rows returns the count to offer. It falls only by a factor of eight, or retention
// would change the advert with each segment of a log that is near a power of two.
func (o *offer) rows() uint64 {
	if o.log == nil {
		return 0
	}
	before, after := o.log.Bounds()
	rows := catalog.Blur(uint64(after.Next - before.Next))
	if old := o.shard.Load(); old != nil && rows < old.Rows && rows*8 > old.Rows {
		return old.Rows
	}
	return rows
}

func (o *offer) publish(policy catalog.Policy) {
	shard := catalog.Shard{Table: o.spec.Name, Stream: true, Time: o.spec.Time, Policy: policy, Columns: columnsOf(o.spec), Rows: o.rows()}
	for i, c := range o.spec.Schema {
		shard.Columns[i].Distinct = catalog.Blur(c.Type.Distinct(shard.Rows))
	}
	if o.log == nil {
		shard.Problem = unreadable
	}
	o.shard.Store(&shard)
}
