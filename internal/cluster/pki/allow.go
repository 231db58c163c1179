package pki

import (
	"strings"

	"github.com/edged/edged/internal/base/fault"
)

const maxAllowTerms = 64

// CheckAllow returns what is wrong with an allow list, as a predicate such as "has 65 terms".
func CheckAllow(terms []string) *fault.Error {
	if len(terms) > maxAllowTerms {
		return fault.New(fault.Invalid, "has %d terms", len(terms)).Fix("Keep at most %d; a tag can stand for many members.", maxAllowTerms)
	}
	for _, term := range terms {
		tag, tagged := strings.CutPrefix(term, "tag:")
		if valid := CheckName(term) == nil || tagged && CheckTag(tag) == nil; !valid {
			return fault.New(fault.Invalid, "has %.80q, which is neither a member's name nor a tag", term).
				Fix(`Write each term like "lab" or "tag:clinic".`)
		}
	}
	return nil
}
