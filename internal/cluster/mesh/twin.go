package mesh

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
)

// Twins are two boards with one key, as a cloned SD card makes. A hello from another
// run of a connected node is a restart, unless the earlier run still answers. Then
// the one that has run longer holds. The other is shown the holder's signature of a
// number in its hello, which only a twin can have made, and stands aside: it keeps no
// connection, and asks only that witness, again and again, until the holder is gone.
const (
	twinProtocol = "/edged/twin/1"
	twinPurpose  = "twin/1"
	// challengeTime, and four round trips, is how long the earlier run has to answer.
	challengeTime = time.Second
	// Two that started within sameAge are told apart by their boot numbers, on which
	// all witnesses agree.
	sameAge = 2 * time.Second
	// twinMemory is how long each twin remembers the other after it last heard of it.
	twinMemory = 20 * time.Second
	// vacancy is how long the holder must have been down, so that a restart keeps its place.
	vacancy = 5 * time.Second
)

var (
	errTwin   = errors.New("another board with the same key is in use")
	errAside  = errors.New("the board there is a second one with that key, and is shut out")
	errBarred = errors.New("this board is shut out, as another with its key is in use")
)

// run is one start of a member's daemon.
type run struct {
	Boot   uint64
	Uptime time.Duration // by the monotonic clock
	Addrs  []string
	// Yielded says that it has stood aside for a twin, and not been admitted since.
	Yielded bool `msgpack:",omitempty"`
}

func (r run) outranks(other run) bool {
	switch lead := r.Uptime - other.Uptime; {
	case r.Yielded != other.Yielded:
		return other.Yielded
	case lead.Abs() > sameAge:
		return lead > 0
	}
	return r.Boot < other.Boot
}

type challenge struct {
	Rival run
	Nonce uint64
}

// signOfLife answers a challenge.
type signOfLife struct {
	Run       run
	Signature []byte
}

func signedPart(boot, nonce uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, boot), nonce)
}

// Twin is a second board with a node's key.
type Twin struct{ Addrs []string }

// twinState is what this board knows of its own twin, guarded by Mesh.mu.
type twinState struct {
	other *Twin
	heard time.Time
	// rival is the boot number in the last challenge.
	rival uint64
	// witness is set while this board stands aside.
	witness peer.ID
	yielded bool
}

func (m *Mesh) run() run {
	addrs := m.Addrs()
	m.mu.Lock()
	defer m.mu.Unlock()
	return run{Boot: m.boot, Uptime: time.Since(m.started), Addrs: addrs, Yielded: m.twin.yielded}
}

// contest returns errTwin if a hello must give way to another run of the same node,
// with that run's sign of life if it gave one.
func (m *Mesh) contest(cert pki.Certificate, h hello) (*signOfLife, error) {
	m.mu.Lock()
	e := m.byName[cert.Name()]
	if e == nil || cert.User() || e.cert.Key() != cert.Key() || e.boot == h.Run.Boot {
		m.mu.Unlock()
		return nil, nil
	}
	w, vacant := m.wayLocked(e), time.Since(e.lastSeen) > vacancy
	m.mu.Unlock()
	asked := time.Now()
	if w.sound() {
		if life, err := m.challenge(w, cert, challenge{h.Run, h.Nonce}); err == nil {
			rival := h.Run
			if rival.Uptime += time.Since(asked); life.Run.outranks(rival) {
				return life, errTwin
			}
			return nil, nil
		}
	}
	// One that is known for a twin must not take over at each lost packet.
	if h.Run.Yielded && !vacant {
		return nil, errTwin
	}
	return nil, nil
}

func (m *Mesh) challenge(w way, cert pki.Certificate, c challenge) (*signOfLife, error) {
	ctx, cancel := context.WithTimeout(m.ctx, challengeTime+4*w.rtt())
	defer cancel()
	s, err := m.openOn(ctx, w, cert, twinProtocol)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	life := new(signOfLife)
	if err = wire.Write(s, c); err == nil {
		err = wire.ReadMax(s, life, maxHello/2)
	}
	return life, err
}

func (m *Mesh) answerChallenge(s *Stream) {
	_ = s.SetDeadline(time.Now().Add(dialTimeout))
	var c challenge
	if wire.ReadMax(s, &c, maxHello) != nil || c.Rival.Boot == m.boot {
		return
	}
	m.mu.Lock()
	// One challenge may stem from the last hello of our own earlier run. A twin keeps asking.
	if m.twin.rival == c.Rival.Boot && m.twin.witness == "" {
		m.meetTwinLocked(c.Rival)
	}
	m.twin.rival = c.Rival.Boot
	m.mu.Unlock()
	_ = wire.Write(s, signOfLife{m.run(), m.Sign(twinPurpose, signedPart(m.boot, c.Nonce))})
}

func (m *Mesh) meetTwinLocked(other run) {
	addrs := cleanAddrs(other.Addrs)
	if m.twin.heard = time.Now(); m.twin.other == nil || !slices.Equal(m.twin.other.Addrs, addrs) {
		m.twin.other = &Twin{addrs}
		m.notifyLocked()
	}
}

// yield acts on a refusal of the hello that had the nonce.
func (m *Mesh) yield(witness peer.ID, nonce uint64, life *signOfLife) error {
	if life == nil || life.Run.Boot == m.boot || !m.Certificate().Signed(twinPurpose, signedPart(life.Run.Boot, nonce), life.Signature) {
		return errBarred
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.meetTwinLocked(life.Run)
	if m.twin.witness == "" {
		for _, e := range m.byName {
			m.cutOffLocked(e)
		}
	}
	m.twin.witness, m.twin.yielded = witness, true
	return errBarred
}

// barredLocked reports whether this board stands aside, and so may not dial id.
func (m *Mesh) barredLocked(id peer.ID) bool { return m.twin.witness != "" && m.twin.witness != id }

func (m *Mesh) ageTwinLocked() {
	if m.twin.other != nil && time.Since(m.twin.heard) > twinMemory {
		m.forgetTwinLocked()
	}
	if !m.twin.yielded {
		return
	}
	for _, s := range m.sessions {
		if s.member != nil && time.Since(s.opened) > vacancy {
			m.twin.yielded = false
		}
	}
}

func (m *Mesh) forgetTwinLocked() {
	m.twin = twinState{yielded: m.twin.yielded}
	m.notifyLocked()
}

// Twin returns the second board with this node's key that has lately been shut out, or nil.
func (m *Mesh) Twin() *Twin {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.twin.witness != "" {
		return nil
	}
	return m.twin.other
}

// NoteTwin takes what another node's [Mesh.Twin] returned, to report it as a warning.
func (m *Mesh) NoteTwin(name string, twin *Twin) {
	problem := ""
	if twin != nil {
		problem = twin.problem(name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.byName[name]; e != nil && e.twin != problem {
		e.twin = problem
		m.notifyLocked()
	}
}

// Standing tells of this board's twin, if it has one: as a problem if this is the one
// that is shut out, and as a warning if not.
func (m *Mesh) Standing() (problem, warning string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch t, name := m.twin, m.Self().Name; {
	case t.other == nil:
		return "", ""
	case t.witness == "":
		return "", t.other.problem(name)
	default:
		return fmt.Sprintf(twinProblem, name, "this one is shut out while the one at "+t.other.place()+" is in use"), ""
	}
}

const twinProblem = "two boards have the key of %s, as after an SD card is cloned, and %s; " +
	"switch one off, or delete the copy's state folder and join it under a name of its own"

func (t *Twin) problem(name string) string {
	return fmt.Sprintf(twinProblem, name, "the one at "+t.place()+" is shut out")
}

func (t *Twin) place() string {
	return cmp.Or(strings.Join(cleanAddrs(t.Addrs), " and "), "an unknown address")
}
