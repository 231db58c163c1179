//go:build cgo

package coordinator_test

import (
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
)

func TestOnlyItsOwnerIsToldTheLineOfAnAmbiguousFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	a, b := c.node("a"), c.node("b")
	a.csv("never", "d\n03/04/2026\n")
	a.csv("later", "d\n25/04/2026\n")
	c.settle()
	a.write("later.csv", "d\n03/04/2026\n")
	for _, table := range []string{"never", "later"} {
		a.fails("FROM "+table, fault.Unreachable, table+".csv, line 2", "03/04/2026", "date_format")
		_, err := b.ask("FROM " + table)
		wantFault(t, err, fault.Unreachable, "date_format")
		if strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "2026") {
			t.Errorf("another node is told %v", err)
		}
	}
}
