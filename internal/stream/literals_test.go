//go:build cgo

package stream

import (
	"strings"
	"testing"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/privacy"
)

func TestAFeedKeepsALiteralFromASourceThatFallsShortOfIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "kiosk"}, privacy.Member{Name: "clinic", Level: 2}, privacy.Member{Name: "doctor", Level: 2})
	kiosk, clinic, doctor := c[0], c[1], c[2]
	kiosk.configure(section("s", "lateness = '0s'", "level = 0"))
	clinic.configure(section("s", "lateness = '0s'", "level = 2"))
	c.settle()
	feedAt := func(node, sql string) (text string) {
		compiled, err := doctor.compiler.compile(t.Context(), sql, exchange.Bearer{})
		must(t, err)
		plan, err := doctor.Queries.Plan(t.Context(), feedStatement(compiled.Sources[0].Feed, []query.LogRange{{Node: node, Stream: "s"}}, doctor.name(), exchange.Bearer{}))
		must(t, err)
		for _, f := range plan.Fragments {
			if f.Node == node {
				text += f.SQL
			}
		}
		return text
	}
	const window = " FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS]"
	for _, sql := range []string{"SELECT sum(v)" + window + " WHERE k = 'smith'", "SELECT count(*) FILTER (k = 'smith')" + window, "SELECT v FROM s [NOW] WHERE k LIKE 'smith%'"} {
		if sent := feedAt("kiosk", sql); sent == "" || strings.Contains(sent, "smith") {
			t.Errorf("%s\nsends the kiosk %q", sql, sent)
		}
	}
	if sent := feedAt("clinic", "SELECT v FROM s [NOW] WHERE k = 'smith'"); !strings.Contains(sent, "smith") {
		t.Errorf("the clinic does not filter its own events: %s", sent)
	}
	if sent := feedAt("kiosk", "SELECT sum(v)"+window); !strings.Contains(sent, "sum(") {
		t.Errorf("with no literal, the kiosk does not sum its own events: %s", sent)
	}

	kiosk.publish("s", event(1, "smith", 1), event(2, "jones", 10), event(11, "jones", 0))
	clinic.publish("s", event(1, "smith", 100), event(2, "jones", 1000), event(11, "jones", 0))
	doctor.watch(t, "SELECT sum(v)"+window+" WHERE k = 'smith'").gives("101")
}
