package pki

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/clock"
	"github.com/edged/edged/privacy"
)

var atNoon = clock.Reading{Wall: noon, Boot: [16]byte{1}, Uptime: time.Minute}

// afterReboot is a reading in a later boot, when the time of day is so long after noon.
func afterReboot(d time.Duration) clock.Reading {
	return clock.Reading{Wall: noon.Add(d), Boot: [16]byte{2}}
}

func invited(t *testing.T, r Roster, terms ...Terms) (l Ledger) {
	t.Helper()
	for i, one := range terms {
		var err error
		l, err = l.Invite(r, one, Secret{byte(i)}, atNoon, time.Hour)
		if err != nil {
			t.Fatal(err)
		}
	}
	return l
}

func TestLedger(t *testing.T) {
	r := NewRoster(sign(t, Grant{Member: privacy.Member{Name: "first"}, Key: PublicKey{1}}))
	_, err := Ledger{}.Invite(r, Terms{Member: privacy.Member{Name: "FIRST"}}, Secret{}, atNoon, time.Hour)
	wantError(t, err, "already has a member named first")
	_, err = Ledger{}.Invite(r, Terms{Member: lab}, Secret{}, atNoon, -time.Second)
	wantError(t, err, "cannot live")
	l := invited(t, r, Terms{Member: lab, User: true}, Terms{Member: lab}, Terms{Member: privacy.Member{Name: "other"}})
	spent, cert, err := l.Redeem(clusterKey, r, Secret{0}, PublicKey{2}, atNoon)
	if want := (Grant{Member: lab, Key: PublicKey{2}, Serial: 1, Peak: 3, User: true}); err != nil || !reflect.DeepEqual(cert.grant(), want) {
		t.Fatalf("got %+v, %v", cert.grant(), err)
	}
	if len(l.Certificates()) != 0 || len(spent.Certificates()) != 1 {
		t.Error("Redeem changed its receiver, or kept no certificate")
	}
	r = r.With(cert.Record())
	if _, again, err := spent.Redeem(clusterKey, r, Secret{0}, PublicKey{2}, afterReboot(1000*time.Hour)); err != nil || !again.Equal(cert) {
		t.Errorf("a retry gave %+v, %v", again, err)
	}
	for _, c := range []struct {
		secret, key byte
		after       time.Duration
		want        string
	}{
		{0, 3, 0, "already used"},
		{0, 1, 0, "already used"},
		{1, 3, 0, "already has a member named lab"},
		{2, 2, 0, "already belongs to lab"},
		{2, 3, time.Hour, "expired at 2026-01-01T13:00:00Z"},
		{2, 3, -48 * time.Hour, "clock has gone back"},
		{9, 3, 0, "does not know this token"},
	} {
		_, _, err := spent.Redeem(clusterKey, r, Secret{c.secret}, PublicKey{c.key}, afterReboot(c.after))
		wantError(t, err, c.want)
	}
	r = r.With(revoke(t, r, "lab"))
	_, _, err = spent.Redeem(clusterKey, r, Secret{0}, PublicKey{2}, atNoon)
	wantError(t, err, "already used")
	_, _, err = spent.Redeem(clusterKey, r, Secret{1}, PublicKey{3}, atNoon)
	wantError(t, err, "retired")
}

func TestAStepOfTheClockNeitherEndsNorRevivesAnInvitation(t *testing.T) {
	r := NewRoster(sign(t, Grant{Member: privacy.Member{Name: "first"}, Key: PublicKey{1}}))
	l := invited(t, r, Terms{Member: lab})
	for _, step := range []time.Duration{-240 * time.Hour, 0, 240 * time.Hour} {
		now := clock.Reading{Wall: noon.Add(step), Boot: atNoon.Boot, Uptime: time.Hour}
		if _, _, err := l.Redeem(clusterKey, r, Secret{0}, PublicKey{2}, now); err != nil {
			t.Errorf("after a step of %v: %v", step, err)
		}
		now.Uptime += time.Minute
		_, _, err := l.Redeem(clusterKey, r, Secret{0}, PublicKey{2}, now)
		wantError(t, err, "expired")
	}
}

func TestReplacing(t *testing.T) {
	r := NewRoster(issue(t, clusterKey))
	heir := Terms{Member: privacy.Member{Name: "lab", Level: 1}, Replace: true}
	l := invited(t, r, heir, heir)
	l, cert, err := l.Redeem(clusterKey, r, Secret{0}, PublicKey{}, atNoon)
	if now, _ := r.With(cert.Record()).Certificate("lab"); err != nil || !now.Equal(cert) || cert.Peak() != 3 || cert.Member().Level != 1 {
		t.Fatalf("got %+v, %v", cert.body, err)
	}
	for _, changed := range []Roster{r.With(cert.Record()), r.With(setLevel(t, r, "lab", 0))} {
		_, _, err = l.Redeem(clusterKey, changed, Secret{1}, PublicKey{8}, atNoon)
		wantError(t, err, "since the token was made")
	}
	_, _, err = l.Redeem(clusterKey, r.With(revoke(t, r, "lab")), Secret{1}, PublicKey{8}, atNoon)
	wantError(t, err, "retired")
	_, err = l.Invite(r, Terms{Member: lab, User: true, Replace: true}, Secret{}, atNoon, time.Hour)
	wantError(t, err, "is a node")
	_, err = l.Invite(r, Terms{Member: privacy.Member{Name: "LAB"}, Replace: true}, Secret{}, atNoon, time.Hour)
	wantError(t, err, "Did you mean lab?")
}

func TestLedgerLimits(t *testing.T) {
	r := NewRoster(sign(t, Grant{Member: privacy.Member{Name: "m0"}}))
	l := Ledger{Invitations: slices.Repeat([]Invitation{{Made: noon.Add(-time.Hour), Expires: noon}}, MaxInvitations)}
	_, err := l.Invite(r, Terms{Member: lab}, Secret{}, afterReboot(-time.Second), time.Hour)
	wantError(t, err, "invitations already")
	l, err = l.Invite(r, Terms{Member: lab}, Secret{}, atNoon, time.Hour)
	if err != nil || len(l.Invitations) != MaxInvitations {
		t.Errorf("%d invitations, %v", len(l.Invitations), err)
	}
	var members, revoked []Record
	for i := range MaxNames {
		name := fmt.Sprint("m", i)
		revoked = append(revoked, Record{revocation: Revocation{revocationBody{Name: name}, []byte(name)}})
		if i < MaxMembers {
			members = append(members, sign(t, Grant{Member: privacy.Member{Name: name}}).Record())
		}
	}
	_, err = Ledger{}.Invite(r.With(members...), Terms{Member: lab}, Secret{}, atNoon, time.Hour)
	wantError(t, err, "256 members, which is the limit")
	_, err = Ledger{}.Invite(r.With(revoked...), Terms{Member: lab}, Secret{}, atNoon, time.Hour)
	wantError(t, err, "1024 names, which is the limit")
}
