package user

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/life"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/state"
)

// slotPoll is how often a command that waits for a slot looks for one.
const slotPoll = 50 * time.Millisecond

// session is the user's connection to the cluster, for one call.
type session struct {
	mesh      *mesh.Mesh
	discovery *discovery.Client
}

// withMesh runs work with a mesh that has dialled nobody.
func (s *Service) withMesh(work func(*mesh.Mesh) error) error {
	identity, err := s.folder.IdentityFile().Load()
	if err != nil {
		return err
	}
	m, err := mesh.New(mesh.Config{Identity: identity, Folder: s.folder})
	if err != nil {
		return err
	}
	defer func() { s.warnIfUnsaved("who is a member", m.Close()) }()
	return work(m)
}

func (s *Service) warnIfUnsaved(what string, err error) {
	if err != nil {
		s.warn(fmt.Sprintf("cannot remember %s: %s", what, fault.From(err).Cause))
	}
}

// withSession runs work once the entry node has answered, and ends its context if the user
// then loses any of its rights.
func (s *Service) withSession(ctx context.Context, work func(context.Context, *session) error) error {
	release, err := s.takeSlot(ctx)
	if err != nil {
		return err
	}
	defer release()
	return s.withMesh(func(m *mesh.Mesh) error {
		if err := m.Ousted(); err != nil {
			return err
		}
		nodes, err := discovery.StartClient(discovery.Config{Mesh: m, Dir: string(s.folder), Peers: s.config.Peers, MDNS: s.usesMDNS(), Rates: s.config.Rates})
		if err != nil {
			return err
		}
		defer func() { s.warnIfUnsaved("where the nodes are", nodes.Close()) }()
		c := &session{m, nodes}
		if err := s.enter(ctx, c); err != nil {
			return err
		}
		// Taken after entering, since what the user lost while it was away ends nothing.
		clearance := m.Clearance()
		ctx, cancel := life.Within(ctx, clearance)
		defer cancel()
		err = work(ctx, c)
		if err == nil {
			return nil
		}
		// A node that learns of a loss of rights just hangs up, and says why at the next hello.
		if fault.From(err).Kind == fault.Unreachable {
			nodes.AskAgain(ctx)
		}
		if clearance.Err() != nil {
			return context.Cause(clearance)
		}
		return err
	})
}

// usesMDNS follows the rule for nodes, by which one on loopback stays off the LAN.
func (s *Service) usesMDNS() bool { return s.config.MDNS && !s.config.Listen.Addr().IsLoopback() }

// takeSlot keeps the user's commands within what nodes allow, by having the rest wait.
func (s *Service) takeSlot(ctx context.Context) (release func(), err error) {
	for told := false; ; told = true {
		for slot := range mesh.MaxCommands {
			release, err := s.folder.Claims().Take(fmt.Sprint("seat ", slot)) // the name is shared with older builds
			if err == nil {
				return release, nil
			}
			if !errors.Is(err, state.ErrClaimed) {
				return func() {}, nil // A folder that is read-only can still ask.
			}
		}
		if !told {
			s.warn(fmt.Sprintf("waiting for one of this user's %d running commands to end", mesh.MaxCommands))
		}
		select {
		case <-time.After(slotPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
