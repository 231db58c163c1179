package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

func (s service) Members(context.Context) ([]api.Member, error) { return s.node.members(), nil }

func (s service) Invite(_ context.Context, req api.InviteRequest) (api.Invitation, error) {
	m := privacy.Member{Name: req.Name, Level: req.Level, Tags: req.Tags}
	token, err := s.node.invite(pki.Terms{Member: m, User: req.User, Replace: req.Replace}, req.TTL)
	invitation := api.Invitation{Token: token}
	if req.Replace {
		old := s.node.member(m.Name)
		if m.Level < old.Level || slices.ContainsFunc(old.Tags, func(tag string) bool { return !slices.Contains(m.Tags, tag) }) {
			invitation.Warnings = []string{fmt.Sprintf("%s has level %d and tags %v, and this token gives level %d and tags %v; to keep them, invite again with --level and --tag",
				m.Name, old.Level, old.Tags, m.Level, m.Tags)}
		}
		invitation.Warnings = append(invitation.Warnings, keyWarning(old)...)
	}
	return invitation, err
}

func (s service) SetMember(ctx context.Context, req api.SetRequest) (api.Outcome, error) {
	var made pki.Certificate
	outcome, err := s.node.change(ctx, req.Name, func() (err error) {
		made, err = s.node.authority.Set(req.Name, pki.Change{Level: req.Level, Tags: req.Tags})
		return err
	})
	if now, _ := s.node.mesh.Roster().Certificate(req.Name); err == nil && !now.Equal(made) {
		err = fault.New(fault.Failed, "another change to %s has overtaken this one", req.Name).Fix("See `edged member list`, and run the command again.")
	}
	return outcome, err
}

func (s service) Revoke(ctx context.Context, req api.RevokeRequest) (api.Outcome, error) {
	old := s.node.member(req.Name)
	outcome, err := s.node.change(ctx, req.Name, func() error { return s.node.authority.Revoke(req.Name) })
	outcome.Warnings = keyWarning(old)
	return outcome, err
}

// ImportKey spreads nothing new, but the exchange brings it all that the others know.
func (s service) ImportKey(ctx context.Context, req api.ImportRequest) (api.Outcome, error) {
	return s.node.change(ctx, s.node.mesh.Self().Name, func() error {
		if err := s.node.authority.Import(req.Key); err != nil {
			return err
		}
		s.node.log.Info("imported the cluster key")
		return s.node.discovery.SetKeyHolder()
	})
}

func keyWarning(m api.Member) []string {
	if !m.KeyHolder {
		return nil
	}
	return []string{m.Name + " holds the cluster key, with which anyone can make members; if its folder may be in the wrong hands, make a new cluster"}
}

// change applies a change of trust, and takes it to the nodes that are alive.
func (n *Node) change(ctx context.Context, name string, apply func() error) (api.Outcome, error) {
	unreached, err := n.discovery.Spread(ctx, apply)
	return api.Outcome{Member: n.member(name), Unreached: unreached}, n.pointToKey(err)
}

// pointToKey names the nodes that hold the cluster key, in the error for lacking it.
func (n *Node) pointToKey(err error) error {
	if !errors.Is(err, admission.ErrNoKey) {
		return err
	}
	var holders []string
	for _, m := range n.members() {
		if m.KeyHolder {
			holders = append(holders, m.Name)
		}
	}
	if holders == nil {
		return err
	}
	return admission.ErrNoKey.Fix("Run the command on %s, or restore the key here with `edged key import`.", strings.Join(holders, " or "))
}

func (n *Node) members() []api.Member { return api.MembersOf(n.mesh.Roster(), n.discovery.Snapshot()) }

// member returns the zero Member for an unknown name.
func (n *Node) member(name string) api.Member {
	for _, m := range n.members() {
		if m.Name == name {
			return m
		}
	}
	return api.Member{}
}
