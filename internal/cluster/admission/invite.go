package admission

import (
	"cmp"
	"crypto/rand"
	"io"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// Invite returns a single-use token that makes its bearer a member on the given
// terms. A ttl of 0 means [pki.DefaultTTL].
func (a *Authority) Invite(terms pki.Terms, ttl time.Duration) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkLocked(); err != nil {
		return "", err
	}
	if name := terms.Member.Name; terms.Replace && name == a.mesh.Self().Name {
		return "", fault.New(fault.Invalid, "%s cannot replace itself, as only it could honour the token", name).Fix(useAnotherNode)
	}
	token := pki.Token{Cluster: a.key.Public(), Inviter: a.mesh.Certificate().Key(), Addrs: a.mesh.Addrs()}
	if len(token.Addrs) == 0 {
		return "", fault.New(fault.Failed, "this node has no network address").Fix("Bring the network up, or set advertise in edged.toml.")
	}
	rand.Read(token.Secret[:])
	ledger, err := a.ledger.Invite(a.mesh.Roster(), terms, token.Secret, host.Clock(), cmp.Or(ttl, pki.DefaultTTL))
	if err != nil {
		return "", err
	}
	if err := a.folder.LedgerFile().Save(ledger); err != nil {
		return "", err
	}
	a.ledger = ledger
	return token.Encode(), nil
}

func (a *Authority) serveJoin(joiner mesh.Joiner) {
	var request joinRequest
	if wire.ReadMax(joiner, &request, maxJoinRequest) != nil {
		return
	}
	cert, err := a.redeem(request, joiner.Key)
	if err != nil {
		a.log.Debug("refused a join", "error", fault.From(err).Cause)
		_ = wire.Write(joiner, joinReply{Refusal: fault.From(err)})
		return
	}
	joiner.ExtendTimeout()
	a.log.Info("admitted a member", "name", cert.Name())
	_ = a.sendReply(joiner, cert) // A joiner that is cut off asks again.
}

// sendReply sends a new member its certificate, and all that this node knows of the cluster.
func (a *Authority) sendReply(w io.Writer, cert pki.Certificate) error {
	var adverts []state.Advert
	if !cert.User() {
		adverts = a.adverts()
	}
	reply := joinReply{Certificate: cert.Bytes(), Roster: a.mesh.Roster().Records(), Adverts: len(adverts)}
	reply.Peers = []state.Peer{{Certificate: a.mesh.Certificate().Bytes(), Addrs: a.mesh.Addrs()}}
	for _, p := range a.mesh.Peers() {
		if p.Certificate.Name() != cert.Name() {
			reply.Peers = append(reply.Peers, state.Peer{Certificate: p.Certificate.Bytes(), Addrs: p.Addrs})
		}
	}
	if err := wire.Write(w, reply); err != nil {
		return err
	}
	for _, advert := range adverts {
		if err := wire.Write(w, advert); err != nil {
			return err
		}
	}
	return nil
}

// redeem has the token on disk as spent before any certificate leaves.
func (a *Authority) redeem(request joinRequest, key pki.PublicKey) (pki.Certificate, error) {
	if request.Version != mesh.Version {
		return pki.Certificate{}, fault.New(fault.Failed, "the cluster speaks protocol version %d, and this edged speaks %d", mesh.Version, request.Version).
			Fix("Install the cluster's version of edged, and join with the same token.")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.mesh.Ousted() != nil {
		return pki.Certificate{}, fault.New(fault.Invalid, "the inviting node is no longer a member").Fix("Get a token from a node that is.")
	}
	ledger, cert, err := a.ledger.Redeem(a.key, a.mesh.Roster(), request.Secret, key, host.Clock())
	if err != nil {
		return pki.Certificate{}, err
	}
	if err := a.folder.LedgerFile().Save(ledger); err != nil {
		a.log.Error("cannot record a join", "error", err)
		return pki.Certificate{}, fault.New(fault.Failed, "the inviting node cannot write to its disk").Fix("See its log, then join with the same token.")
	}
	a.ledger = ledger
	return cert, a.mesh.Trust.Enter(cert.Bytes())
}

// adverts returns those that can be read. The new node pulls the rest when it runs.
func (a *Authority) adverts() []state.Advert {
	var adverts []state.Advert
	names, _ := a.folder.Adverts().Names()
	for _, name := range names {
		if advert, err := a.folder.Adverts().Load(name); err == nil {
			adverts = append(adverts, advert)
		}
	}
	return adverts
}
