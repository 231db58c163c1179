//go:build cgo

package stream

import (
	"strings"
	"testing"

	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/stream/compile"
	"github.com/edged/edged/privacy"
)

func TestAFeedKeepsALiteralFromASourceThatFallsShortOfIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "kiosk"}, privacy.Member{Name: "clinic", Level: 2}, privacy.Member{Name: "doctor", Level: 2})
	kiosk, clinic, doctor := c[0], c[1], c[2]
	kiosk.configure(section("s", "lateness = '0s'", "level = 0"))
	clinic.configure(section("s", "lateness = '0s'", "level = 2"))
	c.settle()
	blind := func(sql string) string {
		d, err := doctor.draft(t.Context(), Request{SQL: sql}, exchange.Bearer{}, compile.Options{})
		must(t, err)
		return strings.Join(d.admission.Sources[0].Blind, " ")
	}
	const window = " FROM s [RANGE 10 SECONDS SLIDE 10 SECONDS]"
	for _, sql := range []string{"SELECT sum(v)" + window + " WHERE k = 'smith'", "SELECT count(*) FILTER (k = 'smith')" + window, "SELECT v FROM s [NOW] WHERE k LIKE 'smith%'"} {
		if got := blind(sql); got != "kiosk" {
			t.Errorf("%s\nis kept from %q", sql, got)
		}
	}
	if got := blind("SELECT sum(v)" + window); got != "" {
		t.Errorf("with no literal, %s does not sum its own events", got)
	}
	kiosk.publish("s", event(1, "smith", 1), event(2, "jones", 10), event(11, "jones", 0))
	clinic.publish("s", event(1, "smith", 100), event(2, "jones", 1000), event(11, "jones", 0))
	doctor.watch(t, "SELECT sum(v)"+window+" WHERE k = 'smith'").gives("101")
}
