package mesh

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
)

// helloProtocol has no version in its name, since it is how versions are compared.
// Whatever else changes, a hello keeps its Version and Certificate.
const (
	helloProtocol = "/edged/hello"
	maxHello      = 16 << 10
)

var errNotAccepted = errors.New("it did not accept this node's certificate, and may be of another cluster")

type hello struct {
	Version     int
	Certificate []byte
	Run         run
	// Nonce is for a twin to sign.
	Nonce uint64
	// News is the records that overtake either end's certificate. An answer that
	// has them and no certificate is a refusal.
	News [][]byte `msgpack:",omitempty"`
	// An answer with Twin refuses the caller for its twin. One with Aside comes from
	// a board that stands aside for its own.
	Twin  *twinRefusal `msgpack:",omitempty"`
	Aside bool         `msgpack:",omitempty"`
}

type twinRefusal struct{ Life *signOfLife }

// readHello reads of another version's hello only what all versions have.
func (m *Mesh) readHello(r io.Reader, h *hello) error {
	var frame bytes.Buffer
	var head struct {
		Version     int
		Certificate []byte
	}
	err := wire.ReadMax(io.TeeReader(r, &frame), &head, maxHello)
	if h.Version, h.Certificate = head.Version, head.Certificate; err != nil || h.Version != m.cfg.version {
		return err
	}
	return wire.Read(&frame, h)
}

func (m *Mesh) hello() hello {
	return hello{Version: m.cfg.version, Certificate: m.Certificate().Bytes(), Run: m.run(), Nonce: rand.Uint64()}
}

// sayHello is the dialling end of admission. It speaks first, so that a node
// tells a stranger who calls it nothing.
func (m *Mesh) sayHello(s *session) {
	err := func() error {
		stream, err := openStream(m.ctx, s, helloProtocol)
		if err != nil {
			return err
		}
		defer stream.Close()
		var theirs hello
		ours := m.hello()
		if err = wire.Write(stream, ours); err == nil {
			err = m.readHello(stream, &theirs)
		}
		if errors.Is(err, &network.StreamError{ErrorCode: network.StreamGated, Remote: true}) {
			return errNotAccepted
		} else if err != nil {
			return err
		}
		// Each record is signed, so it does not matter who answered.
		switch _ = m.Enter(theirs.News...); {
		case theirs.Twin != nil:
			return m.yield(s.conn.RemotePeer(), ours.Nonce, theirs.Twin.Life)
		case theirs.Aside:
			return errAside
		case len(theirs.Certificate) == 0:
			return cmp.Or(m.Ousted(), ErrOusted)
		}
		_, _, err = m.admit(s, theirs)
		return err
	}()
	if err != nil {
		// Whoever dialled closes the connection, once it has read why; or the timer does.
		m.mu.Lock()
		defer m.mu.Unlock()
		s.settleLocked(err)
	}
}

func (m *Mesh) answerHello(s *Stream) {
	_ = s.SetDeadline(time.Now().Add(strangerTime))
	var theirs hello
	var shown pki.Certificate
	var life *signOfLife
	err := m.readHello(s, &theirs)
	if err == nil {
		shown, life, err = m.admit(s.session, theirs)
	}
	if shown.Name() == "" {
		m.log.Debug("refused a stranger", "from", s.session.conn.RemoteMultiaddr(), "error", err)
		_ = s.raw.ResetWithError(network.StreamGated)
		return
	}
	// A member of another version is answered too, so that both ends can say what is wrong.
	answer := m.hello()
	switch {
	case errors.Is(err, ErrOusted):
		answer = hello{Version: answer.Version}
	case errors.Is(err, errTwin):
		answer = hello{Version: answer.Version, Twin: &twinRefusal{life}}
	case errors.Is(err, errBarred):
		answer = hello{Version: answer.Version, Aside: true}
	}
	if answer.News = m.news(shown); wire.Write(s, answer) != nil {
		_ = s.session.conn.Close()
	}
}

// news tells a caller what has become of the certificate that it showed, and of ours
// if we are ousted.
func (m *Mesh) news(shown pki.Certificate) (records [][]byte) {
	now := m.trust.Load()
	if current, _ := now.roster.Certificate(shown.Name()); !current.Equal(shown) {
		records = now.roster.RecordsOf(shown.Name())
	}
	if now.ousted != nil {
		records = append(records, now.roster.RecordsOf(now.own.Name())...)
	}
	return records
}

// verify returns a hello's certificate if it is the cluster's, and for the key
// that the sender proved.
func (m *Mesh) verify(h hello, proved peer.ID) (pki.Certificate, error) {
	cert, err := pki.Verify(m.Certificate().Cluster(), h.Certificate)
	if err != nil {
		return pki.Certificate{}, err
	}
	if id, err := peerID(cert.Key()); err != nil || id != proved || id == m.host.ID() {
		return pki.Certificate{}, fmt.Errorf("it showed the certificate of %s, which is not its own", cert.Name())
	}
	return cert, nil
}

func (m *Mesh) checkVersion(cert pki.Certificate, h hello) error {
	if h.Version != m.cfg.version {
		return errors.New(Mismatch(cert.Name(), "the cluster's protocol", h.Version, m.cfg.version))
	}
	return nil
}

// admit judges a hello. It returns the certificate shown, if the sender proved to be
// a member or to have been one; what contest does; and an error unless the connection
// is now admitted.
func (m *Mesh) admit(s *session, h hello) (pki.Certificate, *signOfLife, error) {
	cert, err := m.verify(h, s.conn.RemotePeer())
	if err != nil {
		return pki.Certificate{}, nil, err
	}
	if life, err := m.contest(cert, h); err != nil {
		return cert, life, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.member != nil || m.sessions[s.conn] != s {
		return pki.Certificate{}, nil, errors.New("the connection is past admission")
	}
	e, err := m.callerLocked(cert)
	if errors.Is(err, ErrOusted) {
		return cert, nil, err
	} else if err != nil {
		return pki.Certificate{}, nil, err
	}
	dialled := s.conn.Stat().Direction == network.DirOutbound
	if m.twin.witness != "" {
		if !dialled || m.barredLocked(e.id) {
			return cert, nil, errBarred
		}
		m.forgetTwinLocked() // The witness has let us in.
	}
	if err := m.checkVersion(cert, h); err != nil {
		if e.refused != err.Error() {
			e.refused = err.Error()
			m.notifyLocked()
		}
		return cert, nil, err
	}
	switch {
	case e.cert.User(): // which is never dialled
	case dialled:
		// An address that worked is kept until the member says that it has moved.
		e.addrs = cleanAddrs(HostPorts(s.conn.RemoteMultiaddr()), h.Run.Addrs)
	case !containsAll(e.addrs, h.Run.Addrs):
		e.addrs = cleanAddrs(h.Run.Addrs)
	}
	m.admitLocked(s, e, h.Run.Boot)
	return cert, nil, nil
}

// callerLocked returns the member that showed a certificate, unless it or we are ousted.
func (m *Mesh) callerLocked(cert pki.Certificate) (*member, error) {
	e, err := m.enterLocked(cert)
	if m.Ousted() != nil {
		return nil, fmt.Errorf("this node was revoked or replaced, so %w", ErrOusted)
	}
	return e, err
}
