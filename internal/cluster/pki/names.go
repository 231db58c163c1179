package pki

import (
	"regexp"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// The limits of a cluster's membership.
const (
	MaxMembers = 256
	MaxTags    = 16
	// MaxNames counts the revoked too, since they are remembered for ever.
	MaxNames = 1024
	// maxHeldNames leaves room for key holders that reach the limit unaware of each other.
	maxHeldNames = MaxNames + MaxMembers
	// MaxRecords is the most that a roster holds.
	MaxRecords = 2 * maxHeldNames
)

// word has no colon, so a name cannot pass for a "tag:" term, and no slash or
// leading dot, so it is safe as a file's name.
var word = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

const wordRule = "Use 1 to 63 ASCII letters, digits, dots, hyphens and underscores, and start with a letter or a digit."

// CheckName returns an error unless name can be a member's.
func CheckName(name string) error {
	if !word.MatchString(name) {
		return fault.New(fault.Invalid, "%.80q is not a valid name", name).Fix(wordRule)
	}
	return nil
}

// CheckTag returns an error unless tag, without the "tag:" prefix, is valid.
func CheckTag(tag string) error {
	if !word.MatchString(tag) {
		return fault.New(fault.Invalid, "%.80q is not a valid tag", tag).Fix(wordRule)
	}
	return nil
}

// CheckMember returns an error unless a certificate can say this of a member.
func CheckMember(m privacy.Member) error {
	if err := CheckName(m.Name); err != nil {
		return err
	}
	if m.Level < 0 || m.Level > privacy.MaxLevel {
		return fault.New(fault.Invalid, "there is no level %d", m.Level).Fix("Use a level from 0 to %d.", privacy.MaxLevel)
	}
	if len(m.Tags) > MaxTags {
		return fault.New(fault.Invalid, "%d tags are too many", len(m.Tags)).Fix("Give a member at most %d.", MaxTags)
	}
	for _, tag := range m.Tags {
		if err := CheckTag(tag); err != nil {
			return err
		}
	}
	return nil
}
