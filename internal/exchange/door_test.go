package exchange

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/privacy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// yard is an owner's door, two members of its level, and one below it.
type yard struct {
	*Door
	t                  *testing.T
	cluster            *meshtest.Cluster
	asker, reader, low *mesh.Mesh
	arrivals           chan arrival
}

// arrival is all that a receiver got of a parcel.
type arrival struct {
	parcel Parcel[string]
	body   string
	// end is how the stream ended, and nil if its sender closed it.
	end error
}

func newYard(t *testing.T) *yard {
	t.Parallel()
	y := &yard{t: t, cluster: meshtest.NewCluster(), arrivals: make(chan arrival, 1)}
	meshes := y.cluster.Meshes(t, privacy.Member{Name: "owner", Level: 2},
		privacy.Member{Name: "asker", Level: 2}, privacy.Member{Name: "reader", Level: 2}, privacy.Member{Name: "low"})
	y.Door, y.asker, y.reader, y.low = NewDoor(meshes[0], NewAudit(t.TempDir())), meshes[1], meshes[2], meshes[3]
	t.Cleanup(func() { y.audit.Close() })
	for _, m := range meshes[1:] {
		m.Handle("/test", func(s *mesh.Stream) {
			var a arrival
			_, _ = s.Write([]byte("."))
			a.parcel, _ = Receive[string](s) // there may be none
			body, end := io.ReadAll(s)
			a.body, a.end = string(body), end
			y.arrivals <- a
		})
	}
	return y
}

func (y *yard) passOf(requester *mesh.Mesh) Pass {
	pass, err := y.Accept(NewPass(requester, Ticket{Coordinator: "owner", Tables: []string{"t"}}).Ticket(), requester.Self())
	must(y.t, err)
	return pass
}

func (y *yard) send(pass Pass, to string, provenance Provenance, size int64, body io.Reader) (arrival, error) {
	s, err := y.mesh.Open(y.t.Context(), to, "/test")
	must(y.t, err)
	defer s.Close()
	_, err = io.ReadFull(s, make([]byte, 1))
	must(y.t, err)
	err = Send(y.Door, pass, s, Parcel[string]{Provenance: provenance, What: "rows", Message: "head", Rows: 1, Size: size}, body)
	_ = s.CloseWrite() // the door may have reset it
	return <-y.arrivals, err
}

func (y *yard) sendWord(pass Pass, to string, provenance Provenance) (arrival, error) {
	return y.send(pass, to, provenance, 4, strings.NewReader("body"))
}

func (y *yard) entries() []Entry {
	entries, _, err := y.audit.Entries()
	must(y.t, err)
	return entries
}

func level(l privacy.Level) Provenance {
	return Provenance{Label: privacy.Label{Level: l}, Tables: []string{"t"}}
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != fault.Refused || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a refusal with %q", err, text)
	}
}

func TestNoByteLeavesUnlessPermittedAndRecorded(t *testing.T) {
	y := newYard(t)
	for _, tc := range []struct {
		requester  *mesh.Mesh
		to         string
		provenance Provenance
		sent       bool
	}{
		{y.asker, "reader", level(2), true}, {y.asker, "low", level(2), false}, {y.low, "reader", level(2), false},
		{y.low, "low", level(0), true}, {y.asker, "low", Provenance{Label: privacy.Label{Level: 1}}, false},
	} {
		got, err := y.sendWord(y.passOf(tc.requester), tc.to, tc.provenance)
		if !tc.sent {
			wantRefusal(t, err, "low has level 0")
		}
		if tc.sent && (err != nil || got.body != "body") || !tc.sent && got.parcel.Message+got.body != "" {
			t.Errorf("%v to %s for %s: %+v arrived, %v", tc.provenance, tc.to, tc.requester.Self().Name, got, err)
		}
	}
	if e := y.entries(); len(e) != 4 || !e[0].Allowed || e[0].Bytes != 4 || e[0].Requester != "asker" || e[1].Allowed || e[2].Requester != "low" {
		t.Errorf("the log has %+v", e)
	}

	must(t, y.audit.Close())
	if got, err := y.sendWord(y.passOf(y.asker), "reader", level(2)); got.parcel.Message != "" || err == nil || !strings.Contains(err.Error(), "cannot write its audit log") {
		t.Errorf("with no log, %+v arrived, %v", got, err)
	}
}

func TestWhatIsReleasedIsRecordedThoughPublic(t *testing.T) {
	y := newYard(t)
	_, err := y.sendWord(y.passOf(y.low), "low", Provenance{Tables: []string{"t"}, Released: true})
	if e := y.entries(); err != nil || len(e) != 1 || !e[0].Released || !e[0].Allowed {
		t.Errorf("the log has %+v, %v", e, err)
	}
}

func TestProvenancesJoin(t *testing.T) {
	a, b := Provenance{Tables: []string{"t", "u"}, Released: true}, level(2)
	want := Provenance{Label: privacy.Label{Level: 2}, Tables: []string{"t", "u"}, Released: true}
	if ab, ba := a.Join(b), b.Join(a); !reflect.DeepEqual(ab, want) || !reflect.DeepEqual(ba, want) {
		t.Errorf("got %+v and %+v", ab, ba)
	}
}

func TestTicketsAreSignedWholeAndShownByTheirCoordinator(t *testing.T) {
	y := newYard(t)
	ticket, reader := NewPass(y.asker, Ticket{Coordinator: "reader", Tables: []string{"t"}}).Ticket(), y.reader.Self()
	_, err := y.Verify(ticket, reader)
	must(t, err)
	_, err = y.Verify(ticket, y.low.Self())
	wantRefusal(t, err, "asker did not sign for low")

	otherQuery, otherRequester, otherCoordinator := ticket, NewPass(y.low, Ticket{Coordinator: "reader", Tables: []string{"t"}}).Ticket(), NewPass(y.asker, Ticket{Coordinator: "low", Tables: []string{"t"}}).Ticket()
	otherQuery.ID, otherRequester.Requester, otherCoordinator.Coordinator = "another", "asker", "reader"
	otherText, otherTables := ticket, ticket
	otherText.Text, otherTables.Tables = "another", []string{"t", "u"}
	for _, altered := range []Ticket{otherQuery, otherRequester, otherCoordinator, otherText, otherTables} {
		_, err = y.Verify(altered, reader)
		wantRefusal(t, err, "asker did not sign for reader")
	}

	_, err = y.Accept(NewPass(y.asker, Ticket{Coordinator: "owner", Tables: []string{"t"}}).Ticket(), y.low.Self())
	wantRefusal(t, err, "low asks in another's name")
	_, err = y.Accept(ticket, y.asker.Self())
	wantRefusal(t, err, "asker did not sign for owner")
}

func TestBothTheShownAndTheLatestCertificateMustDo(t *testing.T) {
	y := newYard(t)
	pass := y.passOf(y.asker)
	wantRefusal(t, y.Permit(pass, privacy.Member{Name: "reader"}, level(2)), "reader has level 0")
	wantRefusal(t, y.Permit(pass, privacy.Member{Name: "low", Level: 2}, level(2)), "low has level 0")

	// A member that is revoked may not have even a public table.
	y.cluster.Revoke(t, "low", y.mesh)
	wantRefusal(t, y.Permit(pass, privacy.Member{Name: "low"}, level(0)), "low is no member")
}

func TestARevisedLabelIsCheckedAndTravels(t *testing.T) {
	y := newYard(t)
	pass := y.passOf(y.asker).Under(func() privacy.Label { return privacy.Label{Level: 2} })
	wantRefusal(t, y.Permit(pass, y.low.Self(), level(0)), "low has level 0")
	if got, err := y.sendWord(pass, "reader", level(0)); err != nil || got.parcel.Provenance.Label.Level != 2 {
		t.Errorf("%+v arrived, %v", got, err)
	}
	// What comes from no table, such as the refusal itself, still passes.
	if got, err := y.sendWord(pass, "low", Provenance{}); err != nil || got.body != "body" {
		t.Errorf("%+v arrived, %v", got, err)
	}
}

// happening is a place in a body at which something changes.
type happening func()

func (h happening) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

func TestAChangeStopsABodyUnderWay(t *testing.T) {
	for refusal, change := range map[string]func(y *yard, label *privacy.Label){
		"asker has level 1":  func(y *yard, _ *privacy.Label) { y.cluster.Set(y.t, privacy.Member{Name: "asker", Level: 1}, y.mesh) },
		"reader has level 1": func(y *yard, _ *privacy.Label) { y.cluster.Set(y.t, privacy.Member{Name: "reader", Level: 1}, y.mesh) },
		"asker is no member": func(y *yard, _ *privacy.Label) { y.cluster.Revoke(y.t, "asker", y.mesh) },
		"below 3":            func(_ *yard, label *privacy.Label) { label.Level = 3 },
	} {
		t.Run(refusal, func(t *testing.T) {
			y := newYard(t)
			var label privacy.Label
			const half = 100_000
			body := io.MultiReader(bytes.NewReader(make([]byte, half)), happening(func() { change(y, &label) }), strings.NewReader(strings.Repeat("x", half)))
			got, err := y.send(y.passOf(y.asker).Under(func() privacy.Label { return label }), "reader", level(2), 2*half, body)
			wantRefusal(t, err, refusal)
			if !errors.Is(err, ErrInterrupted) || strings.Contains(got.body, "x") || got.end == nil {
				t.Errorf("%v, and the receiver's stream ended with %v after %d later bytes", err, got.end, strings.Count(got.body, "x"))
			}
			if e := y.entries(); len(e) != 2 || e[1].Allowed {
				t.Errorf("the log has %+v", e)
			}
		})
	}
}

func TestAShortBodyIsAnError(t *testing.T) {
	y := newYard(t)
	y.reader.Handle("/short", func(s *mesh.Stream) { _, _ = s.Write([]byte("bod")) })
	s, err := y.mesh.Open(t.Context(), "reader", "/short")
	must(t, err)
	defer s.Close()
	if err := ReadBody(io.Discard, s, 4); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}
