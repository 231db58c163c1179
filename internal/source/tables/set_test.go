//go:build cgo

package tables

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/engine/enginetest"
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
