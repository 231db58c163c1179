//go:build cgo

package tables

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/privacy"
)

func TestAReloadNeverPutsItsLabelOnTheOldRows(t *testing.T) {
	e, dir := open(t), t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	prepare := func(settings string) func() {
		write(config.FileName, "[tables.t]\n"+settings)
		cfg, err := config.Load(filepath.Join(dir, config.FileName))
		must(t, err)
		apply, err := e.Prepare(t.Context(), cfg.Tables, cfg, privacy.Member{Name: "n", Level: 2})
		must(t, err)
		return apply
	}
	write("open.csv", "v\nopen\n")
	write("secret.csv", "v\nsecret\n")
	// The reload falls at another moment of the scan each time, and is harmless at any.
	for delay := time.Millisecond; delay < 40*time.Millisecond; delay *= 2 {
		prepare("path = 'secret.csv'")()
		e.Recheck(t.Context())
		apply, applied := prepare("path = 'open.csv'\nlevel = 0"), make(chan struct{})
		write("secret.csv", "v\nsecret\n")
		time.AfterFunc(delay, func() { apply(); close(applied) })
		if scan, err := e.Scan(t.Context(), "t", e.Shards()[0].Schema()); err == nil {
			in, err := scan.Input("s", []string{"v"})
			must(t, err)
			if got := enginetest.Text(t, e.Engine, "FROM s", in); scan.Label.Public() != (got == "open") {
				t.Errorf("%q is labelled %v", got, scan.Label)
			}
			scan.Close()
		}
		<-applied
	}
}

func TestARemovedTableStaysClosedToItsScans(t *testing.T) {
	e := open(t)
	e.Set.Close() // no poll
	f := newFolder(t, e, "path = 'a.csv'", files{"a.csv": "k\n1\n"})
	e.Recheck(t.Context())
	scan, err := e.Scan(t.Context(), "t", e.Shards()[0].Schema())
	must(t, err)
	defer scan.Close()

	// These are the steps of a second scan, with a reload between its load and its look at the shard.
	table := e.get("t")
	f.write("a.csv", "k,v\n1,2\n")
	e.refresh(t.Context(), table, onDemand)
	e.configure(nil, privacy.Member{})
	table.shard()

	if policy, revised := scan.Revised(); !revised || !reflect.DeepEqual(policy.Label, catalog.Closed) {
		t.Errorf("the first scan's label is %v, and revised is %t", policy.Label, revised)
	}
}
