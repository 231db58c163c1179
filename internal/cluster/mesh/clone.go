package mesh

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
)

const (
	cloneProtocol = "/edged/clone/1"
	clonePurpose  = "twin/1"
	// challengeTimeout, and four round trips, is how long the incarnation in use has to answer.
	challengeTimeout = time.Second
	// Two that started within sameAge are told apart by their boot IDs, on which
	// all witnesses agree.
	sameAge = 2 * time.Second
	// cloneMemory is how long each board remembers the other after it last heard of it.
	cloneMemory = 20 * time.Second
	// takeoverDelay is how long the board in use must have been down, so that a restart keeps its place.
	takeoverDelay = 5 * time.Second
)

var (
	errFenced     = errors.New("this board is shut out, as another with its key is in use")
	errPeerFenced = errors.New("the board there is a second one with that key, and is shut out")
)

// incarnation is one start of a member's daemon.
type incarnation struct {
	BootID uint64        `msgpack:"Boot"` // drawn at random
	Uptime time.Duration // by the monotonic clock
	Addrs  []string
	// WasFenced says that it has been fenced, and has not kept a connection since.
	WasFenced bool `msgpack:"Yielded,omitempty"`
}

func (a incarnation) outranks(b incarnation) bool {
	if a.WasFenced != b.WasFenced {
		return b.WasFenced
	}
	if lead := a.Uptime - b.Uptime; lead.Abs() > sameAge {
		return lead > 0
	}
	return a.BootID < b.BootID
}

// challenge is what a witness sends to the incarnation in use, from its rival's hello.
type challenge struct {
	Rival incarnation
	Nonce uint64
}

// livenessProof answers a challenge.
type livenessProof struct {
	Incarnation incarnation `msgpack:"Run"`
	Signature   []byte      // of proofText
}

func proofText(bootID, nonce uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, bootID), nonce)
}

// cloneRefusal is a witness's answer to the rival. Proof is nil if the board in use gave none.
type cloneRefusal struct {
	Proof *livenessProof `msgpack:"Life"`
}

func (*cloneRefusal) Error() string { return "another board with the same key is in use" }

// Clone is a second board with a node's key.
type Clone struct{ Addrs []string }

// Clones detects two boards with one key, as a copied SD card makes, and keeps one of them in use.
//
// A hello from another incarnation of a connected node is a restart, unless the earlier one
// still answers a challenge. The node that sees both is the witness, and keeps the one that
// has run longer. It shows the other a signature of the nonce in its hello, which only a
// holder of the same key can have made, so no member can shut a node out by a mere claim. That
// board is then fenced: it keeps no connection, and dials only the witness, until it is let in.
//
// This guards against mistakes. A thief can alter the copy to win.
type Clones struct {
	ctx       context.Context
	self      pki.Identity // for its key and its name, which never change
	addrs     func() []string
	bootID    uint64
	started   time.Time
	conns     *Conns
	protocols *protocols
	changes   *notifier

	// mu guards what this board knows of its own clone. It is held while a connection is
	// admitted, and while all are dropped, so that none outlasts the start of a fence.
	mu         sync.Mutex
	clone      *Clone
	lastHeard  time.Time
	challenger uint64  // the rival's boot ID in the last challenge
	witness    peer.ID // set while this board is fenced
	wasFenced  bool
}

func newClones(ctx context.Context, self pki.Identity, addrs func() []string, conns *Conns, protocols *protocols, changes *notifier) *Clones {
	return &Clones{ctx: ctx, self: self, addrs: addrs, bootID: rand.Uint64(), started: time.Now(), conns: conns, protocols: protocols, changes: changes}
}

// Own returns the second board with this node's key that has lately been fenced, or nil.
func (cl *Clones) Own() *Clone {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.witness != "" {
		return nil
	}
	return cl.clone
}

// Report takes what another node's [Clones.Own] returned, to show it as that peer's warning.
func (cl *Clones) Report(name string, clone *Clone) {
	warning := ""
	if clone != nil {
		warning = clone.warning(name)
	}
	cl.conns.editProblems(name, func(p *problems) { p.clone = warning })
}

// Status tells of this board's clone, if it has one: as a problem if this is the one
// that is fenced, and as a warning if not.
func (cl *Clones) Status() (problem, warning string) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	name := cl.self.Certificate.Name()
	switch {
	case cl.clone == nil:
		return "", ""
	case cl.witness == "":
		return "", cl.clone.warning(name)
	}
	return fmt.Sprintf(cloneMessage, name, "this one is shut out while the one at "+cl.clone.place()+" is in use"), ""
}

func (cl *Clones) incarnation() incarnation {
	addrs := cl.addrs()
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return incarnation{BootID: cl.bootID, Uptime: time.Since(cl.started), Addrs: addrs, WasFenced: cl.wasFenced}
}

// arbitrate is the witness's part. It returns a *cloneRefusal if a hello must give way to
// another incarnation of the same node.
func (cl *Clones) arbitrate(cert pki.Certificate, h hello) error {
	inUse, rival := cl.conns.lookup(cert.Name()), h.Incarnation
	if !inUse.exists() || cert.User() || inUse.cert.Key() != cert.Key() || inUse.bootID == rival.BootID {
		return nil
	}
	asked := time.Now()
	if inUse.route.healthy() {
		if proof, err := cl.challenge(inUse.route, cert, challenge{rival, h.Nonce}); err == nil {
			rival.Uptime += time.Since(asked)
			if proof.Incarnation.outranks(rival) {
				return &cloneRefusal{proof}
			}
			return nil
		}
	}
	// One that is known for a clone must not take over at each lost packet.
	if rival.WasFenced && asked.Sub(inUse.lastSeen) <= takeoverDelay {
		return &cloneRefusal{}
	}
	return nil
}

func (cl *Clones) challenge(r route, cert pki.Certificate, c challenge) (*livenessProof, error) {
	ctx, cancel := context.WithTimeout(cl.ctx, challengeTimeout+4*r.firstHop().RTT())
	defer cancel()
	s, err := cl.protocols.open(ctx, r, cert, cloneProtocol)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	defer s.ResetWith(ctx)()
	if err := wire.Write(s, c); err != nil {
		return nil, err
	}
	proof := new(livenessProof)
	return proof, wire.ReadMax(s, proof, maxHello/2)
}

// answerChallenge is the part of the board in use.
func (cl *Clones) answerChallenge(s *Stream) {
	_ = s.SetDeadline(time.Now().Add(dialTimeout))
	var c challenge
	if wire.ReadMax(s, &c, maxHello) != nil || c.Rival.BootID == cl.bootID {
		return
	}
	cl.mu.Lock()
	// One challenge may stem from the last hello of our own earlier incarnation. A clone keeps asking.
	if cl.challenger == c.Rival.BootID && cl.witness == "" {
		cl.noteCloneLocked(c.Rival)
	}
	cl.challenger = c.Rival.BootID
	cl.mu.Unlock()
	_ = wire.Write(s, livenessProof{cl.incarnation(), cl.self.Sign(clonePurpose, proofText(cl.bootID, c.Nonce))})
}

// fence is the rival's part, when a witness has refused the hello that had the nonce. It does
// nothing without a good proof.
func (cl *Clones) fence(witness peer.ID, nonce uint64, proof *livenessProof) {
	if proof == nil || proof.Incarnation.BootID == cl.bootID ||
		!cl.self.Certificate.Signed(clonePurpose, proofText(proof.Incarnation.BootID, nonce), proof.Signature) {
		return
	}
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.noteCloneLocked(proof.Incarnation)
	if cl.witness == "" {
		cl.conns.disconnectAll()
	}
	cl.witness, cl.wasFenced = witness, true
}

// mayDial reports false while this board is fenced, for all but the witness.
func (cl *Clones) mayDial(id peer.ID) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.witness == "" || cl.witness == id
}

// unlessFenced calls admit, with the lock held, if this board may have the connection. A fenced
// board may have only one that it made to the witness, whose acceptance lifts the fence.
func (cl *Clones) unlessFenced(c *conn, admit func() error) error {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.witness != "" {
		if !c.outbound() || c.raw.RemotePeer() != cl.witness {
			return errFenced
		}
		cl.forgetCloneLocked()
	}
	return admit()
}

// expire forgets a clone that is no longer heard of, and a fence that has long been lifted.
func (cl *Clones) expire() {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.clone != nil && time.Since(cl.lastHeard) > cloneMemory {
		cl.forgetCloneLocked()
	}
	if cl.wasFenced && cl.conns.connectedFor(takeoverDelay) {
		cl.wasFenced = false
	}
}

func (cl *Clones) noteCloneLocked(other incarnation) {
	cl.lastHeard = time.Now()
	addrs := cleanAddrs(other.Addrs)
	if cl.clone == nil || !slices.Equal(cl.clone.Addrs, addrs) {
		cl.clone = &Clone{addrs}
		cl.changes.notify()
	}
}

func (cl *Clones) forgetCloneLocked() {
	cl.clone, cl.challenger, cl.witness = nil, 0, ""
	cl.changes.notify()
}

const cloneMessage = "two boards have the key of %s, as after an SD card is cloned, and %s; " +
	"switch one off, or delete the copy's state folder and join it under a name of its own"

func (c *Clone) warning(name string) string {
	return fmt.Sprintf(cloneMessage, name, "the one at "+c.place()+" is shut out")
}

func (c *Clone) place() string {
	return cmp.Or(strings.Join(cleanAddrs(c.Addrs), " and "), "an unknown address")
}
