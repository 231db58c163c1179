package admission

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/pki"
	"github.com/edged/edged/internal/state"
	"github.com/edged/edged/internal/wire"
	"github.com/edged/edged/privacy"
)

// Inviter makes and honours invitations on a running node.
type Inviter struct {
	folder state.Folder
	mesh   *mesh.Mesh
	log    *slog.Logger
	key    pki.PrivateKey
	held   bool

	mu     sync.Mutex
	ledger pki.Ledger
}

// NewInviter serves joins on m if the folder holds the cluster key. On any other
// node it serves nothing, and Invite says where to go. The log may be nil.
func NewInviter(folder state.Folder, m *mesh.Mesh, log *slog.Logger) (*Inviter, error) {
	v := &Inviter{folder: folder, mesh: m, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	var err error
	if v.key, v.held, err = folder.ClusterKey(); err != nil {
		return nil, err
	} else if !v.held {
		return v, nil
	}
	if v.key.Public() != m.Certificate().Cluster() {
		return nil, fault.New(fault.Failed, "the cluster key in %s is another cluster's", folder).Fix("Restore the folder from one backup.")
	}
	if v.ledger, err = folder.Ledger(); err != nil {
		return nil, err
	}
	for _, grant := range v.ledger.Grants {
		if _, err := v.enter(grant); err != nil {
			return nil, err
		}
	}
	m.HandleJoin(v.serve)
	return v, nil
}

// Invite returns a single-use token that makes its bearer the given member. A ttl
// of 0 means [pki.DefaultTTL].
func (v *Inviter) Invite(member privacy.Member, ttl time.Duration) (string, error) {
	if !v.held {
		return "", fault.New(fault.Invalid, "%s does not hold the cluster key", v.mesh.Self().Name).
			Fix("Run `edged invite` on the node where `edged init` was run.")
	}
	token := pki.Token{Cluster: v.key.Public(), Inviter: v.mesh.Certificate().Key(), Addrs: v.mesh.Addrs()}
	if len(token.Addrs) == 0 {
		return "", fault.New(fault.Failed, "this node has no network address").Fix("Bring the network up, or set advertise in edged.toml.")
	}
	rand.Read(token.Secret[:])
	v.mu.Lock()
	defer v.mu.Unlock()
	ledger, err := v.ledger.Invite(member, token.Secret, time.Now(), cmp.Or(ttl, pki.DefaultTTL))
	if err != nil {
		return "", err
	}
	if err := v.folder.SaveLedger(ledger); err != nil {
		return "", err
	}
	v.ledger = ledger
	return token.Encode(), nil
}

func (v *Inviter) serve(guest mesh.Guest) {
	var request joinRequest
	if wire.ReadMax(guest, &request, maxJoinRequest) != nil {
		return
	}
	cert, err := v.redeem(request, guest.Key)
	if err != nil {
		v.log.Debug("refused a join", "error", fault.From(err).Cause)
		_ = wire.Write(guest, joinReply{Refusal: fault.From(err)})
		return
	}
	guest.Welcome()
	v.log.Info("admitted a member", "name", cert.Name())
	adverts := v.adverts()
	reply := joinReply{Certificate: cert.Bytes(), Adverts: len(adverts)}
	reply.Peers = []state.Peer{{Certificate: v.mesh.Certificate().Bytes(), Addrs: v.mesh.Addrs()}}
	for _, p := range v.mesh.Peers() {
		if p.Certificate.Name() != cert.Name() {
			reply.Peers = append(reply.Peers, state.Peer{Certificate: p.Certificate.Bytes(), Addrs: p.Addrs})
		}
	}
	err = wire.Write(guest, reply)
	for i := 0; err == nil && i < len(adverts); i++ {
		err = wire.Write(guest, adverts[i])
	}
}

// redeem has the token on disk as spent before any certificate leaves.
func (v *Inviter) redeem(request joinRequest, key pki.PublicKey) (pki.Certificate, error) {
	if request.Version != mesh.Version {
		return pki.Certificate{}, fault.New(fault.Failed, "the cluster speaks protocol version %d, and this edged speaks %d", mesh.Version, request.Version).
			Fix("Install the cluster's version of edged, and join with the same token.")
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	ledger, grant, err := v.ledger.Redeem(request.Secret, key, time.Now())
	if err != nil {
		return pki.Certificate{}, err
	}
	if err := v.folder.SaveLedger(ledger); err != nil {
		v.log.Error("cannot record a join", "error", err)
		return pki.Certificate{}, fault.New(fault.Failed, "the inviting node cannot write to its disk").Fix("See its log, then join with the same token.")
	}
	v.ledger = ledger
	return v.enter(grant)
}

func (v *Inviter) enter(grant pki.Grant) (pki.Certificate, error) {
	cert, err := grant.Certificate(v.key)
	if err != nil {
		return cert, err
	}
	return v.mesh.Learn(cert.Bytes())
}

// adverts returns those that can be read. The new node pulls the rest when it runs.
func (v *Inviter) adverts() []state.Advert {
	var adverts []state.Advert
	names, _ := v.folder.Advertisers()
	for _, name := range names {
		if advert, err := v.folder.Advert(name); err == nil {
			adverts = append(adverts, advert)
		}
	}
	return adverts
}
