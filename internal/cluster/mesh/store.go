package mesh

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
)

// saveRetry is how soon a roster that could not be saved is tried again.
const saveRetry = 5 * time.Second

// rosterStore keeps the roster, and our own certificate, on disk. With no folder it keeps nothing.
type rosterStore struct {
	folder  state.Folder
	key     pki.PrivateKey
	current func() *trustState
	// merge enters the records that another process has saved.
	merge func(records ...[]byte) error
	dirty chan struct{}

	// mu guards the rest, and is held across a write, so that an older roster is never written last.
	mu     sync.Mutex
	saved  pki.Roster
	closed bool
}

func newRosterStore(folder state.Folder, key pki.PrivateKey, current func() *trustState, merge func(...[]byte) error) *rosterStore {
	return &rosterStore{folder: folder, key: key, current: current, merge: merge, dirty: make(chan struct{}, 1)}
}

// load returns the saved roster with our certificate in it, and whether all of that is on disk.
func (s *rosterStore) load(own pki.Certificate) (_ pki.Roster, saved bool, err error) {
	roster := pki.NewRoster(own)
	if s.folder == "" {
		return roster, false, nil
	}
	data, err := s.folder.RosterFile().Load()
	if err != nil {
		return roster, false, err
	}
	records, err := roster.Verify(data...)
	if err != nil {
		return roster, false, fault.New(fault.Failed, "the roster in %s is unusable: %v", s.folder, err).
			Fix("Upgrade edged, or restore the folder from one backup.")
	}
	roster = roster.With(records...)
	return roster, len(roster.RecordsBeyond(data)) == 0, nil
}

func (s *rosterStore) markDirty() {
	select {
	case s.dirty <- struct{}{}:
	default:
	}
}

// saveChanges saves in the background, so that a change is in force even if the disk is full.
func (s *rosterStore) saveChanges(ctx context.Context, log *slog.Logger) {
	var retry <-chan time.Time // nil unless the last save failed
	for {
		select {
		case <-s.dirty:
		case <-retry:
		case <-ctx.Done():
			return
		}
		err := s.save()
		if err == nil {
			retry = nil
			continue
		}
		if retry == nil {
			log.Error("cannot save the roster, so a restart would forget changes of trust", "error", fault.From(err).Cause)
		}
		retry = time.After(saveRetry)
	}
}

func (s *rosterStore) save() error {
	if s.upToDate() {
		return nil
	}
	if !s.current().own.User() {
		return s.write()
	}
	// Another of the user's commands may have saved news that this one lacks.
	return s.folder.Claims().InTurn(func() error {
		records, err := s.folder.RosterFile().Load()
		if err != nil {
			return err
		}
		if err := s.merge(records...); err != nil {
			return err
		}
		return s.write()
	})
}

func (s *rosterStore) upToDate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.folder == "" || s.current().roster.Digest() == s.saved.Digest()
}

func (s *rosterStore) write() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	now := s.current()
	if err := s.folder.RosterFile().Save(now.roster.Records()); err != nil {
		return err
	}
	if err := s.folder.IdentityFile().Save(pki.Identity{Key: s.key, Certificate: now.own}); err != nil {
		return err
	}
	s.saved = now.roster
	return nil
}

// close saves for the last time, since the folder is then no longer ours.
func (s *rosterStore) close() error {
	err := s.save()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return err
}
