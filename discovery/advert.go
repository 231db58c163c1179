package discovery

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

const (
	advertPurpose = "advert/1"
	// advertVersion rises only for a change that an older build would misread.
	advertVersion = 1
	maxCatalog    = 1 << 20
	maxAdvert     = maxCatalog + 16<<10
	// maintainInterval is how soon a change of address is advertised.
	maintainInterval = 5 * time.Second
)

// advertHead is what adverts of every version have, so that any node can keep the
// newest and pass it on. Seq counts a node's adverts, so no clock orders them.
type advertHead struct {
	Version int
	Seq     uint64
}

// advertBody is what a node signs.
type advertBody struct {
	Version   int
	Seq       uint64
	Offer     Offer
	Addrs     []string
	KeyHolder bool `msgpack:",omitempty"`
}

// advert is a verified advert. The zero advert stands for none.
type advert struct {
	advertBody
	// author is the certificate that it came with, which may since have been superseded.
	author pki.Certificate
	digest digest
	signed state.Advert
}

type digest [16]byte

func digestOf(data []byte) digest {
	sum := sha256.Sum256(data)
	return digest(sum[:len(digest{})])
}

func (a advert) version() version { return version{a.author.Epoch(), a.Seq, a.digest} }

// version orders one node's adverts. The digest breaks ties, so that all agree
// even when a node has lost count and signed two with one number. A replaced node's
// last advert stands until its heir's first, so that its shards are never forgotten.
type version struct {
	Epoch  uint64
	Seq    uint64
	Digest digest
}

func (v version) after(o version) bool {
	return cmp.Or(cmp.Compare(v.Epoch, o.Epoch), cmp.Compare(v.Seq, o.Seq), bytes.Compare(v.Digest[:], o.Digest[:])) > 0
}

func checkOffer(o Offer) error {
	if len(o.Catalog) > maxCatalog {
		return fault.New(fault.Invalid, "the description of this node's tables takes %d bytes, and the limit is %d", len(o.Catalog), maxCatalog).
			Fix("Serve fewer tables or columns from this node.")
	}
	if o.CPUs < 0 || o.Speed < 0 || math.IsNaN(o.Speed) || math.IsInf(o.Speed, 0) {
		return fmt.Errorf("an offer of %d CPUs at speed %v makes no sense", o.CPUs, o.Speed)
	}
	return nil
}

// adverts holds the newest advert of every node, in memory and on disk.
type adverts struct {
	mesh    *mesh.Mesh
	self    string
	folder  state.Folder
	log     *slog.Logger
	changed func() // called when our own advert changes

	// writing orders changes, and is held across the disk so that mu need not be.
	writing   sync.Mutex
	offer     *Offer // nil until the first SetOffer
	keyHolder bool
	unsaved   map[string]bool
	outbid    *rate.Limiter
	closed    bool

	mu   sync.Mutex
	held map[string]advert
}

func newAdverts(m *mesh.Mesh, folder state.Folder, log *slog.Logger, changed func()) *adverts {
	return &adverts{
		mesh: m, self: m.Self().Name, folder: folder, log: log, changed: changed,
		unsaved: map[string]bool{}, held: map[string]advert{},
		outbid: rate.NewLimiter(rate.Every(time.Minute), 3),
	}
}

// load passes over a damaged advert: its node shows as stale until it is fetched again.
func (as *adverts) load() error {
	names, err := as.folder.Adverts().Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if as.mesh.Roster().Revoked(name) {
			as.forget(name)
			continue
		}
		signed, err := as.folder.Adverts().Load(name)
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return err
		}
		if err == nil {
			var a advert
			if name, a, err = as.verify(signed); err == nil {
				as.held[name] = a
				as.learnAddrs(a)
				continue
			}
		}
		as.log.Warn("ignoring a saved advert", "node", name, "error", fault.From(err).Cause)
	}
	return nil
}

func (as *adverts) close() {
	as.writing.Lock()
	defer as.writing.Unlock()
	as.closed = true
}

func (as *adverts) get(name string) advert {
	as.mu.Lock()
	defer as.mu.Unlock()
	return as.held[name]
}

// verify checks an advert against the certificate that came with it, and enters
// that in the roster.
func (as *adverts) verify(signed state.Advert) (string, advert, error) {
	cert, err := pki.Verify(as.mesh.Certificate().Cluster(), signed.Certificate)
	if err == nil {
		err = as.mesh.Trust.Enter(signed.Certificate)
	}
	if err != nil {
		return cert.Name(), advert{}, err
	}
	if cert.User() {
		return cert.Name(), advert{}, fmt.Errorf("%s is a user, and can have no advert", cert.Name())
	}
	if len(signed.Body) > maxAdvert || !cert.Signed(advertPurpose, signed.Body, signed.Signature) {
		return cert.Name(), advert{}, fmt.Errorf("an advert in the name of %s is not its own", cert.Name())
	}
	a := advert{author: cert, digest: digestOf(signed.Body), signed: signed}
	var head advertHead
	if wire.Unmarshal(signed.Body, &head) == nil && head.Version > advertVersion {
		a.Version, a.Seq = head.Version, head.Seq
		return cert.Name(), a, nil
	}
	if err := wire.Unmarshal(signed.Body, &a.advertBody); err != nil {
		return cert.Name(), advert{}, err
	}
	return cert.Name(), a, checkOffer(a.Offer)
}

func (as *adverts) learnAddrs(a advert) {
	_, _ = as.mesh.Trust.Learn(a.signed.Certificate, a.Addrs...) // It fails for a replaced node, whose addresses are of no use.
}

// accept takes an advert from any member, and keeps it if it is the newest.
func (as *adverts) accept(signed state.Advert) error {
	name, a, err := as.verify(signed)
	if err != nil {
		return err
	}
	as.writing.Lock()
	defer as.writing.Unlock()
	if !a.version().after(as.get(name).version()) || as.mesh.Roster().Revoked(name) {
		return nil
	}
	if name != as.self || as.offer == nil {
		as.keep(name, a)
		as.learnAddrs(a)
		return nil
	}
	// The cluster remembers more of our adverts than we do. The limit keeps two
	// boards with one key from outbidding each other without end.
	if !as.outbid.Allow() {
		return nil
	}
	as.log.Warn("another copy of this node has advertised; its folder was restored from a backup or cloned")
	return as.issue(a.Seq)
}

func (as *adverts) setOffer(offer Offer) error {
	as.writing.Lock()
	defer as.writing.Unlock()
	as.offer = &offer
	return as.issue(0)
}

func (as *adverts) setKeyHolder() error {
	as.writing.Lock()
	defer as.writing.Unlock()
	if as.keyHolder = true; as.offer == nil {
		return nil
	}
	return as.issue(0)
}

// forget drops a revoked node's advert. If the file stays, the next start tries again.
func (as *adverts) forget(name string) {
	as.writing.Lock()
	defer as.writing.Unlock()
	if err := as.folder.Adverts().Remove(name); err != nil {
		as.log.Warn("cannot remove a revoked node's advert", "node", name, "error", fault.From(err).Cause)
	}
	delete(as.unsaved, name)
	as.mu.Lock()
	defer as.mu.Unlock()
	delete(as.held, name)
}

// keepCurrent republishes when our addresses change, and retries failed writes.
func (as *adverts) keepCurrent(ctx context.Context) {
	for pause(ctx, maintainInterval, nil) {
		if err := as.maintain(); err != nil {
			as.log.Warn("cannot advertise", "error", err)
		}
	}
}

func (as *adverts) maintain() error {
	as.writing.Lock()
	defer as.writing.Unlock()
	for _, name := range slices.Collect(maps.Keys(as.unsaved)) {
		as.keep(name, as.get(name))
	}
	if as.offer == nil || slices.Equal(as.mesh.Addrs(), as.get(as.self).Addrs) {
		return nil
	}
	return as.issue(0)
}

// issue signs a new advert numbered past seq, unless the last one will still do.
func (as *adverts) issue(seq uint64) error {
	if as.mesh.Ousted() != nil {
		return nil
	}
	last, own := as.get(as.self), as.mesh.Certificate()
	body := advertBody{Version: advertVersion, Seq: last.Seq, Offer: *as.offer, Addrs: as.mesh.Addrs(), KeyHolder: as.keyHolder}
	data, err := wire.Marshal(body)
	if err != nil || seq == 0 && last.author.Key() == own.Key() && bytes.Equal(data, last.signed.Body) {
		return err
	}
	body.Seq = max(seq, last.Seq) + 1
	if data, err = wire.Marshal(body); err != nil {
		return err
	}
	signed := state.Advert{Certificate: own.Bytes(), Body: data, Signature: as.mesh.Sign(advertPurpose, data)}
	as.keep(as.self, advert{advertBody: body, author: own, digest: digestOf(data), signed: signed})
	as.changed()
	return nil
}

// keep stores an advert before anyone can see it. A full disk does not stop it
// being used, since a wrong view of the cluster is worse than a forgetful one.
func (as *adverts) keep(name string, a advert) {
	if as.closed {
		return
	}
	if err := as.folder.Adverts().Save(name, a.signed); err == nil {
		delete(as.unsaved, name)
	} else if !as.unsaved[name] {
		as.unsaved[name] = true
		as.log.Warn("cannot save an advert", "node", name, "error", fault.From(err).Cause)
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	as.held[name] = a
}
