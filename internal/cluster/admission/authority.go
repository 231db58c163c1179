package admission

import (
	"cmp"
	"log/slog"
	"sync"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// Authority is the cluster key on a running node: it invites, changes and revokes
// members. It decides by the mesh's roster, so any node can be one.
type Authority struct {
	folder state.Folder
	mesh   *mesh.Mesh
	log    *slog.Logger

	mu     sync.Mutex // guards the rest, and is held from reading the roster to changing it
	key    pki.PrivateKey
	held   bool
	ledger pki.Ledger
}

// NewAuthority serves joins on m if the folder holds the cluster key. On any other
// node its methods return [ErrNoKey] until the key is imported. The log may be nil.
func NewAuthority(folder state.Folder, m *mesh.Mesh, log *slog.Logger) (*Authority, error) {
	a := &Authority{folder: folder, mesh: m, log: cmp.Or(log, slog.New(slog.DiscardHandler))}
	key, held, err := folder.ClusterKeyFile().Load()
	switch {
	case err != nil:
		return nil, err
	case !held:
		return a, nil
	case key.Public() != m.Certificate().Cluster():
		return nil, fault.New(fault.Failed, "the cluster key in %s is another cluster's", folder).Fix("Restore the folder from one backup.")
	}
	return a, a.useKey(key)
}

// useKey loads the ledger of join tokens, and starts to serve joins.
func (a *Authority) useKey(key pki.PrivateKey) error {
	ledger, err := a.folder.LedgerFile().Load()
	if err != nil {
		return err
	}
	a.ledger = ledger
	// A crash may have come between spending a token and saving the roster.
	if err := a.mesh.Trust.Enter(a.ledger.Certificates()...); err != nil {
		return err
	}
	a.key, a.held = key, true
	a.mesh.HandleJoin(a.serveJoin)
	return nil
}

// Held reports whether this node holds the cluster key.
func (a *Authority) Held() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.held
}

// Import stores an exported cluster key, and puts it to use.
func (a *Authority) Import(text string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	key, err := storeKey(a.folder, a.mesh.Certificate(), text)
	if err != nil {
		return err
	}
	return a.useKey(key)
}

// checkLocked returns why this node cannot act for the cluster, if it cannot.
func (a *Authority) checkLocked() error {
	if !a.held {
		return ErrNoKey
	}
	return a.mesh.Ousted()
}

// Set returns a member's changed certificate. It is in force here on return, and on
// disk unless there is an error.
func (a *Authority) Set(name string, change pki.Change) (pki.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkLocked(); err != nil {
		return pki.Certificate{}, err
	}
	cert, err := a.mesh.Roster().Amend(a.key, name, change)
	if err != nil {
		return cert, err
	}
	return cert, a.apply(cert.Bytes())
}

// Revoke expels a member for good, as [Authority.Set] changes one.
func (a *Authority) Revoke(name string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkLocked(); err != nil {
		return err
	}
	// That also keeps the last holder of the key in the cluster.
	if name == a.mesh.Self().Name {
		return fault.New(fault.Invalid, "%s cannot revoke itself, as it may be the last node with the cluster key", name).Fix(useAnotherNode)
	}
	revocation, err := a.mesh.Roster().Revoke(a.key, name)
	if err != nil {
		return err
	}
	return a.apply(revocation.Bytes())
}

const useAnotherNode = "Bring the key to another node with `edged key export` and `edged key import`, and do it there."

// apply puts a certificate or a revocation in force, and then on disk.
func (a *Authority) apply(record []byte) error {
	if err := a.mesh.Trust.Enter(record); err != nil {
		return err
	}
	if err := a.mesh.Trust.Save(); err != nil {
		return fault.New(fault.Failed, "the change is in force, but this node %s", fault.From(err).Cause).
			Fix("Give its disk room, and run the command again.")
	}
	return nil
}
