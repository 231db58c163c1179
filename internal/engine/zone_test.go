//go:build cgo

package engine

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
)

func TestAZoneThatCannotBeUsedStopsTheStart(t *testing.T) {
	for _, setting := range []string{"Mars/Olympus", "CST", "Local", "/no/such/file", os.DevNull, "ODD-1:23", "ODD-1SUM,M5.1.0,M6.1.0"} {
		t.Setenv("TZ", setting)
		e, err := Open(Options{Scratch: filepath.Join(t.TempDir(), "scratch"), Memory: 128e6, Log: slog.New(slog.DiscardHandler)})
		if err == nil {
			t.Errorf("TZ=%s is taken for %s", setting, e.Zone)
			must(t, e.Close())
		} else if !errors.Is(err, fault.OfKind(fault.Invalid)) || !strings.Contains(err.Error(), "Set TZ to a name") {
			t.Errorf("TZ=%s: %v", setting, err)
		}
	}
}
