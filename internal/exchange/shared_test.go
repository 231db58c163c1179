package exchange

import (
	"os"
	"testing"

	"github.com/edged/edged/internal/cluster/state"
)

func TestSeveralWritersKeepOneBoundedLog(t *testing.T) {
	folder := state.Folder(t.TempDir())
	must(t, os.Mkdir(folder.Path(), 0o700))
	var writers []*Audit
	for range 3 {
		a := NewSharedAudit(folder.Path(), folder.Claims().InTurn)
		a.limit = 2000
		defer a.Close()
		writers = append(writers, a)
	}
	for written := range int64(200) {
		must(t, writers[written%3].record(Entry{Version: auditVersion, Outcome: Outcome{Rows: written}}))
		entries, torn, err := writers[0].Entries()
		must(t, err)
		// A file holds about 15.
		if kept := int64(len(entries)); torn > 0 || kept < min(written+1, 12) || kept > 36 {
			t.Fatalf("after entry %d the log has %d, and %d torn", written, kept, torn)
		}
		for i, e := range entries {
			if want := written - int64(len(entries)-1-i); e.Rows != want {
				t.Fatalf("after entry %d, entry %d stands in the place of %d", written, e.Rows, want)
			}
		}
	}
}
