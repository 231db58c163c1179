package catalog

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/wire"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/privacy"
)

type keyed struct {
	privacy.Member
	private pki.PrivateKey
}

func (k keyed) agree(peer PublicKey) ([]byte, error) { return k.private.Agree(peer) }

var (
	owner  = keyed{privacy.Member{Name: "owner", Level: 3}, pki.PrivateKey{1}}
	doctor = keyed{privacy.Member{Name: "doctor", Level: 3}, pki.PrivateKey{2}}
	lab    = keyed{privacy.Member{Name: "lab", Level: 2}, pki.PrivateKey{3}}
	town   = keyed{privacy.Member{Name: "town", Level: 1}, pki.PrivateKey{4}}
	kiosk  = keyed{privacy.Member{Name: "kiosk"}, pki.PrivateKey{5}}
)

// encodeFor encodes the offer of the first node.
func encodeFor(o Offer, nodes ...keyed) ([]byte, error) {
	var readers []Reader
	for _, n := range nodes {
		readers = append(readers, Reader{n.Member, n.private.Public()})
	}
	return Encode(o, func(s Shard) Policy { return s.Policy }, readers[0].Key, nodes[0].agree, readers)
}

func TestEachNodeOpensItsOwnViewAndNoOther(t *testing.T) {
	visits := Shard{
		Table: "visits", Replica: "r", Rows: 4096,
		Columns: []Column{{Name: "ward", Type: "VARCHAR", Distinct: 64}, {Name: "calls", Type: "STRUCT(annabel BIGINT)", Distinct: 32}},
		Policy: Policy{
			Label: privacy.Label{Level: 2}, Labelled: []ColumnLabel{{"calls", privacy.Label{Level: 3}}},
			Releases: []Release{{release.Rule{By: []string{"ward"}, MinRows: 5, Aggregates: []release.Aggregate{release.Rows}}, privacy.Label{Level: 1}}},
		},
	}
	offer := Offer{Shards: []Shard{visits}}
	data, err := encodeFor(offer, owner, doctor, lab, town, kiosk)
	again, _ := encodeFor(offer, owner, doctor, lab, town, kiosk)
	if err != nil || !bytes.Equal(data, again) {
		t.Fatalf("the same offer gives other bytes, or %v", err)
	}
	for _, name := range []string{"ward", "calls", "annabel"} {
		if bytes.Contains(data, []byte(name)) {
			t.Errorf("the advert has %q in the clear", name)
		}
	}
	sealed, err := Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	impostor := keyed{doctor.Member, kiosk.private}
	for _, test := range []struct {
		node keyed
		want string
	}{{doctor, "ward VARCHAR, calls STRUCT(annabel BIGINT)"}, {lab, "ward VARCHAR, calls JSON"}, {town, "ward VARCHAR"}, {kiosk, ""}, {impostor, ""}} {
		var got []string
		for _, c := range sealed.Open(test.node.Name, test.node.agree).Shards[0].Columns {
			got = append(got, c.Name+" "+c.Type)
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s is shown %q, want %q", test.node.Name, got, test.want)
		}
	}

	// Another copy honours the labels on the columns, or the strictest if its own are others.
	hidden := sealed.Shards[0]
	if got := sealed.OpenPolicy(hidden, visits); !reflect.DeepEqual(got.Policy, visits.Policy) {
		t.Errorf("a copy is given %+v", got.Policy)
	}
	visits.Columns = visits.Columns[:1]
	if got := sealed.OpenPolicy(hidden, visits); got.Of("ward").Level != 3 || got.Of().Level != 2 {
		t.Errorf("a copy with other columns is given %+v", got.Policy)
	}
}

func TestOffersAreVersioned(t *testing.T) {
	data, _ := wire.Marshal(struct{ Version, Shards int }{formatVersion + 1, 7})
	if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("got %v", err)
	}
}

// Adverts are stored under state/, so their bytes are a format.
func TestAnOffersBytesAreFixed(t *testing.T) {
	shard := Shard{Table: "visits", Columns: []Column{{Name: "ward", Type: "VARCHAR"}}, Policy: Policy{Label: privacy.Label{Level: 2}}}
	data, err := encodeFor(Offer{Shards: []Shard{shard}}, owner, lab, kiosk)
	if got := fmt.Sprintf("%.8x", sha256.Sum256(data)); got != "b6e158061ed8e561" || err != nil {
		t.Errorf("the digest is %s, %v", got, err)
	}
}
