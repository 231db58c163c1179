package pki

import (
	"crypto/sha256"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/privacy"
)

// The limits of invitations.
const (
	DefaultTTL     = 24 * time.Hour
	MaxTTL         = 365 * 24 * time.Hour
	MaxInvitations = 1024 // remembered; past that the oldest expired one is forgotten

	// clockSlack is how far the inviter's clock may step back under an open invitation.
	clockSlack = time.Hour
)

const inviteAgain = "Run `edged invite` again for a new one."

// Ledger is what the holder of the cluster key remembers. Its methods return a
// changed copy, which the caller must store before it acts on the result.
type Ledger struct {
	Grants      []Grant
	Invitations []Invitation
}

// Invitation records a token, but not its secret.
type Invitation struct {
	Hash    [sha256.Size]byte
	Member  privacy.Member
	Made    time.Time
	Expires time.Time
	Serial  uint64 // of the grant that it was redeemed for, or 0
}

// NewLedger returns the ledger of a new cluster, with its first member's grant.
func NewLedger(first privacy.Member, key PublicKey) Ledger {
	return Ledger{Grants: []Grant{{Member: first, Key: key, Serial: 1}}}
}

// Invite records an invitation for m. Several may be open for one name, as when
// a token is lost; the first to be redeemed takes the name.
func (l Ledger) Invite(m privacy.Member, secret Secret, now time.Time, ttl time.Duration) (Ledger, error) {
	if err := CheckMember(m); err != nil {
		return l, err
	}
	if ttl <= 0 || ttl > MaxTTL {
		return l, fault.New(fault.Invalid, "a token cannot live for %s", ttl).Fix("Give --ttl a time above zero and up to %.0fh.", MaxTTL.Hours())
	}
	if err := l.checkRoom(m.Name); err != nil {
		return l, err
	}
	invitations := slices.Clone(l.Invitations)
	if len(invitations) >= MaxInvitations {
		i := slices.IndexFunc(invitations, func(v Invitation) bool { return v.Serial == 0 && !now.Before(v.Expires) })
		if i < 0 {
			return l, fault.New(fault.Failed, "there are %d invitations already", MaxInvitations).Fix("Wait for one to expire.")
		}
		invitations = slices.Delete(invitations, i, i+1)
	}
	m.Tags = slices.Clone(m.Tags)
	invitations = append(invitations, Invitation{Hash: sha256.Sum256(secret[:]), Member: m, Made: now, Expires: now.Add(ttl)})
	l.Invitations = invitations
	return l, nil
}

// Redeem spends an invitation on key. The same key gets the same grant again at
// any later time, so that a join that was cut off can be retried.
func (l Ledger) Redeem(secret Secret, key PublicKey, now time.Time) (Ledger, Grant, error) {
	hash := sha256.Sum256(secret[:])
	i := slices.IndexFunc(l.Invitations, func(v Invitation) bool { return v.Hash == hash })
	if i < 0 {
		return l, Grant{}, fault.New(fault.Invalid, "the inviting node does not know this token").Fix(inviteAgain)
	}
	v := l.Invitations[i]
	held := slices.IndexFunc(l.Grants, func(g Grant) bool { return g.Key == key })
	var err error
	switch {
	case held >= 0 && l.Grants[held].Serial == v.Serial:
		return l, l.Grants[held], nil
	case v.Serial != 0:
		err = fault.New(fault.Invalid, "the token was already used").Fix("A token admits one member. " + inviteAgain)
	case !now.Before(v.Expires):
		err = fault.New(fault.Invalid, "the token expired at %s", v.Expires.UTC().Format(time.RFC3339)).Fix(inviteAgain)
	case now.Before(v.Made.Add(-clockSlack)):
		err = fault.New(fault.Invalid, "the inviting node's clock has gone back, so the token may have expired").Fix(inviteAgain)
	case held >= 0:
		err = fault.New(fault.Invalid, "this key already belongs to %s", l.Grants[held].Member.Name).Fix("Join from an empty folder.")
	default:
		err = l.checkRoom(v.Member.Name)
	}
	if err != nil {
		return l, Grant{}, err
	}
	grant := Grant{Member: v.Member, Key: key, Serial: 1}
	for _, g := range l.Grants {
		grant.Serial = max(grant.Serial, g.Serial+1)
	}
	l.Grants = append(slices.Clone(l.Grants), grant)
	l.Invitations = slices.Clone(l.Invitations)
	l.Invitations[i].Serial = grant.Serial
	return l, grant, nil
}

func (l Ledger) checkRoom(name string) error {
	for _, g := range l.Grants {
		// Names that differ only in case are too easily confused in an allow list.
		if strings.EqualFold(g.Member.Name, name) {
			return fault.New(fault.Invalid, "the cluster already has a member named %s", g.Member.Name).
				Fix("Invite under another name. If that member's join was cut off, run it again with the same token and folder.")
		}
	}
	if len(l.Grants) >= MaxMembers {
		return fault.New(fault.Failed, "the cluster has %d members, which is the limit", MaxMembers).Fix("Start a second cluster.")
	}
	return nil
}
