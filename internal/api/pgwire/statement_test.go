package pgwire

import (
	"strings"
	"testing"
)

func TestAWriteGetsTheHintForItsOwnStatement(t *testing.T) {
	statements, err := parse("VACUUM; LOAD json")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"Ask with a SELECT", "no extensions"} {
		if _, err := statements[i].command(nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("statement %d gives %v; want %q", i+1, err, want)
		}
	}
}

func TestAScriptOfWritesIsParsedInLinearTime(t *testing.T) {
	allocations := func(writes int) float64 {
		script := strings.Repeat("INSERT INTO t VALUES (1);", writes)
		return testing.AllocsPerRun(1, func() { _, _ = parse(script) })
	}
	if few, many := allocations(50), allocations(500); many > 20*few {
		t.Errorf("ten times the statements take %.0f times the allocations", many/few)
	}
}
