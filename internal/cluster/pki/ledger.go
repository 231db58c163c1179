package pki

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// The limits of invitations.
const (
	DefaultTTL     = 24 * time.Hour
	MaxTTL         = 365 * 24 * time.Hour
	MaxInvitations = 1024 // remembered; past that the oldest expired one is forgotten
)

const inviteAgain = "Run `edged invite` again for a new one."

// Ledger is the invitations that one holder of the cluster key has made. Its
// methods return a changed copy, which the caller must store before it acts on the result.
type Ledger struct {
	Invitations []Invitation
}

// Terms says what the bearer of a token becomes.
type Terms struct {
	Member privacy.Member
	User   bool
	// Replace takes the name from the member that has it.
	Replace bool
}

// Invitation records a token, but not its secret.
type Invitation struct {
	Hash    [sha256.Size]byte
	Terms   Terms
	Made    time.Time
	Expires time.Time
	// Boot and Uptime are the machine's when it was made.
	Boot   [16]byte
	Uptime time.Duration
	// Replaces is the certificate that the name had, if any, and Certificate the
	// one that the token was redeemed for.
	Replaces, Certificate []byte
}

// lifetime returns what is left of its life.
func (v Invitation) lifetime(now clock.Reading) clock.Lifetime {
	return clock.NewLifetime(clock.Reading{Wall: v.Made, Boot: v.Boot, Uptime: v.Uptime}, v.Expires.Sub(v.Made)).At(now)
}

// Certificates returns those that the ledger's tokens were redeemed for.
func (l Ledger) Certificates() (certs [][]byte) {
	for _, v := range l.Invitations {
		if v.Certificate != nil {
			certs = append(certs, v.Certificate)
		}
	}
	return certs
}

// Invite records an invitation. Several may be open for one name, as when a token
// is lost; the first to be redeemed takes the name.
func (l Ledger) Invite(roster Roster, t Terms, secret Secret, now clock.Reading, ttl time.Duration) (Ledger, error) {
	if err := CheckMember(t.Member); err != nil {
		return l, err
	}
	if ttl <= 0 || ttl > MaxTTL {
		return l, fault.New(fault.Invalid, "a token cannot live for %s", ttl).Fix("Give --ttl a time above zero and up to %.0fh.", MaxTTL.Hours())
	}
	if _, err := roster.grant(t); err != nil {
		return l, err
	}
	invitations := slices.Clone(l.Invitations)
	if len(invitations) >= MaxInvitations {
		i := slices.IndexFunc(invitations, func(v Invitation) bool { return v.lifetime(now).Expired() })
		if i < 0 {
			return l, fault.New(fault.Failed, "there are %d invitations already", MaxInvitations).Fix("Wait for one to expire.")
		}
		invitations = slices.Delete(invitations, i, i+1)
	}
	t.Member.Tags = slices.Clone(t.Member.Tags)
	old, _ := roster.Certificate(t.Member.Name)
	invitations = append(invitations, Invitation{
		Hash: sha256.Sum256(secret[:]), Terms: t, Made: now.Wall, Expires: now.Wall.Add(ttl), Boot: now.Boot, Uptime: now.Uptime, Replaces: old.Bytes(),
	})
	l.Invitations = invitations
	return l, nil
}

// Redeem spends an invitation on key. For as long as that key is a member's it gets
// its certificate again, so that a join that was cut off can be retried.
func (l Ledger) Redeem(cluster PrivateKey, roster Roster, secret Secret, key PublicKey, now clock.Reading) (Ledger, Certificate, error) {
	hash := sha256.Sum256(secret[:])
	i := slices.IndexFunc(l.Invitations, func(v Invitation) bool { return v.Hash == hash })
	if i < 0 {
		return l, Certificate{}, fault.New(fault.Invalid, "the inviting node does not know this token").Fix(inviteAgain)
	}
	v := l.Invitations[i]
	if held, ok := roster.Certificate(v.Terms.Member.Name); ok && v.Certificate != nil && held.Key() == key {
		return l, held, nil
	}
	grant, err := v.grant(roster, key, now)
	if err != nil {
		return l, Certificate{}, err
	}
	cert, err := grant.Certificate(cluster)
	if err != nil {
		return l, Certificate{}, err
	}
	l.Invitations = slices.Clone(l.Invitations)
	l.Invitations[i].Certificate, l.Invitations[i].Replaces = cert.Bytes(), nil
	return l, cert, nil
}

func (v Invitation) grant(roster Roster, key PublicKey, now clock.Reading) (Grant, error) {
	lifetime := v.lifetime(now)
	holder, held := roster.holder(key)
	old, taken := roster.Certificate(v.Terms.Member.Name)
	switch {
	case v.Certificate != nil:
		return Grant{}, fault.New(fault.Invalid, "the token was already used").Fix("A token admits one member. " + inviteAgain)
	case lifetime.Expired():
		return Grant{}, fault.New(fault.Invalid, "the token expired at %s", lifetime.Ends.UTC().Format(time.RFC3339)).Fix(inviteAgain)
	case lifetime.ClockWentBack():
		return Grant{}, fault.New(fault.Invalid, "the inviting node's clock has gone back, so the token may have expired").Fix(inviteAgain)
	case held:
		return Grant{}, fault.New(fault.Invalid, "this key already belongs to %s", holder).Fix("Join from an empty folder.")
	case v.Terms.Replace && taken && !bytes.Equal(old.Bytes(), v.Replaces):
		// Or an old token could undo a lowering, or replace the member that has since taken the name.
		return Grant{}, fault.New(fault.Invalid, "%s has been changed or replaced since the token was made", old.Name()).Fix(inviteAgain)
	}
	grant, err := roster.grant(v.Terms)
	grant.Key = key
	return grant, err
}
