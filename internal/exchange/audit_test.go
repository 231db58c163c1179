package exchange

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAuditIsBoundedAndOutlivesATornWrite(t *testing.T) {
	dir := t.TempDir()
	audit := NewAudit(dir)
	audit.limit = 1000
	for i := range 100 {
		must(t, audit.record(Entry{Version: auditVersion, Outcome: Outcome{Rows: int64(i)}}))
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
	must(t, audit.record(Entry{Version: auditVersion, Outcome: Outcome{Rows: 100}}))
	entries, torn, err := audit.Entries()
	if err != nil || torn != 1 || len(entries) < 7 || len(entries) > 20 {
		t.Fatalf("%d entries, %d torn, %v", len(entries), torn, err)
	}
	for i, e := range entries {
		if want := 101 - len(entries) + i; e.Rows != int64(want) {
			t.Errorf("entry %d is %d, want %d", i, e.Rows, want)
		}
	}
	appendText(`{"v":2,"time":5}` + "\n")
	if _, _, err := audit.Entries(); err == nil || !strings.Contains(err.Error(), "format 2, from a newer edged") {
		t.Errorf("a newer log gives %v", err)
	}
}
