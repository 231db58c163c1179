package pki

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// Change is what to alter in a certificate. What is nil is kept.
type Change struct {
	Level *privacy.Level
	Tags  *[]string
}

// Amend returns the certificate that follows a member's present one, or the present
// one if the change alters nothing.
func (r Roster) Amend(cluster PrivateKey, name string, change Change) (Certificate, error) {
	old, err := r.member(name)
	if err != nil {
		return Certificate{}, err
	}
	next := old.grant()
	next.Serial++
	if change.Level != nil {
		next.Member.Level = *change.Level
	}
	if change.Tags != nil {
		next.Member.Tags = *change.Tags
	}
	cert, err := next.Certificate(cluster)
	if err == nil && cert.Covers(old) && old.Covers(cert) {
		return old, nil
	}
	return cert, err
}

// Revoke returns a member's revocation, which it may have already.
func (r Roster) Revoke(cluster PrivateKey, name string) (Record, error) {
	if r.Revoked(name) {
		return Record{revocation: r.names[name].revocation}, nil
	}
	cert, err := r.member(name)
	if err != nil {
		return Record{}, err
	}
	signed, err := signRecord(cluster, revocationPurpose, revocationBody{Name: name, User: cert.User()})
	if err != nil {
		return Record{}, err
	}
	return verifyRecord(r.cluster, signed)
}

// member returns the certificate in force, or why there is none.
func (r Roster) member(name string) (Certificate, error) {
	if cert, ok := r.Certificate(name); ok {
		return cert, nil
	}
	if r.Revoked(name) {
		return Certificate{}, errRetired(name)
	}
	unknown := fault.New(fault.Invalid, "the cluster has no member named %.80q", name)
	if like, ok := r.findName(name); ok {
		return Certificate{}, unknown.Fix("Did you mean %s?", like)
	}
	return Certificate{}, unknown.Fix("See `edged member list`.")
}

func errRetired(name string) error {
	return fault.New(fault.Invalid, "%s was revoked, and its name is retired for good", name).Fix("Invite a member under another name.")
}

// findName finds a name in any letter case, since two that differ only in case are
// too easily confused in an allow list.
func (r Roster) findName(name string) (string, bool) {
	for other := range r.names {
		if strings.EqualFold(other, name) {
			return other, true
		}
	}
	return "", false
}

// grant returns the certificate that an invitation's terms would give now, less its key.
func (r Roster) grant(t Terms) (Grant, error) {
	g := Grant{Member: t.Member, User: t.User, Serial: 1}
	if !t.Replace {
		return g, r.checkRoom(t.Member.Name)
	}
	old, err := r.member(t.Member.Name)
	switch {
	case err != nil:
		return g, err
	case old.User() && !t.User:
		return g, fault.New(fault.Invalid, "%s is a user, and cannot be replaced by a node", old.Name()).Fix("Add --user, or invite under another name.")
	case !old.User() && t.User:
		return g, fault.New(fault.Invalid, "%s is a node, and cannot be replaced by a user", old.Name()).Fix("Leave out --user, or invite under another name.")
	}
	g.Epoch, g.Peak = old.Epoch()+1, old.body.Peak
	return g, nil
}

func (r Roster) checkRoom(name string) error {
	like, taken := r.findName(name)
	switch {
	case taken && r.Revoked(like):
		return errRetired(like)
	case taken:
		return fault.New(fault.Invalid, "the cluster already has a member named %s", like).
			Fix("Invite under another name, or with --replace if that member has lost its folder.")
	case len(r.Certificates()) >= MaxMembers:
		return fault.New(fault.Failed, "the cluster has %d members, which is the limit", MaxMembers).Fix("Revoke one, or start a second cluster.")
	case len(r.names) >= MaxNames:
		return fault.New(fault.Failed, "the cluster has used %d names, which is the limit", MaxNames).Fix("Start a second cluster.")
	}
	return nil
}

// holder returns the member that has a key.
func (r Roster) holder(key PublicKey) (string, bool) {
	certs := r.Certificates()
	if i := slices.IndexFunc(certs, func(c Certificate) bool { return c.Key() == key }); i >= 0 {
		return certs[i].Name(), true
	}
	return "", false
}
