package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/discovery"
	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/admission"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/privacy"
)

// membership is the part of the service that lists, invites and changes members.
type membership struct {
	mesh      *mesh.Mesh
	authority *admission.Authority
	discovery *discovery.Discovery
	parts     *lifecycle
	log       *slog.Logger
}

func (m *membership) Members(context.Context) ([]api.Member, error) { return m.list(), nil }

func (m *membership) Invite(_ context.Context, req api.InviteRequest) (api.Invitation, error) {
	invited := privacy.Member{Name: req.Name, Level: req.Level, Tags: req.Tags}
	token, err := m.invite(pki.Terms{Member: invited, User: req.User, Replace: req.Replace}, req.TTL)
	invitation := api.Invitation{Token: token}
	if req.Replace {
		old := m.find(req.Name)
		invitation.Warnings = append(lossWarning(old, invited), keyWarning(old)...)
	}
	return invitation, err
}

func (m *membership) invite(terms pki.Terms, ttl time.Duration) (token string, err error) {
	err = m.parts.exclusively(func() error {
		token, err = m.authority.Invite(terms, ttl)
		return m.nameKeyHolders(err)
	})
	return token, err
}

func (m *membership) SetMember(ctx context.Context, req api.SetRequest) (api.Outcome, error) {
	var issued pki.Certificate
	outcome, err := m.change(ctx, req.Name, func() (err error) {
		issued, err = m.authority.Set(req.Name, pki.Change{Level: req.Level, Tags: req.Tags})
		return err
	})
	if now, _ := m.mesh.Roster().Certificate(req.Name); err == nil && !now.Equal(issued) {
		err = fault.New(fault.Failed, "another change to %s has overtaken this one", req.Name).Fix("See `edged member list`, and run the command again.")
	}
	return outcome, err
}

func (m *membership) Revoke(ctx context.Context, req api.RevokeRequest) (api.Outcome, error) {
	old := m.find(req.Name)
	outcome, err := m.change(ctx, req.Name, func() error { return m.authority.Revoke(req.Name) })
	outcome.Warnings = keyWarning(old)
	return outcome, err
}

// ImportKey has no change to spread, but spreading also brings this node all that the others know.
func (m *membership) ImportKey(ctx context.Context, req api.ImportRequest) (api.Outcome, error) {
	return m.change(ctx, m.mesh.Self().Name, func() error {
		if err := m.authority.Import(req.Key); err != nil {
			return err
		}
		m.log.Info("imported the cluster key")
		return m.discovery.SetKeyHolder()
	})
}

// change applies a change of trust, and takes it to the nodes that are alive.
func (m *membership) change(ctx context.Context, name string, apply func() error) (api.Outcome, error) {
	unreached, err := m.discovery.Spread(ctx, apply)
	return api.Outcome{Member: m.find(name), Unreached: unreached}, m.nameKeyHolders(err)
}

// nameKeyHolders adds the nodes that hold the cluster key to the error for lacking it.
func (m *membership) nameKeyHolders(err error) error {
	if !errors.Is(err, admission.ErrNoKey) {
		return err
	}
	var holders []string
	for _, member := range m.list() {
		if member.KeyHolder {
			holders = append(holders, member.Name)
		}
	}
	if holders == nil {
		return err
	}
	return admission.ErrNoKey.Fix("Run the command on %s, or restore the key here with `edged key import`.", strings.Join(holders, " or "))
}

func (m *membership) list() []api.Member {
	return api.MembersOf(m.mesh.Roster(), m.discovery.Snapshot())
}

// find returns the zero Member for an unknown name.
func (m *membership) find(name string) api.Member {
	for _, member := range m.list() {
		if member.Name == name {
			return member
		}
	}
	return api.Member{}
}

// lossWarning tells of a level or a tag that a member's replacement would lack.
func lossWarning(old api.Member, next privacy.Member) []string {
	lacksTag := func(tag string) bool { return !slices.Contains(next.Tags, tag) }
	if next.Level >= old.Level && !slices.ContainsFunc(old.Tags, lacksTag) {
		return nil
	}
	return []string{fmt.Sprintf("%s has level %d and tags %v, and this token gives level %d and tags %v; to keep them, invite again with --level and --tag",
		next.Name, old.Level, old.Tags, next.Level, next.Tags)}
}

func keyWarning(m api.Member) []string {
	if !m.KeyHolder {
		return nil
	}
	return []string{m.Name + " holds the cluster key, with which anyone can make members; if its folder may be in the wrong hands, make a new cluster"}
}
