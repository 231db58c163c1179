package quiet

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALineThatRepeatsIsLoggedHourly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := Log(slog.New(slog.NewTextHandler(&out, nil)))
		logged := func() []string {
			defer out.Reset()
			return strings.Split(strings.TrimSpace(out.String()), "\n")
		}
		for range 24 * 60 {
			log.With("node", "a").Info("down")
			time.Sleep(time.Minute)
		}
		if lines := logged(); len(lines) != burst+23 || strings.Contains(lines[burst-2], "repeats") ||
			!strings.HasSuffix(lines[burst-1], `node=a repeats="logged hourly"`) || !strings.Contains(lines[burst], "left_out=59") {
			t.Errorf("a day of it gives\n%s", strings.Join(lines, "\n"))
		}
		log.With("node", "b").Info("down")
		log.With("node", "a").Info("down", "why", "new")
		log.With("node", "a").Info("alive")
		if lines := logged(); len(lines) != 3 {
			t.Errorf("other lines give %q", lines)
		}
		time.Sleep(period)
		log.With("node", "a").Info("down")
		log.With("node", "a").Info("down")
		if lines := logged(); len(lines) != 2 || !strings.HasSuffix(lines[0], "left_out=55") || !strings.HasSuffix(lines[1], "node=a") {
			t.Errorf("after an hour's peace it gives %q", lines)
		}
	})
}
