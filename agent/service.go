package agent

import (
	"context"
	"slices"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cluster/state"
)

// service is the node as an [api.Service]. It is a type apart, so that its
// methods are no part of what this package promises.
type service struct {
	api.Data
	*api.Keyring
	node *Node
}

func (s service) Status(context.Context) (api.Status, error) {
	self, settings, snap := s.node.mesh.Self(), s.node.current(), s.node.discovery.Snapshot()
	status := api.Status{
		Name: self.Name, Level: self.Level, Tags: self.Tags,
		Version: version.String(), Listen: s.node.address(),
		ConfigDigest: settings.config.Digest, ConfigProblem: settings.problem, NeedsRestart: settings.needsRestart, Jobs: s.node.tasks.Working(),
		Warnings:   slices.Concat(api.Troubles(snap), s.node.inventory.Warnings(), s.node.strangers(settings.config), state.Folder(s.node.dir).Warnings(), s.Warnings()),
		HTTPListen: addressOf(s.node.http), PGListen: addressOf(s.node.pg), TLS: settings.config.Listeners.Cert != "",
		TLSExpires: s.node.keyPair.Expires(),
	}
	if s.node.engine != nil {
		status.Queries, status.TableProblems = s.node.queries.Running(), append(s.node.tables.Problems(), s.node.cells.Problems()...)
		status.StreamProblems = s.node.streams.Problems()
	}
	status.Alive, status.Down = api.Census(snap)
	return status, nil
}

func (s service) Peers(context.Context) ([]api.Peer, error) {
	return api.PeersOf(s.node.discovery.Snapshot()), nil
}

var _ api.Node = service{}

func (s service) Snapshot() discovery.Snapshot { return s.node.discovery.Snapshot() }

func (s service) Ousted() error              { return s.node.mesh.Ousted() }
func (s service) Clearance() context.Context { return s.node.mesh.Clearance() }
