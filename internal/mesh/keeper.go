package mesh

import (
	"sync"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/pki"
)

// saveRetry is how soon a roster that could not be saved is tried again.
const saveRetry = time.Minute

// keeper keeps the roster, and our own certificate, on disk.
type keeper struct {
	changed chan struct{}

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
func (m *Mesh) loadRoster() error {
	var records []pki.Record
	own := pki.NewRoster(m.Certificate())
	if m.cfg.Folder != "" {
		saved, err := m.cfg.Folder.Roster()
		if err != nil {
			return err
		}
		if records, err = own.Verify(saved...); err != nil {
			return fault.New(fault.Failed, "the roster in %s is unusable: %v", m.cfg.Folder, err).Fix("Upgrade edged, or restore the folder from one backup.")
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.enforceLocked(own.With(records...))
	return nil
}

// Save returns once the roster, as it is now, is on disk. The mesh also saves each
// change by itself.
func (m *Mesh) Save() error {
	k := &m.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if m.cfg.Folder == "" || k.closed || m.Roster().Digest() == k.saved.Digest() {
		return nil
	}
	if !m.Certificate().User() {
		return m.write()
	}
	// Another of the user's commands may have saved news that this one lacks.
	return m.cfg.Folder.InTurn(func() error {
		saved, err := m.cfg.Folder.Roster()
		if err == nil {
			err = m.Enter(saved...)
		}
		if err != nil {
			return err
		}
		return m.write()
	})
}

// write is called with keeper.mu held.
func (m *Mesh) write() error {
	now := m.trust.Load()
	err := m.cfg.Folder.SaveRoster(now.roster.Records())
	if err == nil {
		err = m.cfg.Folder.SaveIdentity(pki.Identity{Key: m.cfg.Identity.Key, Certificate: now.own})
	}
	if err == nil {
		m.keeper.saved = now.roster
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
	err := m.Save()
	m.keeper.mu.Lock()
	defer m.keeper.mu.Unlock()
	m.keeper.closed = true
	return err
}
