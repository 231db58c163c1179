package push

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/stream/plan"
)

// An order has openings of about orderSize at most, which with the largest feed fits a frame.
const orderSize = 512 << 10

// orders is the carrier of a link to another node. It gathers them until they can be sent.
type orders struct {
	// ready says that there is an order to send, and acked that there are acks, which can wait a little.
	ready, acked signal

	mu    sync.Mutex
	opens map[uint64]*opening
	next  order
}

func newOrders() *orders {
	return &orders{ready: newSignal(), acked: newSignal(), opens: map[uint64]*opening{}}
}

func (o *orders) open(open *opening) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.opens[open.ID] = open
	o.ready.raise()
	return true
}

func (o *orders) want(id uint64, mark int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch open := o.opens[id]; {
	case open != nil && mark > plan.Dawn:
		open.Want = mark
	case open != nil: // it reports when it starts
	case mark <= plan.Dawn:
		o.next.Asks = append(o.next.Asks, id)
	case o.next.Wants == nil:
		o.next.Wants = map[uint64]int64{id: mark}
	default:
		o.next.Wants[id] = mark
	}
	o.ready.raise()
}

func (o *orders) ack(id uint64, reports int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.next.Acks == nil {
		o.next.Acks = map[uint64]int{}
		o.acked.raise()
	}
	o.next.Acks[id] += reports
}

func (o *orders) close(id uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.opens[id] == nil {
		o.next.Closes = append(o.next.Closes, id)
		o.ready.raise()
	}
	delete(o.opens, id)
}

// restart drops the orders for the taps of a stream that has ended.
func (o *orders) restart() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.next = order{}
	o.ready.raise()
}

// take returns the next order.
func (o *orders) take() (next order, err error) {
	var opens []*opening
	o.mu.Lock()
	next, o.next = o.next, order{}
	size := 0
	for _, id := range slices.Sorted(maps.Keys(o.opens)) {
		if size > orderSize {
			o.ready.raise()
			break
		}
		open := o.opens[id]
		delete(o.opens, id)
		open.Age = time.Since(open.created)
		opens, size = append(opens, open), size+len(open.Feed)+reportSize*(1+len(open.Cursors))
	}
	o.mu.Unlock()
	if opens != nil {
		next.Opens, err = wire.Pack(opens)
	}
	return next, err
}
