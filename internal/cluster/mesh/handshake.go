package mesh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/relay"
)

// helloProtocol has no version in its name, since it is how versions are compared.
// Whatever else changes, a hello keeps its Version and Certificate.
const (
	helloProtocol = "/edged/hello"
	maxHello      = 16 << 10
)

var errNotAccepted = errors.New("it did not accept this node's certificate, and may be of another cluster")

// hello is the first message each way, on a connection or in a tunnel. The end that
// dialled speaks first, so that a node tells a stranger who calls it nothing.
type hello struct {
	Version     int
	Certificate []byte
	Incarnation incarnation `msgpack:"Run"`
	// Nonce is for a clone of the sender to sign.
	Nonce uint64
	// News is the records that supersede either end's certificate. An answer that
	// has them and no certificate is a refusal.
	News [][]byte `msgpack:",omitempty"`
	// Clone refuses the caller, because another board with its key is in use.
	Clone *cloneRefusal `msgpack:"Twin,omitempty"`
	// Fenced refuses the caller, because another board with the answerer's key is in use.
	Fenced bool `msgpack:"Aside,omitempty"`
}

// readHello reads of another version's hello only what all versions have.
func readHello(r io.Reader, version int) (hello, error) {
	var frame bytes.Buffer
	var head struct {
		Version     int
		Certificate []byte
	}
	err := wire.ReadMax(io.TeeReader(r, &frame), &head, maxHello)
	h := hello{Version: head.Version, Certificate: head.Certificate}
	if err != nil || h.Version != version {
		return h, err
	}
	err = wire.Read(&frame, &h)
	return h, err
}

// handshaker exchanges and judges hellos. It has no state of its own: one that passes is
// recorded in the roster and the connection table.
type handshaker struct {
	ctx     context.Context
	self    peer.ID
	version int
	trust   *Trust
	conns   *Conns
	clones  *Clones
	log     *slog.Logger
}

// track returns the state of a connection, or nil if that is closed. It starts the
// handshake on first sight, since the swarm may hand out a connection before it reports it.
func (h *handshaker) track(raw network.Conn) *conn {
	c, isNew := h.conns.add(raw)
	if isNew && c.outbound() {
		go func() {
			// Whoever dialled closes a refused connection, once it has read why; or the timer does.
			if err := h.greet(c); err != nil {
				c.endHandshake(err)
			}
		}()
	}
	return c
}

func (h *handshaker) newHello() hello {
	return hello{Version: h.version, Certificate: h.trust.now().own.Bytes(), Incarnation: h.clones.incarnation(), Nonce: rand.Uint64()}
}

// acceptance is our answer to a caller that showed a certificate.
func (h *handshaker) acceptance(shown pki.Certificate) hello {
	reply := h.newHello()
	reply.News = h.trust.now().newsFor(shown)
	return reply
}

// exchange sends our hello to the holder of id, and returns its answer, unless that refuses us as a clone.
func (h *handshaker) exchange(rw io.ReadWriter, id peer.ID) (hello, error) {
	ours := h.newHello()
	if err := wire.Write(rw, ours); err != nil {
		return hello{}, err
	}
	theirs, err := readHello(rw, h.version)
	if err != nil {
		return hello{}, err
	}
	_ = h.trust.Enter(theirs.News...) // Each record is signed, so it does not matter who answered.
	if theirs.Clone != nil {
		h.clones.fence(id, ours.Nonce, theirs.Clone.Proof)
		return hello{}, errFenced
	}
	return theirs, nil
}

// greet is the dialling end of a connection's handshake.
func (h *handshaker) greet(c *conn) error {
	s, err := c.open(h.ctx, helloProtocol)
	if err != nil {
		return err
	}
	defer s.Close()
	theirs, err := h.exchange(s, c.raw.RemotePeer())
	switch {
	case errors.Is(err, &network.StreamError{ErrorCode: network.StreamGated, Remote: true}):
		return errNotAccepted
	case err != nil:
		return err
	case theirs.Fenced:
		return errPeerFenced
	case len(theirs.Certificate) == 0:
		return cmp.Or(h.trust.now().ousted, ErrOusted)
	}
	cert, err := h.verify(theirs, c.raw.RemotePeer())
	if err != nil {
		return err
	}
	return h.admit(c, cert, theirs)
}

// answer is the listening end of a connection's handshake. It tells why it refuses only
// to one that has proved to be a member, or to have been one.
func (h *handshaker) answer(s *Stream) {
	c := s.route.conn
	turnAway := func(err error) {
		h.log.Debug("refused a stranger", "from", c.raw.RemoteMultiaddr(), "error", err)
		_ = s.raw.ResetWithError(network.StreamGated)
	}
	_ = s.SetDeadline(time.Now().Add(strangerTimeout))
	theirs, err := readHello(s, h.version)
	if err != nil {
		turnAway(err)
		return
	}
	cert, err := h.verify(theirs, c.raw.RemotePeer())
	if err != nil {
		turnAway(err)
		return
	}
	err = h.admit(c, cert, theirs)
	clone, isClone := errors.AsType[*cloneRefusal](err)
	_, otherVersion := errors.AsType[versionError](err)
	reply := hello{Version: h.version, News: h.trust.now().newsFor(cert)}
	switch {
	case err == nil, otherVersion: // Both ends can then say which to upgrade.
		reply = h.acceptance(cert)
	case isClone:
		reply.Clone = clone
	case errors.Is(err, errFenced):
		reply.Fenced = true
	case errors.Is(err, ErrOusted): // The news says why.
	default:
		turnAway(err)
		return
	}
	if err := wire.Write(s, reply); err != nil {
		_ = c.raw.Close()
	}
}

// admit gives a connection to the member whose verified hello came on it, or returns why not.
func (h *handshaker) admit(c *conn, cert pki.Certificate, theirs hello) error {
	if err := h.clones.arbitrate(cert, theirs); err != nil {
		return err
	}
	h.trust.enterVerified(cert)
	if err := h.trust.now().checkCaller(cert); err != nil {
		return err
	}
	return h.clones.unlessFenced(c, func() error {
		if err := h.checkVersion(cert, theirs); err != nil {
			h.conns.editProblems(cert.Name(), func(p *problems) { p.refusal = err.Error() })
			return err
		}
		return h.conns.admit(c, cert, theirs.Incarnation)
	})
}

// admitTunnel is admit for a hello that came in a tunnel.
func (h *handshaker) admitTunnel(t *relay.Tunnel, cert pki.Certificate, theirs hello) error {
	if err := h.checkVersion(cert, theirs); err != nil {
		return err
	}
	if cert.Name() == t.Via() {
		return fmt.Errorf("%s is its own relay", t.Via())
	}
	if err := h.clones.arbitrate(cert, theirs); err != nil {
		return err
	}
	h.trust.enterVerified(cert)
	return h.conns.admitTunnel(t, cert, theirs.Incarnation)
}

// verify returns a hello's certificate if it is the cluster's, and for the key
// that the sender proved.
func (h *handshaker) verify(theirs hello, proved peer.ID) (pki.Certificate, error) {
	cert, err := pki.Verify(h.trust.now().own.Cluster(), theirs.Certificate)
	if err != nil {
		return pki.Certificate{}, err
	}
	if id, err := peerID(cert.Key()); err != nil || id != proved || id == h.self {
		return pki.Certificate{}, fmt.Errorf("it showed the certificate of %s, which is not its own", cert.Name())
	}
	return cert, nil
}

func (h *handshaker) checkVersion(cert pki.Certificate, theirs hello) error {
	if theirs.Version != h.version {
		return versionError(Mismatch(cert.Name(), "the cluster's protocol", theirs.Version, h.version))
	}
	return nil
}

// versionError refuses a member whose hello has another [Version].
type versionError string

func (e versionError) Error() string { return string(e) }
