package exchange

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/fault"
	"github.com/edged/edged/internal/mesh"
	"github.com/edged/edged/internal/mesh/meshtest"
	"github.com/edged/edged/privacy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoByteLeavesUnlessPermittedAndRecorded(t *testing.T) {
	meshes := meshtest.New(t, privacy.Member{Name: "owner", Level: 2}, privacy.Member{Name: "high", Level: 2}, privacy.Member{Name: "low"})
	owner, high, low := meshes[0], meshes[1], meshes[2]
	received := make(chan string)
	for _, m := range meshes[1:] {
		m.Handle("/test", func(s *mesh.Stream) {
			data, _ := io.ReadAll(s)
			received <- string(data)
		})
	}
	audit := NewAudit(t.TempDir())
	door := NewDoor(owner, audit)
	send := func(requester *mesh.Mesh, to string, level privacy.Level) (string, error) {
		pass, err := door.Verify(NewDoor(requester, nil).Issue().Ticket(), requester.Self())
		must(t, err)
		s, err := owner.Open(t.Context(), to, "/test")
		must(t, err)
		defer s.Close()
		_, err = s.Write([]byte("."))
		must(t, err)
		parcel := Parcel[string]{Mark: Mark{Label: privacy.Label{Level: level}, Tables: []string{"t"}}, Message: "head", Rows: 1, Size: 4}
		err = Send(door, pass, s, parcel, strings.NewReader("body"))
		must(t, s.CloseWrite())
		return strings.TrimPrefix(<-received, "."), err
	}
	for _, tc := range []struct {
		requester *mesh.Mesh
		to        string
		level     privacy.Level
		sent      bool
	}{{high, "high", 2, true}, {high, "low", 2, false}, {low, "high", 2, false}, {low, "low", 0, true}} {
		got, err := send(tc.requester, tc.to, tc.level)
		if tc.sent && (err != nil || !strings.HasSuffix(got, "body")) || !tc.sent && (got != "" || err == nil || fault.From(err).Kind != fault.Refused) {
			t.Errorf("level %d to %s for %s: %q arrived, %v", tc.level, tc.to, tc.requester.Self().Name, got, err)
		}
	}
	entries, _, err := audit.Entries()
	if err != nil || len(entries) != 3 || !entries[0].Allowed || entries[0].Bytes != 4 || entries[1].Allowed || entries[2].Requester != "low" {
		t.Errorf("the log has %+v, %v", entries, err)
	}

	must(t, audit.Close())
	if got, err := send(high, "high", 2); got != "" || err == nil || !strings.Contains(err.Error(), "cannot write its audit log") {
		t.Errorf("with no log, %q arrived, %v", got, err)
	}
}

func TestAuditIsBoundedAndOutlivesATornWrite(t *testing.T) {
	dir := t.TempDir()
	audit := NewAudit(dir)
	audit.limit = 1000
	for i := range 100 {
		must(t, audit.record(Entry{Version: auditVersion, Rows: int64(i)}))
	}
	must(t, audit.Close())
	appendText := func(text string) {
		file, err := os.OpenFile(filepath.Join(dir, auditName), os.O_APPEND|os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteString(text)
		must(t, errors.Join(err, file.Close()))
	}
	appendText(`{"v":1,"ti`)

	audit = NewAudit(dir)
	defer audit.Close()
	must(t, audit.record(Entry{Version: auditVersion, Rows: 100}))
	entries, torn, err := audit.Entries()
	if err != nil || torn != 1 || len(entries) < 8 || len(entries) > 20 {
		t.Fatalf("%d entries, %d torn, %v", len(entries), torn, err)
	}
	for i, e := range entries {
		if want := 101 - len(entries) + i; e.Rows != int64(want) {
			t.Errorf("entry %d is %d, want %d", i, e.Rows, want)
		}
	}
	appendText(`{"v":2,"time":5}` + "\n")
	if _, _, err := audit.Entries(); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer log gives %v", err)
	}
}
