package exchange

import (
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/privacy"
)

// FuzzParcel wants no provenance that a sender can put on a parcel to lower what it is joined with.
func FuzzParcel(f *testing.F) {
	own := Provenance{Label: privacy.NewLabel(2, "clinic", privacy.List{"tag:care"}), Tables: []string{"visits"}}
	for _, provenance := range []Provenance{own, {}, {Label: privacy.Label{Level: -1, Allow: []privacy.List{{}, {"kiosk"}, {"tag:care"}}}, Released: true}} {
		data, err := wire.Marshal(Parcel[string]{Provenance: provenance, What: "rows", Size: 4})
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p Parcel[string]
		if wire.Unmarshal(data, &p) != nil {
			return
		}
		for _, joined := range []Provenance{own.Join(p.Provenance), p.Provenance.Join(own)} {
			for _, m := range []privacy.Member{{Name: "kiosk", Level: privacy.MaxLevel}, {Name: "clinic", Level: 1}} {
				if joined.Label.Shortfall(m) == "" || joined.Label.Public() || len(joined.Tables) == 0 {
					t.Errorf("%s may have data marked %+v", m.Name, joined)
				}
			}
		}
	})
}
