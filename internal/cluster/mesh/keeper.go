package mesh

import (
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
)

// saveRetry is how soon a roster that could not be saved is tried again.
const saveRetry = 5 * time.Second

// keeper keeps the roster, and our own certificate, on disk.
type keeper struct {
	changed chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	saved  pki.Roster
	closed bool
}

func (k *keeper) raise() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

// loadRoster comes before the first connection, so that a restart lets no revoked member in.
func (m *Mesh) loadRoster() (err error) {
	roster := pki.NewRoster(m.Certificate())
	var saved [][]byte
	if m.cfg.Folder != "" {
		if saved, err = m.cfg.Folder.RosterFile().Load(); err != nil {
			return err
		}
		records, err := roster.Verify(saved...)
		if err != nil {
			return fault.New(fault.Failed, "the roster in %s is unusable: %v", m.cfg.Folder, err).Fix("Upgrade edged, or restore the folder from one backup.")
		}
		roster = roster.With(records...)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.enforceLocked(roster); len(roster.RecordsBeyond(saved)) == 0 && m.Certificate().Equal(m.cfg.Identity.Certificate) {
		m.keeper.saved = roster
	}
	return nil
}

// Save returns once the roster, as it is now, is on disk. The mesh also saves each
// change by itself.
func (m *Mesh) Save() error {
	m.keeper.mu.Lock()
	needless := m.cfg.Folder == "" || m.Roster().Digest() == m.keeper.saved.Digest()
	m.keeper.mu.Unlock()
	if needless {
		return nil
	}
	if !m.Certificate().User() {
		return m.write()
	}
	// Another of the user's commands may have saved news that this one lacks.
	return m.cfg.Folder.Claims().InTurn(func() error {
		saved, err := m.cfg.Folder.RosterFile().Load()
		if err == nil {
			err = m.Enter(saved...)
		}
		if err != nil {
			return err
		}
		return m.write()
	})
}

func (m *Mesh) write() error {
	k := &m.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil
	}
	now := m.trust.Load()
	err := m.cfg.Folder.RosterFile().Save(now.roster.Records())
	if err == nil {
		err = m.cfg.Folder.IdentityFile().Save(pki.Identity{Key: m.cfg.Identity.Key, Certificate: now.own})
	}
	if err == nil {
		k.saved = now.roster
	}
	return err
}

// keepSaved leaves a change in force even if the disk is full.
func (m *Mesh) keepSaved() {
	for retry := (<-chan time.Time)(nil); ; {
		select {
		case <-m.keeper.changed:
		case <-retry:
		case <-m.ctx.Done():
			return
		}
		failing := retry != nil
		retry = nil
		if err := m.Save(); err != nil {
			if retry = time.After(saveRetry); !failing {
				m.log.Error("cannot save the roster, so a restart would forget changes of trust", "error", fault.From(err).Cause)
			}
		}
	}
}

// stopSaving saves for the last time, since the folder is then no longer ours.
func (m *Mesh) stopSaving() error {
	m.keeper.running.Wait()
	err := m.Save()
	m.keeper.mu.Lock()
	defer m.keeper.mu.Unlock()
	m.keeper.closed = true
	return err
}
