package daemon

import (
	"os"
	"testing"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/config"
)

func TestAConfigIsStaleOnceEditedOrRemoved(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(text string) {
		if err := os.WriteFile(config.FileName, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("mdns = false\n")
	loaded, err := config.Load(config.FileName)
	if err != nil {
		t.Fatal(err)
	}
	status := api.Status{ConfigDigest: loaded.Digest}
	for text, want := range map[string]bool{"mdns = false\n": false, "mdns = true\n": true, "mdns =": true} {
		write(text)
		if got := ConfigIsStale(".", status); got != want {
			t.Errorf("with %q, stale is %t", text, got)
		}
	}
	if err := os.Remove(config.FileName); err != nil {
		t.Fatal(err)
	}
	if !ConfigIsStale(".", status) {
		t.Error("a removed config is not stale")
	}
}
