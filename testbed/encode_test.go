package testbed

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/edged/edged/internal/config"
)

func TestAStreamKeepsTheOrderOfItsColumns(t *testing.T) {
	dir := t.TempDir()
	topology, err := Load(write(t, dir, "t.toml", `[nodes.a]
streams.air.schema = { ts = "TIMESTAMP", "pm2.5" = "DOUBLE", at = "VARCHAR" }`))
	must(t, err)
	must(t, topology.writeConfig(0, dir, nil))
	cfg, err := config.Load(filepath.Join(dir, config.FileName))
	must(t, err)
	var got []string
	for _, c := range cfg.Streams[0].Schema {
		got = append(got, c.Name)
	}
	if !slices.Equal(got, []string{"ts", "pm2.5", "at"}) {
		t.Errorf("the columns are %q", got)
	}
}
