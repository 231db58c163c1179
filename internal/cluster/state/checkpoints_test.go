package state

import (
	"errors"
	"os"
	"testing"

	"github.com/edged/edged/internal/base/checksum"
)

func TestACheckpointTellsItsVersion(t *testing.T) {
	f := Folder(t.TempDir())
	if err := f.Checkpoints().Save("w", "head"); err != nil {
		t.Fatal(err)
	}
	var head string
	if c, err := f.Checkpoints().Load("w"); err != nil || c.Version != 2 || c.Decode(&head) != nil || head != "head" {
		t.Errorf("got %+v, %q and %v", c, head, err)
	}
	load := func(text string) (Checkpoint, error) {
		if err := os.WriteFile(f.Path(watchesDir)+"/w", checksum.IEEE.Seal([]byte(text)), 0o600); err != nil {
			t.Fatal(err)
		}
		return f.Checkpoints().Load("w")
	}
	if c, err := load("edged watch 1\nold"); err != nil || c.Version != 1 || string(c.Content) != "old" || c.Decode(&head) == nil {
		t.Errorf("got %+v and %v", c, err)
	}
	for text, want := range map[string]error{"edged watch 3\n": ErrNewer, "edged watch 0\n": ErrDamaged, "edged watch +2\n": ErrDamaged, "2\n": ErrDamaged} {
		if _, err := load(text); !errors.Is(err, want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
