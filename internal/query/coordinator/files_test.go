//go:build cgo

package coordinator_test

import (
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
)

func TestAShardOfOnlyMissingValuesTakesTheOthersType(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.node("a").csv("t", "k,cost,day,allergy\n1,9,2026-01-02,nuts\n2,100,2026-01-03,None\n")
	c.node("b").csv("t", "k,cost,day,allergy\n3,n/a,-,None\n4,#DIV/0!,,None\n")
	c.settle()
	const sql = "SELECT max(cost), count(cost), max(day), count(*) FILTER (allergy = 'None') FROM t"
	c.gives(t, sql, "100,2,2026-01-03,3")

	c.node("b").write("t.csv", "k,cost,day,allergy\n3,n/a,-,None\n4,200,,None\n")
	c.node("a").gives(sql, "200,3,2026-01-03,3")
}

func TestAQueryOfAMisreadColumnFailsAtAnyNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.node("b").csv("t", "k,cost\n1,9\n2,10\n3,(4.5)\n4,100\n")
	c.node("b").csv("times", "k,at\n1,2026-04-25T10:30:00+02:00\n2,2026-04-25T09:30:00Z\n", "columns.at.type = 'TIMESTAMP'")
	c.settle()
	a := c.node("a")
	a.fails("SELECT max(cost) FROM t", fault.Failed, `column "cost"`, `columns."cost".type = "VARCHAR"`)
	a.fails(`SELECT arg_min(k, "at") FROM times`, fault.Failed, `column "at"`, "TIMESTAMPTZ")
	if _, err := a.ask("SELECT k FROM t WHERE cost > '1'"); err == nil || strings.Contains(err.Error(), "4.5") {
		t.Errorf("got %v", err)
	}
	a.gives("SELECT sum(k) FROM t", "10")
}

func TestTheAskerHearsOfAWarningOnAnotherNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, plain("a", "b")...)
	c.node("b").csv("t", "k,cost\n1,1.257\n2,2.5\n", "columns.cost.type = 'DECIMAL(8,2)'")
	c.settle()
	warnings := func(sql string) string {
		result, err := c.node("a").Query(t.Context(), query.Request{SQL: sql})
		must(t, err)
		defer result.Close()
		return strings.Join(result.Warnings, "\n")
	}
	if got := warnings("SELECT sum(cost) FROM t"); !strings.Contains(got, "node b") || !strings.Contains(got, `column "cost"`) || strings.Contains(got, "1.257") {
		t.Errorf("the asker is told %q", got)
	}
	if got := warnings("SELECT sum(k) FROM t"); got != "" {
		t.Errorf("a query of another column is told %q", got)
	}
}
