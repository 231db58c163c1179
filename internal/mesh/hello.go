package mesh

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/pki"
	"github.com/edged/edged/internal/wire"
)

// helloProtocol has no version in its name, since it is how versions are compared.
const (
	helloProtocol = "/edged/hello"
	maxHello      = 16 << 10
)

var errNotAccepted = errors.New("it did not accept this node's certificate, and may be of another cluster")

type hello struct {
	Version     int
	Certificate []byte
	Boot        uint64
	Addrs       []string
	// News is the records that overtake either end's certificate. An answer that
	// has them and no certificate is a refusal.
	News [][]byte `msgpack:",omitempty"`
}

func (m *Mesh) hello() hello {
	return hello{Version: m.cfg.version, Certificate: m.Certificate().Bytes(), Boot: m.boot, Addrs: m.Addrs()}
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
		if err = wire.Write(stream, m.hello()); err == nil {
			err = wire.ReadMax(stream, &theirs, maxHello)
		}
		if errors.Is(err, &network.StreamError{ErrorCode: network.StreamGated, Remote: true}) {
			return errNotAccepted
		} else if err != nil {
			return err
		}
		// Each record is signed, so it does not matter who answered.
		if _ = m.Enter(theirs.News...); len(theirs.Certificate) == 0 {
			return cmp.Or(m.Ousted(), ErrOusted)
		}
		_, err = m.admit(s, theirs)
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
	err := wire.ReadMax(s, &theirs, maxHello)
	if err == nil {
		shown, err = m.admit(s.session, theirs)
	}
	if shown.Name() == "" {
		m.log.Debug("refused a stranger", "from", s.session.conn.RemoteMultiaddr(), "error", err)
		_ = s.raw.ResetWithError(network.StreamGated)
		return
	}
	// A member of another version is answered too, so that both ends can say what is wrong.
	answer := m.hello()
	if errors.Is(err, ErrOusted) {
		answer = hello{}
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

func (m *Mesh) checkVersion(h hello) error {
	if h.Version != m.cfg.version {
		return fmt.Errorf("it speaks protocol version %d, and this node speaks %d", h.Version, m.cfg.version)
	}
	return nil
}

// admit judges a hello. It returns the certificate shown, if the sender proved to be
// a member or to have been one, and an error unless the connection is now admitted.
func (m *Mesh) admit(s *session, h hello) (pki.Certificate, error) {
	cert, err := m.verify(h, s.conn.RemotePeer())
	if err != nil {
		return pki.Certificate{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.member != nil || m.sessions[s.conn] != s {
		return pki.Certificate{}, errors.New("the connection is past admission")
	}
	e, err := m.callerLocked(cert)
	if errors.Is(err, ErrOusted) {
		return cert, err
	} else if err != nil {
		return pki.Certificate{}, err
	}
	switch {
	case e.cert.User(): // which is never dialled
	case s.conn.Stat().Direction == network.DirOutbound:
		// An address that worked is kept until the member says that it has moved.
		e.addrs = cleanAddrs(HostPorts(s.conn.RemoteMultiaddr()), h.Addrs)
	case !containsAll(e.addrs, h.Addrs):
		e.addrs = cleanAddrs(h.Addrs)
	}
	if err := m.checkVersion(h); err != nil {
		e.problem = err.Error()
		m.notifyLocked()
		return cert, err
	}
	m.admitLocked(s, e, h.Boot)
	return cert, nil
}

// callerLocked returns the member that showed a certificate, unless it or we are ousted.
func (m *Mesh) callerLocked(cert pki.Certificate) (*member, error) {
	e, err := m.enterLocked(cert)
	if m.Ousted() != nil {
		return nil, fmt.Errorf("this node was revoked or replaced, so %w", ErrOusted)
	}
	return e, err
}
