package streamlog

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/source/event"
)

// The log in testdata was written by commit 147d801. It has three segments, and the second has a column more.
func openVersion1(t *testing.T) *Log {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/version1")))
	return open(t, dir)
}

func wantVersion1Events(t *testing.T, l *Log) {
	t.Helper()
	const values = `true|-%d|18446744073709551615|-170141183460469231731687303715884105728|340282366920938463463374607431768211455|0.1|-Inf|-0.05|` +
		`10000000000000000000000000000000000.000|a,"b"` + "\n" + `北|{"a": ["x"]}|ffffffff-0000-4000-8000-00000000002a|2016-02-29|2016-01-01T00:00:00.5Z`
	all, err := readAll(l, Query{To: 60, Columns: l.index.segments[0].schema.Vectors()[2:]})
	must(t, err)
	if all.Rows != 60 {
		t.Fatalf("it has %d events", all.Rows)
	}
	for i := range all.Rows {
		var got []string
		for _, v := range all.Columns {
			if typ, _ := event.ParseType(v.Type.Name); !v.IsNull(i) {
				got = append(got, typ.Text(v.Value(i)))
			}
		}
		want := strings.Repeat(fmt.Sprintf(values, i), i%2)
		if strings.Join(got, "|") != want || all.Time[i] != int64(i)*1e6 || all.Arrived[i] != all.Arrived[i/10*10+9] || i >= 16 && all.Mark[i] < 0 {
			t.Fatalf("event %d is %q, at %d with the mark %d", i, got, all.Time[i], all.Mark[i])
		}
	}
	for writer, at := range map[string]int64{"query0": 20, "query1": 50} {
		if tag, _ := l.Tag(writer); tag.At != at || tag.Rows != 10 {
			t.Errorf("%s has the tag %v", writer, tag)
		}
	}
}

func TestALogOfVersion1IsWholeAtEachStepOfItsMigration(t *testing.T) {
	l := openVersion1(t)
	id, schema := l.ID(), Schema{l.index.last().schema.Columns, "ts"}
	wantVersion1Events(t, l)
	_, err := l.Trim(roomy)
	must(t, err)
	for l.Unsealed() {
		p, err := l.Pin(t.Context(), schema, Range{0, 0}, spool.NewPool(""))
		must(t, err)
		p.Close()
		if len(p.Parts) != 3 {
			t.Errorf("with its times unknown, it is pruned to %d parts", len(p.Parts))
		}
		_, err = l.Seal(t.Context())
		must(t, err)
		wantVersion1Events(t, l)
		l.closeFiles()
		l = open(t, l.dir.path)
		wantVersion1Events(t, l)
	}
	p, err := l.Pin(t.Context(), schema, Range{0, 0}, spool.NewPool(""))
	must(t, err)
	defer p.Close()
	if len(p.Parts) != 1 || len(p.copies) != 0 || l.ID() != id {
		t.Errorf("it has %d parts, and the identity %d", len(p.Parts), l.ID())
	}
	// By this a build of version 1 refuses the folder.
	if marker := read(t, l.dir.segment(0, suffixV1)); order.Uint32(marker[metaFront:]) != formatVersion {
		t.Errorf("the marker is %x", marker)
	}
}

func TestALogOfVersion1TakesNewEventsAfterATornBatch(t *testing.T) {
	l := openVersion1(t)
	write(t, l.path(2), append(read(t, l.path(2)), "torn"...))
	l = open(t, l.dir.path)
	fill(t, l, roomy, 1, 2)
	l = open(t, l.dir.path)
	wantVersion1Events(t, l)
	if got, err := values(l, 60, event.Never); got != lines(60, 62) {
		t.Errorf("the new events are %q, %v", got, err)
	}
}
