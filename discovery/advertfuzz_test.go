package discovery

import (
	"log/slog"
	"math"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/privacy"
)

// FuzzAdvert has a member sign any body. It wants one that is accepted to be in that
// member's name and to make sense, and no signature to pass for another body.
func FuzzAdvert(f *testing.F) {
	meshes := meshtest.New(f, privacy.Member{Name: "reader"}, privacy.Member{Name: "author"})
	as, author := newAdvertStore(meshes[0], state.Folder(f.TempDir()), slog.New(slog.DiscardHandler), func() {}), meshes[1]
	for _, offer := range []Offer{{SQL: true, CPUs: 4, Speed: 1e6, Catalog: []byte("tables")}, {CPUs: -1}, {Speed: math.NaN()}} {
		body, err := wire.Marshal(advertBody{Seq: 1, Offer: offer, Addrs: []string{"192.0.2.7:7420"}})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		signed := state.Advert{Certificate: author.Certificate().Bytes(), Body: body, Signature: author.Sign(advertPurpose, body)}
		name, a, err := as.verify(signed)
		if o := a.Offer; err == nil && (name != "author" || o.CPUs < 0 || !(o.Speed >= 0 && o.Speed <= math.MaxFloat64) || len(o.Catalog) > maxCatalog) {
			t.Errorf("it took %+v from %s", o, name)
		}
		signed.Signature = author.Sign(advertPurpose, append(body[:len(body):len(body)], 0))
		if _, _, err := as.verify(signed); err == nil {
			t.Error("it took another body's signature")
		}
	})
}
