//go:build cgo

package engine

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/host"
)

// It is not parallel, since the ceiling is the whole process's.
func TestWhatMemoryLimitDoesNotCoverFailsAtTheCeiling(t *testing.T) {
	e := open(t)
	statm, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	var size, resident, shared int
	_, err = fmt.Sscan(string(statm), &size, &resident, &shared)
	must(t, err)
	setCeiling(uint64((resident-shared)*os.Getpagesize() + 100<<20))
	defer setCeiling(ceilingFor(host.Memory(), 0))

	for _, sql := range []string{
		"SELECT length(repeat('0123456789', 150000000 + i)) FROM range(1) r(i)",
		"SELECT length(range(500000000 + i)) FROM range(1) r(i)",
		"SELECT max(repeat(repeat('x', 1000), 1000 + i)) FROM range(2000) r(i)",
		"SELECT length(repeat('0123456789', 150000000))",
	} {
		if _, err := e.Make(t.Context(), Fragment{SQL: sql, Clock: e.Now(), Encoding: Text}); !errors.Is(err, ErrMemory) {
			t.Errorf("%s\ngot %v", sql, err)
		}
	}
	// Each level doubles the columns to bind.
	doubling := strings.Repeat("SELECT *, * FROM (", 20) + "SELECT '" + strings.Repeat("x", 2000) + "'" + strings.Repeat(")", 20)
	if _, err := e.plan(t.Context(), doubling); !strings.Contains(fmt.Sprint(err), tooLargeToBind) {
		t.Errorf("binding got %.200v", err)
	}
	if got := text(t, e, "SELECT count(DISTINCT i::VARCHAR) FROM range(50000) r(i)"); got != "50000" {
		t.Errorf("afterwards a query gives %s", got)
	}
}
