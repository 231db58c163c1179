package mesh

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/sec"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	dialTimeout = 10 * time.Second
	// openTimeout is shorter, because a user waits on it.
	openTimeout = 3 * time.Second
)

var (
	errNoAddress = errors.New("no address of it is known")
	errClosed    = errors.New("it closed the connection")
)

// Open returns a stream to the named member, through a relay if there is no direct
// route. On a live connection that costs no round trip; otherwise it dials at once,
// and gives up within three seconds. The context bounds only the opening. If the
// member does not serve the protocol, the first Read says so.
func (m *Mesh) Open(ctx context.Context, name, proto string) (*Stream, error) {
	bounded, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	for {
		w, cert, err := m.reach(bounded, name, headStart)
		if err == nil {
			var stream *Stream
			if stream, err = m.openOn(bounded, w, cert, proto); err == nil {
				return stream, nil
			}
			if w.closed() && bounded.Err() == nil {
				continue
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, unreachable(name, err)
	}
}

// Connect returns once the named member is [Mesh.Connected].
func (m *Mesh) Connect(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, _, err := m.reach(ctx, name, m.backgroundPatience(name)); err != nil {
		return unreachable(name, err)
	}
	return nil
}

// DialPeer connects to a libp2p identity at addresses from an untrusted source.
// They are remembered only if a member answers there.
func (m *Mesh) DialPeer(ctx context.Context, id peer.ID, addrs []string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return m.dial(ctx, id, cleanAddrs(addrs))
}

// DialAddr connects to whichever member listens at a host:port. It does nothing
// if that is this node, or one that is connected already.
func (m *Mesh) DialAddr(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if err := m.Ousted(); err != nil {
		return err
	}
	m.mu.Lock()
	id := m.foundAt[addr]
	m.mu.Unlock()
	if s, _ := m.admitted(id); s != nil || id == m.host.ID() {
		return nil
	}
	id, err := m.identify(ctx, addr)
	if err == nil {
		m.mu.Lock()
		m.foundAt[addr] = id
		m.mu.Unlock()
		if id != m.host.ID() {
			err = m.dial(ctx, id, []string{addr})
		}
	}
	if err != nil {
		return unreachable(addr, err)
	}
	return nil
}

// identify learns whose key answers at an address. libp2p dials only a known key,
// so this asks for one that nobody has, and reads the real one from the refusal.
func (m *Mesh) identify(ctx context.Context, addr string) (peer.ID, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nobody, err := peerID(pki.PublicKey{})
	if err != nil {
		return "", err
	}
	targets, err := m.stack.resolve(ctx, []string{addr})
	if err != nil {
		return "", err
	}
	refusals := make(chan error, len(targets))
	for _, target := range targets {
		transport := m.stack.swarm.TransportForDialing(target)
		if transport == nil { // as after Close
			refusals <- errClosed
			continue
		}
		go func() {
			conn, err := transport.Dial(ctx, target, nobody)
			if err == nil {
				conn.Close()
				err = errNotAccepted
			}
			refusals <- err
		}()
	}
	for range targets {
		refusal := <-refusals
		if mismatch, ok := errors.AsType[sec.ErrPeerIDMismatch](refusal); ok {
			return mismatch.Actual, nil
		}
		err = errors.Join(err, refusal)
	}
	return "", dialError{[]string{addr}, err}
}

func (m *Mesh) admitted(id peer.ID) (*session, pki.Certificate) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byID[id]; e != nil {
		return e.best(), e.cert
	}
	return nil, pki.Certificate{}
}

// dial returns once there is an admitted connection to id, whichever end makes it
// first. It tries addrs as well as the addresses in the roster.
func (m *Mesh) dial(ctx context.Context, id peer.ID, addrs []string) error {
	m.mu.Lock()
	barred := m.barredLocked(id)
	m.mu.Unlock()
	switch {
	case id == m.host.ID():
		return errors.New("it is this node itself")
	case m.Ousted() != nil:
		return m.Ousted()
	case barred:
		return errBarred
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	failed, pending := make(chan error), 0
	try := func(addrs []string) {
		err := m.dialAndGreet(ctx, id, addrs)
		select {
		case failed <- err:
		case <-returned:
		}
	}
	var err error
	for first := true; ; first = false {
		changed := m.Changed()
		if s, _ := m.admitted(id); s != nil {
			return nil
		}
		// News that the member has moved must not wait for the old address to time out.
		if known := m.addrsOf(id); first || !containsAll(addrs, known) {
			addrs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(addrs, known))))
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

func (m *Mesh) addrsOf(id peer.ID) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byID[id]; e != nil {
		return e.addrs
	}
	return nil
}

// dialAndGreet returns the reason to give if there is no admitted connection after it.
func (m *Mesh) dialAndGreet(ctx context.Context, id peer.ID, addrs []string) error {
	conn, err := m.stack.dial(ctx, id, addrs)
	if err != nil {
		return err
	}
	s := m.session(conn)
	if s == nil {
		return errClosed
	}
	select {
	case <-s.settled:
		if s.refusal == nil {
			return errClosed
		}
		s.close(network.ConnGated)
		return s.refusal
	case <-ctx.Done():
		return dialError{addrs, ctx.Err()}
	}
}

// dialError words libp2p's list of failures, one for each address, as one clause.
type dialError struct {
	addrs []string
	err   error
}

func (e dialError) Unwrap() error { return e.err }

func (e dialError) Error() string {
	at := strings.Join(e.addrs, ", ")
	if _, ok := errors.AsType[sec.ErrPeerIDMismatch](e.err); ok {
		return "another node answers at " + at
	}
	if errors.Is(e.err, syscall.ENETUNREACH) {
		return "there is no route to " + at
	}
	return "nothing answers at " + at
}

func unreachable(who string, err error) error {
	if ousted, ok := errors.AsType[*fault.Error](err); ok && ousted.Kind == fault.Refused {
		return ousted
	}
	return fault.New(fault.Unreachable, "%s is unreachable: %s", who, fault.From(Plain(err)).Cause).
		Fix("Check that the same version of `edged run` is running there, and that its port is open for UDP or TCP.")
}
