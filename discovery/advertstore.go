package discovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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

// maintainInterval is how soon a change of address is advertised, and a failed write tried again.
const maintainInterval = 5 * time.Second

// advertStore holds the newest advert of every node, in memory and on disk.
type advertStore struct {
	mesh    *mesh.Mesh
	self    string
	folder  state.Folder
	log     *slog.Logger
	changed func() // called when our own advert changes

	// writing guards this group and orders changes. It is held across the disk so that mu need not be.
	writing   sync.Mutex
	offer     *Offer // nil until the first SetOffer
	keyHolder bool
	unsaved   map[string]bool
	reissues  *rate.Limiter
	closed    bool

	mu   sync.Mutex // guards held, and is taken after writing
	held map[string]advert
}

func newAdvertStore(m *mesh.Mesh, folder state.Folder, log *slog.Logger, changed func()) *advertStore {
	return &advertStore{
		mesh: m, self: m.Self().Name, folder: folder, log: log, changed: changed,
		unsaved: map[string]bool{}, held: map[string]advert{},
		reissues: rate.NewLimiter(rate.Every(time.Minute), 3),
	}
}

// load comes before any other use. It passes over a damaged advert: its node shows as stale until it is fetched again.
func (s *advertStore) load() error {
	_, held, err := s.folder.ClusterKeyFile().Load()
	if err != nil {
		return err
	}
	s.keyHolder = held
	names, err := s.folder.Adverts().Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if s.mesh.Roster().Revoked(name) {
			s.forget(name)
			continue
		}
		signed, err := s.folder.Adverts().Load(name)
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return err
		}
		if err == nil {
			name, err = s.restore(signed)
		}
		if err != nil {
			s.log.Warn("ignoring a saved advert", "node", name, "error", fault.From(err).Cause)
		}
	}
	return nil
}

// restore puts a saved advert to use, and returns its author's name.
func (s *advertStore) restore(signed state.Advert) (string, error) {
	name, a, err := s.verify(signed)
	if err != nil {
		return name, err
	}
	s.held[name] = a
	s.learnAddrs(a)
	return name, nil
}

func (s *advertStore) close() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.closed = true
}

func (s *advertStore) get(name string) advert {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[name]
}

func (s *advertStore) own() advert { return s.get(s.self) }

// all returns the adverts of the members in the roster.
func (s *advertStore) all() (set advertSet) {
	for _, cert := range s.mesh.Roster().Certificates() {
		if a := s.get(cert.Name()); a.signed.Body != nil {
			set = append(set, a)
		}
	}
	return set
}

// verify checks an advert against the certificate that came with it, and enters
// that in the roster.
func (s *advertStore) verify(signed state.Advert) (string, advert, error) {
	cert, err := pki.Verify(s.mesh.Certificate().Cluster(), signed.Certificate)
	if err != nil {
		return cert.Name(), advert{}, err
	}
	if err := s.mesh.Trust.Enter(signed.Certificate); err != nil {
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

func (s *advertStore) learnAddrs(a advert) {
	_, _ = s.mesh.Trust.Learn(a.signed.Certificate, a.Addrs...) // It fails for a replaced node, whose addresses are of no use.
}

// accept takes an advert from any member, and keeps it if it is the newest.
func (s *advertStore) accept(signed state.Advert) error {
	name, a, err := s.verify(signed)
	if err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if !a.version().after(s.get(name).version()) || s.mesh.Roster().Revoked(name) {
		return nil
	}
	if name != s.self || s.offer == nil {
		s.put(name, a)
		s.learnAddrs(a)
		return nil
	}
	// The cluster remembers more of our adverts than we do. The limit keeps two
	// boards with one key from superseding each other's adverts without end.
	if !s.reissues.Allow() {
		return nil
	}
	s.log.Warn("another copy of this node has advertised; its folder was restored from a backup or cloned")
	return s.issue(a.Seq)
}

func (s *advertStore) setOffer(offer Offer) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.offer = &offer
	return s.issue(0)
}

func (s *advertStore) setKeyHolder() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.keyHolder = true
	if s.offer == nil {
		return nil
	}
	return s.issue(0)
}

// forget drops a revoked node's advert. If the file stays, the next start tries again.
func (s *advertStore) forget(name string) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.folder.Adverts().Remove(name); err != nil {
		s.log.Warn("cannot remove a revoked node's advert", "node", name, "error", fault.From(err).Cause)
	}
	delete(s.unsaved, name)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, name)
}

// keepCurrent republishes when our addresses change, and retries failed writes.
func (s *advertStore) keepCurrent(ctx context.Context) {
	for sleep(ctx, maintainInterval, nil) {
		if err := s.maintain(); err != nil {
			s.log.Warn("cannot advertise", "error", err)
		}
	}
}

func (s *advertStore) maintain() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	for _, name := range slices.Collect(maps.Keys(s.unsaved)) {
		s.put(name, s.get(name))
	}
	if s.offer == nil || slices.Equal(s.mesh.Addrs(), s.own().Addrs) {
		return nil
	}
	return s.issue(0)
}

// issue signs a new advert numbered past seq, unless the last one will still do.
func (s *advertStore) issue(seq uint64) error {
	if s.mesh.Ousted() != nil {
		return nil
	}
	last, own := s.own(), s.mesh.Certificate()
	body := advertBody{Version: advertVersion, Seq: last.Seq, Offer: *s.offer, Addrs: s.mesh.Addrs(), KeyHolder: s.keyHolder}
	data, err := wire.Marshal(body)
	if err != nil {
		return err
	}
	if seq == 0 && last.author.Key() == own.Key() && bytes.Equal(data, last.signed.Body) {
		return nil
	}
	body.Seq = max(seq, last.Seq) + 1
	data, err = wire.Marshal(body)
	if err != nil {
		return err
	}
	signed := state.Advert{Certificate: own.Bytes(), Body: data, Signature: s.mesh.Sign(advertPurpose, data)}
	s.put(s.self, advert{advertBody: body, author: own, digest: digestOf(data), signed: signed})
	s.changed()
	return nil
}

// put stores an advert before anyone can see it. A full disk does not stop it
// being used, since a wrong view of the cluster is worse than one that a restart forgets.
func (s *advertStore) put(name string, a advert) {
	if s.closed {
		return
	}
	switch err := s.folder.Adverts().Save(name, a.signed); {
	case err == nil:
		delete(s.unsaved, name)
	case !s.unsaved[name]:
		s.unsaved[name] = true
		s.log.Warn("cannot save an advert", "node", name, "error", fault.From(err).Cause)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[name] = a
}
