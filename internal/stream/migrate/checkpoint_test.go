//go:build cgo

package migrate

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/internal/source/ingest"
	"github.com/edged/edged/internal/stream/plan"
)

// The tests of package stream run the queries in testdata to their end.

// contentOf returns a query's file without its first line and its checksum.
func contentOf(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/late/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.TrimPrefix(data[:len(data)-4], []byte("edged watch 1\n"))
}

func TestReadGivesTheQueryAndItsProgress(t *testing.T) {
	content := contentOf(t, "running")
	o, err := Read(content)
	if err != nil || o.Name != "running" || o.Destination.Stream != "out" || o.Events != 140 || o.Done != o.Frontier || len(o.Provenance.Tables) != 1 {
		t.Fatalf("got %+v and %v", o, err)
	}
	if cursor := o.Positions[0].Cursor(); cursor.Node != "hub" || cursor.Log == 0 || cursor.Next != 140 || cursor.Fresh != 140 {
		t.Errorf("the cursor is %+v", cursor)
	}
	if _, err := Read(content[:len(content)-1]); err == nil {
		t.Error("a file that is cut short is read")
	}
}

func FuzzRead(f *testing.F) {
	f.Add(contentOf(f, "twice"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if o, err := Read(content); err == nil && len(o.body) > len(content) {
			t.Error("the state is larger than its file")
		}
	})
}

func TestAnInstantThatWasWrittenInPartIsFinished(t *testing.T) {
	e := enginetest.Open(t, 64e6)
	o, err := Read(contentOf(t, "distinct"))
	if err != nil {
		t.Fatal(err)
	}
	if overlap, err := o.Overlap(t.Context(), e, ingest.Tag{At: o.Done - 1, Rows: 1}); overlap != nil || err != nil {
		t.Errorf("results from before the checkpoint give %v and %v", overlap, err)
	}
	at := o.Done + 5
	result := func(at int64, k, a string) plan.Result {
		return plan.Result{At: at, Row: plan.Row{new("distinct"), &k, &a}}
	}
	results := []plan.Result{result(at-1, "z", "1"), result(at, "n", "10"), result(at, "s", "1"), result(at, "n", "9"), result(at, "e", "1"), result(at+1, "a", "1")}
	// Version 1 wrote an instant's rows in the order of their values.
	for written, want := range map[int64]string{1: "n10 s1 n9 a1", 2: "n10 s1 a1", 4: "a1"} {
		overlap, err := o.Overlap(t.Context(), e, ingest.Tag{At: at, Rows: written})
		if err != nil {
			t.Fatal(err)
		}
		rest, err := overlap.Trim(t.Context(), e, o.Query.Columns, results)
		var got []string
		for _, r := range rest {
			got = append(got, *r.Row[1]+*r.Row[2])
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("after %d rows come %v and %v", written, got, err)
		}
	}
}
