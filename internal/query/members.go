package query

import (
	"cmp"
	"slices"

	"github.com/edged/edged/privacy"
)

// members returns all that a plan made here could have as sites, sorted by name.
func (s *Service) members() []privacy.Member {
	members := []privacy.Member{s.mesh.Self()}
	for _, peer := range s.mesh.Peers() {
		members = append(members, peer.Certificate.Member())
	}
	slices.SortFunc(members, func(a, b privacy.Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

func sameClearance(a, b privacy.Member) bool {
	return a.Name == b.Name && a.Level == b.Level && slices.Equal(a.Tags, b.Tags)
}
