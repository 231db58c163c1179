package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// A container or a browser that another test starts has such a namespace.
func TestACardRebootsWhileAnotherMountNamespaceHoldsIt(t *testing.T) {
	card := NewCard(t, 16<<20)
	file := filepath.Join(card.Dir, "file")
	card.must(os.WriteFile(file, []byte("kept"), 0o600))
	card.Sync()

	holder := exec.CommandContext(t.Context(), "sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	Need(t, "a mount namespace", holder.Start())
	t.Cleanup(func() { _ = holder.Wait() }) // it is killed

	card.CutPower()
	card.Reboot()
	if text, err := os.ReadFile(file); err != nil || string(text) != "kept" {
		t.Errorf("the file holds %q, %v", text, err)
	}
	card.must(os.WriteFile(file, nil, 0o600))
}
