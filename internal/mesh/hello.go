package mesh

import (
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
	known, err := false, wire.ReadMax(s, &theirs, maxHello)
	if err == nil {
		known, err = m.admit(s.session, theirs)
	}
	if !known {
		m.log.Debug("refused a stranger", "from", s.session.conn.RemoteMultiaddr(), "error", err)
		_ = s.raw.ResetWithError(network.StreamGated)
		return
	}
	// A member of another version is answered too, so that both ends can say what is wrong.
	if wire.Write(s, m.hello()) != nil {
		_ = s.session.conn.Close()
	}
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

// admit judges a hello. It reports whether the sender proved to be a member, and
// returns an error unless the connection is now admitted.
func (m *Mesh) admit(s *session, h hello) (bool, error) {
	cert, err := m.verify(h, s.conn.RemotePeer())
	if err != nil {
		return false, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.member != nil || m.sessions[s.conn] != s {
		return false, errors.New("the connection is past admission")
	}
	e, err := m.enterLocked(cert)
	if err != nil {
		return false, err
	}
	// An address that worked is kept until the member says that it has moved.
	if s.conn.Stat().Direction == network.DirOutbound {
		e.addrs = cleanAddrs(HostPorts(s.conn.RemoteMultiaddr()), h.Addrs)
	} else if !containsAll(e.addrs, h.Addrs) {
		e.addrs = cleanAddrs(h.Addrs)
	}
	if err := m.checkVersion(h); err != nil {
		e.problem = err.Error()
		m.notifyLocked()
		return true, err
	}
	m.admitLocked(s, e, h.Boot)
	return true, nil
}
