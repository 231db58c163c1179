package discovery

import (
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
)

func TestANewerAdvertIsNamedKeptAndPassedOn(t *testing.T) {
	t.Parallel()
	a := found(t, "a").run()
	b, c := a.invite("b").run(), a.invite("c")
	body, err := wire.Marshal(struct {
		Version int
		Seq     uint64
		Offer   string
	}{advertVersion + 1, 99, "of another shape"})
	if err != nil {
		t.Fatal(err)
	}
	signed := state.Advert{Certificate: b.mesh.Certificate().Bytes(), Body: body, Signature: b.mesh.Sign(advertPurpose, body)}
	b.stop()
	if err := a.adverts.accept(signed); err != nil {
		t.Fatal(err)
	}
	a.stop()
	a.start()
	c.config.Peers = a.mesh.Addrs()
	c.start()
	for _, n := range []*node{a, c} {
		meshtest.Eventually(t, n.name+" says which side to upgrade", func() bool {
			seen := n.sees("b")
			return seen.Unreadable && seen.Offer.Catalog == nil && strings.HasSuffix(seen.Problem, "upgrade edged on this machine")
		})
	}

	// It goes back to this version.
	b.config.Peers = a.mesh.Addrs()
	b.start().offer("downgraded")
	a.awaitOffer("b", "downgraded")
	if seen := a.sees("b"); seen.Unreadable || seen.Problem != "" {
		t.Errorf("a sees %+v", seen)
	}
}
