package pki

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/edged/edged/privacy"
)

func sign(t testing.TB, g Grant) Certificate {
	t.Helper()
	cert, err := g.Certificate(clusterKey)
	if err != nil {
		t.Fatal(err)
	}
	return cert
}

func amend(t testing.TB, r Roster, name string, change Change) Certificate {
	t.Helper()
	cert, err := r.Amend(clusterKey, name, change)
	if err != nil {
		t.Fatal(err)
	}
	return cert
}

func setLevel(t testing.TB, r Roster, name string, level privacy.Level) Record {
	t.Helper()
	return amend(t, r, name, Change{Level: &level}).Record()
}

func revoke(t testing.TB, r Roster, name string) Record {
	t.Helper()
	record, err := r.Revoke(clusterKey, name)
	if err != nil {
		t.Fatal(err)
	}
	return record
}

func TestAmendKeepsWhatIsNotGiven(t *testing.T) {
	old := issue(t, clusterKey)
	r := NewRoster(old)
	lowered := amend(t, r, "lab", Change{Level: new(privacy.Level(1))})
	if m := lowered.Member(); m.Level != 1 || !slices.Equal(m.Tags, lab.Tags) || lowered.Peak() != 3 || lowered.Covers(old) || !old.Covers(lowered) {
		t.Errorf("lowered, it is %+v", lowered.body)
	}
	bare := amend(t, r.With(lowered.Record()), "lab", Change{Tags: &[]string{}})
	if m := bare.Member(); m.Level != 1 || len(m.Tags) != 0 || bare.Peak() != 3 || bare.Covers(lowered) {
		t.Errorf("with no tags, it is %+v", bare.body)
	}
	if same := amend(t, r, "lab", Change{Tags: &[]string{"north", "clinic", "north"}}); !same.Equal(old) {
		t.Errorf("no change gave %+v", same.body)
	}
	_, err := r.Amend(clusterKey, "lab", Change{Level: new(privacy.Level(10))})
	wantError(t, err, "no level 10")
	_, err = r.Amend(clusterKey, "nobody", Change{})
	wantError(t, err, "no member named")
}

func TestConflicts(t *testing.T) {
	r := NewRoster(issue(t, clusterKey))
	raised, lowered := setLevel(t, r, "lab", 7), setLevel(t, r, "lab", 1)
	again := setLevel(t, r.With(raised), "lab", 8)
	heir := sign(t, Grant{Member: privacy.Member{Name: "lab", Level: 2}, Epoch: 1, Serial: 1, Peak: 3}).Record()
	for name, c := range map[string]struct {
		a, b  Record
		level privacy.Level
		peak  int // 0 if revoked
	}{
		"the lower level holds, and the higher peak": {raised, lowered, 1, 7},
		"the longer history holds":                   {again, lowered, 8, 8},
		"an old key never returns":                   {again, heir, 2, 8},
		"a revocation beats a change":                {again, revoke(t, r, "lab"), 0, 0},
		"a revocation beats a replacement":           {heir, revoke(t, r, "lab"), 0, 0},
	} {
		for _, merged := range []Roster{r.With(c.a, c.b), r.With(c.b, c.a)} {
			got, ok := merged.Certificate("lab")
			if got.Member().Level != c.level || got.Peak() != c.peak || ok != (c.peak > 0) || merged.Revoked("lab") == ok {
				t.Errorf("%s: got %+v, %v", name, got.body, ok)
			}
		}
	}
}

// Three key holders make changes and meet at random. Whatever the history, they end
// as does a member that hears each record once, in any order.
func TestRostersConverge(t *testing.T) {
	names := []string{"a", "b", "c"}
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var all []Record
		for i, name := range names {
			all = append(all, sign(t, Grant{Member: privacy.Member{Name: name}, Key: PublicKey{byte(i)}}).Record())
		}
		start := NewRoster(all[0].cert).With(all...)
		holders := []Roster{start, start, start}
		meet := func(i, j int) {
			news, err := holders[i].Verify(holders[j].RecordsBeyond(holders[i].Records())...)
			holders[i] = holders[i].With(news...)
			if err != nil {
				t.Fatal(err)
			}
		}
		for range 25 {
			i, name := random.IntN(3), names[random.IntN(3)]
			r, level := holders[i], privacy.Level(random.IntN(10))
			switch act := random.IntN(20); {
			case act < 6 || r.Revoked(name):
				meet(i, random.IntN(3))
				continue
			case act < 15:
				all = append(all, setLevel(t, r, name, level))
			case act < 19:
				g, _ := r.grant(Terms{Member: privacy.Member{Name: name, Level: level}, Replace: true})
				g.Key = PublicKey{byte(random.Uint32()), byte(len(all))}
				all = append(all, sign(t, g).Record())
			default:
				all = append(all, revoke(t, r, name))
			}
			holders[i] = r.With(all[len(all)-1])
		}
		for _, pair := range [][2]int{{0, 1}, {0, 2}, {1, 0}, {2, 0}} {
			meet(pair[0], pair[1])
		}
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		want := Roster{cluster: clusterKey.Public()}.With(all...)
		for _, r := range holders {
			if !reflect.DeepEqual(r, want) {
				t.Fatalf("seed %d: the rosters differ", seed)
			}
		}
		for _, record := range all {
			now, ok := want.Certificate(record.name())
			if ok && (record.revocation.signed != nil || record.cert.Peak() > now.Peak() || record.cert.Epoch() > now.Epoch()) {
				t.Fatalf("seed %d: %+v holds after %+v", seed, now.body, record)
			}
		}
	}
}

func TestABadRecordKeepsNoGoodOneOut(t *testing.T) {
	r := NewRoster(issue(t, clusterKey))
	foreign, err := NewRoster(issue(t, PrivateKey{9})).Revoke(PrivateKey{9}, "lab")
	if err != nil {
		t.Fatal(err)
	}
	records, err := r.Verify(foreign.Bytes(), nil, setLevel(t, r, "lab", 0).Bytes())
	if now, ok := r.With(records...).Certificate("lab"); !errors.Is(err, ErrForeign) || !ok || now.Member().Level != 0 {
		t.Errorf("got %+v, %v", now.body, err)
	}
}

func FuzzRecord(f *testing.F) {
	r := NewRoster(issue(f, clusterKey))
	good := revoke(f, r, "lab").Bytes()
	f.Add(good)
	f.Add(good[1 : len(good)-64])
	f.Fuzz(func(t *testing.T, data []byte) {
		if records, _ := r.Verify(data); (len(records) == 1) != bytes.Equal(data, good) {
			t.Errorf("%x gives %v", data, records)
		}
	})
}
