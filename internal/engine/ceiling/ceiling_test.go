//go:build cgo

package ceiling

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/engine/enginetest"
	"github.com/edged/edged/internal/sql/vector"
)

// It is not parallel, since the ceiling is the whole process's.
func TestWhatMemoryLimitDoesNotCoverFailsAtTheCeiling(t *testing.T) {
	e := enginetest.Open(t, 128e6)
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		t.Fatal(err)
	}
	var size, resident, shared int
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err != nil {
		t.Fatal(err)
	}
	set(uint64((resident-shared)*os.Getpagesize() + 100<<20))
	defer set(ceilingFor(host.Memory(), 0))

	for _, sql := range []string{
		"SELECT length(repeat('0123456789', 150000000 + i)) FROM range(1) r(i)",
		"SELECT length(range(500000000 + i)) FROM range(1) r(i)",
		"SELECT max(repeat(repeat('x', 1000), 1000 + i)) FROM range(2000) r(i)",
		"SELECT length(repeat('0123456789', 150000000))",
	} {
		if _, err := e.Make(t.Context(), engine.Fragment{SQL: sql, Clock: e.Now(), Encoding: engine.Text}); !errors.Is(err, engine.ErrMemory) {
			t.Errorf("%s\ngot %v", sql, err)
		}
	}
	greedy := e.Evaluator().Prepare(vector.Program{
		Inputs: []vector.Type{vector.Bigint}, SQL: []string{"c0", "length(repeat('0123456789', c0))"}, Outputs: []vector.Type{vector.Bigint, vector.Bigint},
	})
	in := vector.Batch{Columns: []vector.Vector{{Type: vector.Bigint, Ints: []int64{1, 150000000, 2}}}, Rows: 3}
	out, failed, err := greedy.Eval(in)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(out.Columns[0].Ints, out.Columns[1].Ints, failed, greedy.Why(in, 1, 1)); got != "[1 150000000 2] [10 0 20] [[] [1]]it needs too much memory" {
		t.Errorf("a program gives %s", got)
	}
	// Each level doubles the columns to bind.
	doubling := strings.Repeat("SELECT *, * FROM (", 20) + "SELECT '" + strings.Repeat("x", 2000) + "'" + strings.Repeat(")", 20)
	err = e.WithStubs(t.Context(), nil, func(s engine.Stubs) error {
		_, err := s.Plan(doubling)
		return err
	})
	if !strings.Contains(fmt.Sprint(err), "the query is too large for this node's memory\nUse smaller constants and fewer columns, or ask at a node with more memory.") {
		t.Errorf("binding got %.200v", err)
	}
	if got := enginetest.Text(t, e, "SELECT count(DISTINCT i::VARCHAR) FROM range(50000) r(i)"); got != "50000" {
		t.Errorf("afterwards a query gives %s", got)
	}
}

func TestAnEngineSetsTheCeilingWhenItOpens(t *testing.T) {
	set(1)
	defer set(ceilingFor(host.Memory(), 0))
	if got := enginetest.Text(t, enginetest.Open(t, 128e6), "SELECT length(repeat('x', 10000000 + i)) FROM range(1) r(i)"); got != "10000000" {
		t.Errorf("got %s", got)
	}
}
