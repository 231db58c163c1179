package mesh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// ErrOusted is in the chain of the error for a certificate that is revoked, or
// whose name has gone to another key.
var ErrOusted = errors.New("it is no longer a member")

// Trust holds the roster. It puts each change in force in the connection table, and then on disk.
type Trust struct {
	conns      *Conns
	store      *rosterStore
	stopSaving func()

	mu    sync.Mutex // orders the changes of state, which is read without it
	state atomic.Pointer[trustState]
}

// loadTrust comes before the first connection, so that a restart lets no revoked member in.
func loadTrust(self pki.Identity, folder state.Folder, conns *Conns, log *slog.Logger) (*Trust, error) {
	t := &Trust{conns: conns}
	t.state.Store(newTrustState(self.Certificate))
	t.store = newRosterStore(folder, self.Key, t.now, t.Enter)
	roster, saved, err := t.store.load(self.Certificate)
	if err != nil {
		return nil, err
	}
	t.update(func(pki.Roster) pki.Roster { return roster })
	if saved && t.now().own.Equal(self.Certificate) {
		t.store.saved = roster
	}
	t.stopSaving = life.Start(context.Background(), func(ctx context.Context) { t.store.saveChanges(ctx, log) })
	return t, nil
}

func (t *Trust) close() error {
	t.stopSaving()
	return t.store.close()
}

func (t *Trust) now() *trustState { return t.state.Load() }

// IsNode reports whether the name is a node's, and not a user's or a revoked one.
func (t *Trust) IsNode(name string) bool {
	cert, ok := t.now().certificate(name)
	return ok && !cert.User()
}

// Enter verifies certificates and revocations from any source, and puts those that
// are news in force at once. The error is that of the first bad one.
func (t *Trust) Enter(data ...[]byte) error {
	records, err := t.now().roster.Verify(data...)
	if len(records) > 0 {
		t.update(func(r pki.Roster) pki.Roster { return r.With(records...) })
	}
	return err
}

// Learn verifies a certificate from any source and enters it in the roster, with
// addresses at which to try its holder. It returns the certificate now in force.
func (t *Trust) Learn(certificate []byte, addrs ...string) (pki.Certificate, error) {
	cert, err := pki.Verify(t.now().own.Cluster(), certificate)
	if err != nil {
		return cert, err
	}
	t.enterVerified(cert)
	return t.conns.addAddrs(cert, addrs)
}

// Save returns once the roster, as it is now, is on disk. Each change is also saved
// in the background.
func (t *Trust) Save() error { return t.store.save() }

func (t *Trust) enterVerified(cert pki.Certificate) {
	if current, ok := t.now().roster.Certificate(cert.Name()); !ok || !current.Equal(cert) {
		t.update(func(r pki.Roster) pki.Roster { return r.With(cert.Record()) })
	}
}

func (t *Trust) update(change func(pki.Roster) pki.Roster) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.now()
	roster := change(old.roster)
	if roster.Digest() == old.roster.Digest() {
		return
	}
	next, loss := old.with(roster)
	t.conns.enforce(next, func() {
		t.state.Store(next)
		if loss != nil {
			old.endClearance(loss)
		}
	})
	t.store.markDirty()
}

// trustState is what this member believes at one moment. It never changes.
type trustState struct {
	roster pki.Roster
	// own is the last certificate in force for our key.
	own          pki.Certificate
	ousted       error
	clearance    context.Context
	endClearance context.CancelCauseFunc
}

func newTrustState(own pki.Certificate) *trustState {
	s := &trustState{own: own}
	s.clearance, s.endClearance = context.WithCancelCause(context.Background())
	return s
}

// with returns the state under a new roster, and what this member loses by it, if anything.
func (s *trustState) with(roster pki.Roster) (_ *trustState, loss error) {
	next, name := *s, s.own.Name()
	toReturn := "Stop it; to come back, it must join"
	if s.own.User() {
		toReturn = "To come back, ask for an invitation, and join"
	}
	cert, ok := roster.Certificate(name)
	switch {
	case s.ousted != nil:
	case !ok:
		loss = fault.New(fault.Refused, "%s was revoked, and is no longer a member of the cluster", name).
			Fix("%s from an empty folder under another name.", toReturn)
		next.ousted = loss
	case cert.Key() != s.own.Key():
		loss = fault.New(fault.Refused, "%s was replaced by a member with another key, and this one is shut out of the cluster", name).
			Fix("%s from an empty folder with a new token.", toReturn)
		next.ousted = loss
	case !cert.Covers(s.own):
		loss = fault.New(fault.Refused, "%s lost a level or a tag while this was running", name).
			Fix("See what it has now with `edged member list`.")
		next = *newTrustState(cert)
	default:
		next.own = cert
	}
	next.roster = roster
	return &next, loss
}

// certificate returns the one in force for a name. An ousted member knows none for its own.
func (s *trustState) certificate(name string) (pki.Certificate, bool) {
	if s.ousted != nil && name == s.own.Name() {
		return pki.Certificate{}, false
	}
	return s.roster.Certificate(name)
}

// checkHolder returns an [ErrOusted] if a certificate's name is revoked, or has gone to another key.
func (s *trustState) checkHolder(cert pki.Certificate) error {
	name := cert.Name()
	if s.roster.Revoked(name) {
		return fmt.Errorf("%s was revoked, so %w", name, ErrOusted)
	}
	if current, ok := s.roster.Certificate(name); ok && current.Key() != cert.Key() {
		return fmt.Errorf("the name %s belongs to another key, so %w", name, ErrOusted)
	}
	return nil
}

// checkCaller is checkHolder for one that asks to be admitted, which an ousted member never grants.
func (s *trustState) checkCaller(cert pki.Certificate) error {
	if s.ousted != nil {
		return fmt.Errorf("this node was revoked or replaced, so %w", ErrOusted)
	}
	return s.checkHolder(cert)
}

// newsFor returns the records that tell a caller what has become of the certificate that it
// showed, and of ours if we are ousted.
func (s *trustState) newsFor(shown pki.Certificate) (records [][]byte) {
	if current, _ := s.roster.Certificate(shown.Name()); !current.Equal(shown) {
		records = s.roster.RecordsOf(shown.Name())
	}
	if s.ousted != nil {
		records = append(records, s.roster.RecordsOf(s.own.Name())...)
	}
	return records
}
