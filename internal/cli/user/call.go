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

// seatPoll is how often a command that waits for a seat looks for one.
const seatPoll = 50 * time.Millisecond

// call is one stay in the cluster.
type call struct {
	mesh  *mesh.Mesh
	visit *discovery.Client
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
	defer func() { s.noteUnsaved("who is a member", m.Close()) }()
	return work(m)
}

func (s *Service) noteUnsaved(what string, err error) {
	if err != nil {
		s.warn(fmt.Sprintf("cannot remember %s: %s", what, fault.From(err).Cause))
	}
}

// visit runs work once the entry node has answered, and ends its context if the user
// then loses any of its rights.
func (s *Service) visit(ctx context.Context, work func(context.Context, *call) error) error {
	leave, err := s.takeSeat(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return s.withMesh(func(m *mesh.Mesh) error {
		if err := m.Ousted(); err != nil {
			return err
		}
		v, err := discovery.StartClient(discovery.Config{Mesh: m, Dir: string(s.folder), Peers: s.config.Peers, MDNS: s.browses(), Rates: s.config.Rates})
		if err != nil {
			return err
		}
		defer func() { s.noteUnsaved("where the nodes are", v.Close()) }()
		c := &call{m, v}
		if err := s.enter(ctx, c); err != nil {
			return err
		}
		// Only now, since what the user lost while it was away ends nothing.
		clearance := m.Clearance()
		ctx, cancel := life.Within(ctx, clearance)
		defer cancel()
		if err = work(ctx, c); err == nil {
			return nil
		}
		// A node that learns of a loss of rights just hangs up, and says why at the next hello.
		if fault.From(err).Kind == fault.Unreachable {
			v.Recheck(ctx)
		}
		if clearance.Err() != nil {
			return context.Cause(clearance)
		}
		return err
	})
}

// browses follows the rule for nodes, by which one on loopback stays off the LAN.
func (s *Service) browses() bool { return s.config.MDNS && !s.config.Listen.Addr().IsLoopback() }

// takeSeat keeps the user's commands within what nodes allow, by having the rest wait.
func (s *Service) takeSeat(ctx context.Context) (leave func(), err error) {
	for told := false; ; told = true {
		for seat := range mesh.MaxCommands {
			if leave, err := s.folder.Claims().Take(fmt.Sprint("seat ", seat)); err == nil {
				return leave, nil
			} else if !errors.Is(err, state.ErrClaimed) {
				return func() {}, nil // A folder that is read-only can still ask.
			}
		}
		if !told {
			s.warn(fmt.Sprintf("waiting for one of this user's %d running commands to end", mesh.MaxCommands))
		}
		select {
		case <-time.After(seatPoll):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
