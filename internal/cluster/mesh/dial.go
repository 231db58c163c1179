package mesh

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	dialTimeout = 10 * time.Second
	// openTimeout is shorter, because a user waits on it.
	openTimeout = 3 * time.Second
)

// Dialer makes direct connections, and waits for them to be admitted.
type Dialer struct {
	stack   *stack
	trust   *Trust
	conns   *Conns
	clones  *Clones
	hellos  *handshaker
	changes *notifier

	mu      sync.Mutex         // guards foundAt; no other lock is taken under it
	foundAt map[string]peer.ID // who last answered at an address given to DialAddr
}

func newDialer(st *stack, trust *Trust, conns *Conns, clones *Clones, hellos *handshaker, changes *notifier) *Dialer {
	return &Dialer{stack: st, trust: trust, conns: conns, clones: clones, hellos: hellos, changes: changes, foundAt: map[string]peer.ID{}}
}

// DialPeer connects to a libp2p identity at addresses from an untrusted source.
// They are remembered only if a member answers there.
func (d *Dialer) DialPeer(ctx context.Context, id peer.ID, addrs []string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return d.dial(ctx, id, cleanAddrs(addrs))
}

// DialAddr connects to whichever member listens at a host:port. It does nothing
// if that is this node, or one that is connected already.
func (d *Dialer) DialAddr(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := d.trust.now().ousted; err != nil {
		return err
	}
	d.mu.Lock()
	id := d.foundAt[addr]
	d.mu.Unlock()
	if id == d.stack.id() || d.conns.lookupID(id).conn != nil {
		return nil
	}
	id, err := d.stack.identify(ctx, addr)
	if err != nil {
		return unreachable(addr, err)
	}
	d.mu.Lock()
	d.foundAt[addr] = id
	d.mu.Unlock()
	if id == d.stack.id() {
		return nil
	}
	if err := d.dial(ctx, id, []string{addr}); err != nil {
		return unreachable(addr, err)
	}
	return nil
}

// dial returns once there is an admitted connection to id, whichever end makes it
// first. It tries addrs as well as the member's known addresses.
func (d *Dialer) dial(ctx context.Context, id peer.ID, addrs []string) error {
	if err := d.checkAllowed(id); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	failed, pending := make(chan error), 0
	try := func(addrs []string) {
		err := d.attempt(ctx, id, addrs)
		select {
		case failed <- err:
		case <-returned:
		}
	}
	var err error
	for first := true; ; first = false {
		changed := d.changes.next()
		m := d.conns.lookupID(id)
		if m.conn != nil {
			return nil
		}
		// News that the member has moved must not wait for the old address to time out.
		if first || !containsAll(addrs, m.addrs) {
			addrs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(addrs, m.addrs))))
			pending++
			go try(addrs)
		}
		if pending == 0 {
			return err
		}
		select {
		case <-changed:
		case err = <-failed:
			pending--
		}
	}
}

func (d *Dialer) checkAllowed(id peer.ID) error {
	if id == d.stack.id() {
		return errors.New("it is this node itself")
	}
	if err := d.trust.now().ousted; err != nil {
		return err
	}
	if !d.clones.mayDial(id) {
		return errFenced
	}
	return nil
}

// attempt dials and shakes hands. It returns the reason to give if there is no admitted connection after it.
func (d *Dialer) attempt(ctx context.Context, id peer.ID, addrs []string) error {
	raw, err := d.stack.dial(ctx, id, addrs)
	if err != nil {
		return err
	}
	c := d.hellos.track(raw)
	if c == nil {
		return errClosed
	}
	select {
	case <-c.handshaken:
		if c.handshakeErr == nil {
			return errClosed
		}
		c.close(network.ConnGated)
		return c.handshakeErr
	case <-ctx.Done():
		return dialError{addrs, ctx.Err()}
	}
}
