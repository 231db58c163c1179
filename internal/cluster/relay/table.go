package relay

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/edged/edged/internal/cluster/pki"
)

// MaxTunnels is how many tunnels may end at a node, and how many it makes at once.
const MaxTunnels = 128

var errTooManyTunnels = fmt.Errorf("this node is at its limit of %d tunnels", MaxTunnels)

// Path is a member, and the relay through which to reach it.
type Path struct{ To, Via string }

// Table holds the admitted tunnels that end at this node. It is safe for concurrent use.
// No method but Serve waits or calls into the connection table, so that may hold its lock.
type Table struct {
	changed func()

	mu      sync.Mutex // guards tunnels
	tunnels []*Tunnel  // oldest first
}

// NewTable returns an empty table. It calls changed, with its lock held, when a tunnel comes or goes.
func NewTable(changed func()) *Table { return &Table{changed: changed} }

// Len counts the tunnels.
func (tb *Table) Len() int {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return len(tb.tunnels)
}

// Add puts to use a tunnel whose far end has proved to hold cert. [Table.Serve] must follow.
func (tb *Table) Add(t *Tunnel, cert pki.Certificate) error {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	if len(tb.tunnels) >= MaxTunnels {
		return errTooManyTunnels
	}
	t.to = cert.Name()
	t.peer.Store(&cert)
	tb.tunnels = append(tb.tunnels, t)
	tb.changed()
	return nil
}

// Serve calls handle in a new goroutine for each stream that the far end opens. When the
// tunnel ends, it removes that from the table and returns.
func (tb *Table) Serve(t *Tunnel, handle func(network.MuxedStream)) {
	t.serve(handle)
	tb.drop(func(other *Tunnel) bool { return other == t })
}

// Drop closes and removes all tunnels to a member.
func (tb *Table) Drop(name string) { tb.drop(func(t *Tunnel) bool { return t.to == name }) }

func (tb *Table) drop(match func(*Tunnel) bool) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	tb.tunnels = slices.DeleteFunc(tb.tunnels, func(t *Tunnel) bool {
		if !match(t) {
			return false
		}
		t.Close()
		tb.changed()
		return true
	})
}

// SetCertificate gives the tunnels to a member its newer certificate, for the streams that open from now on.
func (tb *Table) SetCertificate(cert pki.Certificate) {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, t := range tb.tunnels {
		if t.to == cert.Name() {
			t.peer.Store(&cert)
		}
	}
}

// Contains reports whether a tunnel is still in the table.
func (tb *Table) Contains(t *Tunnel) bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return slices.Contains(tb.tunnels, t)
}

// HeardWithin reports whether any tunnel to a member has received something within d.
func (tb *Table) HeardWithin(name string, d time.Duration) bool {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	return slices.ContainsFunc(tb.tunnels, func(t *Tunnel) bool { return t.to == name && t.Silence() < d })
}

// Best returns the tunnel for new streams to a member, or nil. One whose relay answers comes
// before one whose relay is silent, then one through the preferred relay, and then the newest.
func (tb *Table) Best(name, preferred string) *Tunnel {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	var best *Tunnel
	for _, t := range slices.Backward(tb.tunnels) {
		switch {
		case t.to != name || !t.usable():
		case best == nil:
			best = t
		case t.Hop().Silent():
		case best.Hop().Silent(), t.via == preferred && best.via != preferred:
			best = t
		}
	}
	return best
}

// on returns the newest tunnel on a path, or nil. There are two if both ends made one
// at once, or if the far end has given the older up.
func (tb *Table) on(p Path) *Tunnel {
	tb.mu.Lock()
	defer tb.mu.Unlock()
	for _, t := range slices.Backward(tb.tunnels) {
		if t.to == p.To && t.via == p.Via && t.usable() {
			return t
		}
	}
	return nil
}
