// Package user does for a member with no daemon what a node's daemon does on request.
// Each call meets the cluster anew, and leaves it before it returns.
package user

import (
	"context"
	"path/filepath"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/version"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/exchange"
)

// Service is the user in a folder. It needs no closing, and any number of them may
// be at work on one folder, in one process or several.
type Service struct {
	api.Data
	folder state.Folder
	config *config.Config
	entry  string
	warn   func(string)
}

// Open reads the user's config. entry names the node at which to enter, or is empty
// for the nearest. warn hears of what does not stop a call.
func Open(dir, entry string, warn func(string)) (*Service, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Service{folder: state.Folder(dir), entry: entry, warn: warn}
	s.config, err = config.Load(filepath.Join(dir, config.FileName))
	if err != nil {
		return nil, err
	}
	if len(s.config.Tables) > 0 {
		warn(s.config.Errorf(s.config.Tables[0].Line, "a user runs no daemon, so its tables are not served").Cause)
	}
	s.folder.Tidy()
	s.Data = api.Data{Queries: querier{s}, AuditLog: s.newAudit()}
	return s, nil
}

func (s *Service) newAudit() *exchange.Audit {
	return exchange.NewSharedAudit(s.folder.Path(), s.folder.Claims().InTurn)
}

// Status describes the user, and counts the nodes that it can reach.
func (s *Service) Status(ctx context.Context) (status api.Status, err error) {
	err = s.withSession(ctx, func(ctx context.Context, c *session) error {
		snap := c.discovery.AwaitAll(ctx)
		status.Alive, status.Down = api.CountNodes(snap)
		status.Warnings = api.PeerWarnings(snap)
		self := c.mesh.Self()
		status.Name, status.Level, status.Tags, status.Version = self.Name, self.Level, self.Tags, version.String()
		return context.Cause(ctx)
	})
	return status, err
}

// Peers lists the nodes. One is alive if the user can reach it.
func (s *Service) Peers(ctx context.Context) (peers []api.Peer, err error) {
	err = s.withSession(ctx, func(ctx context.Context, c *session) error {
		peers = api.PeersOf(c.discovery.AwaitAll(ctx))
		return context.Cause(ctx)
	})
	return peers, err
}

// Members lists nodes, users and revoked members, as the entry node knows them.
func (s *Service) Members(ctx context.Context) (members []api.Member, err error) {
	err = s.withSession(ctx, func(_ context.Context, c *session) error {
		members = api.MembersOf(c.mesh.Roster(), c.discovery.Snapshot())
		return nil
	})
	return members, err
}
