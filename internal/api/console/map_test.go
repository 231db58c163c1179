//go:build cgo

package console_test

import (
	"os"
	"testing"

	"github.com/edged/edged/internal/api/console/consoletest"
	"github.com/edged/edged/internal/dev/testenv"
)

func TestTheMapsAreReadableFromOneNodeToFifty(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	script, err := os.ReadFile("testdata/crowds.js")
	must(t, err)
	c := up(t, t.TempDir())
	p := consoletest.Open(t)
	c.signIn(p, c.address, "me", 2)
	p.See(".details", "It is alone so far")
	for _, screen := range []consoletest.Screen{consoletest.Laptop, consoletest.Phone} {
		p.Resize(screen)
		for _, flaw := range consoletest.Eval[[]string](p, string(script)) {
			t.Errorf("on a %s, %s", screen.Name, flaw)
		}
	}
}
