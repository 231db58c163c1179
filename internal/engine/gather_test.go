//go:build cgo

package engine

import (
	"log/slog"
	"path/filepath"
	"testing"
)

func TestAGroupingOverSeveralShardsSpills(t *testing.T) {
	t.Parallel()
	e, err := Open(Options{Scratch: filepath.Join(t.TempDir(), "scratch"), Memory: 32e6, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	small := run(t, e, Fragment{SQL: "SELECT -1::BIGINT AS u"})
	large := run(t, e, Fragment{SQL: "SELECT 7919 * i AS u FROM range(1000000) r(i)"})
	got := text(t, e, "SELECT count(DISTINCT u) FROM ((SELECT * FROM a) UNION ALL (SELECT * FROM b) UNION ALL (SELECT u FROM a))", small.Input("a"), large.Input("b"))
	if got != "1000001" {
		t.Errorf("got %s", got)
	}
}
