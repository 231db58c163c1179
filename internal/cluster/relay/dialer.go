package relay

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

// warmRetry is how long Warm leaves a path alone after failing on it.
const warmRetry = 2 * time.Second

// Host is what a [Dialer] needs of the mesh.
type Host interface {
	// Resolve returns the key of a path's far end, or why the path is impossible. It is
	// called with the dialer's lock held, and must not wait.
	Resolve(Path) (peer.ID, error)
	// Dial makes a tunnel to the holder of that key, and adds it to the table. It has its own timeout.
	Dial(Path, peer.ID) error
}

// Dialer has tunnels made, one at a time for each path. It is safe for concurrent use.
type Dialer struct {
	host  Host
	table *Table

	// mu guards attempts, and is held across a look at the table. An attempt ends only
	// after its tunnel is there, so that look finds one or the other.
	mu       sync.Mutex
	attempts map[Path]*attempt // under way, or lately failed
}

// attempt is the making of a tunnel, which all who want it share.
type attempt struct {
	done chan struct{}
	// Set under Dialer.mu, before done is closed.
	err   error
	ended time.Time
}

func (a *attempt) isDone() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// NewDialer returns a dialer for the tunnels in a table.
func NewDialer(host Host, table *Table) *Dialer {
	return &Dialer{host: host, table: table, attempts: map[Path]*attempt{}}
}

// Warm reports whether a tunnel is up on a path, and if not starts making one. It never waits.
func (d *Dialer) Warm(p Path) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.table.on(p) != nil {
		return true
	}
	if a := d.attempts[p]; a == nil || time.Since(a.ended) > warmRetry {
		_, _ = d.startLocked(p) // Tunnel gives the reason to whoever needs it.
	}
	return false
}

// Tunnel returns the tunnel on a path, and waits for one to be made if there is none.
func (d *Dialer) Tunnel(ctx context.Context, p Path) (*Tunnel, error) {
	for {
		t, a, err := d.findOrStart(p)
		if a == nil {
			return t, err
		}
		select {
		case <-a.done:
			if a.err != nil {
				return nil, a.err
			}
		case <-ctx.Done():
			return nil, errors.New("nothing answers")
		}
	}
}

func (d *Dialer) findOrStart(p Path) (*Tunnel, *attempt, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.table.on(p); t != nil {
		return t, nil, nil
	}
	a, err := d.startLocked(p)
	return nil, a, err
}

// start returns the attempt under way on a path, or starts one, even if the path has a tunnel.
func (d *Dialer) start(p Path) (*attempt, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.startLocked(p)
}

func (d *Dialer) startLocked(p Path) (*attempt, error) {
	if a := d.attempts[p]; a != nil && a.err == nil {
		return a, nil
	}
	maps.DeleteFunc(d.attempts, func(q Path, a *attempt) bool {
		return q == p || a.err != nil && time.Since(a.ended) > warmRetry
	})
	id, err := d.host.Resolve(p)
	if err != nil {
		return nil, err
	}
	if d.table.Len() >= MaxTunnels || len(d.attempts) >= MaxTunnels {
		return nil, errTooManyTunnels
	}
	a := &attempt{done: make(chan struct{})}
	d.attempts[p] = a
	go func() {
		defer close(a.done)
		err := d.host.Dial(p, id)
		d.mu.Lock()
		defer d.mu.Unlock()
		a.err, a.ended = err, time.Now()
		if err == nil {
			delete(d.attempts, p)
		}
	}()
	return a, nil
}
