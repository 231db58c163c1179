package stream

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestThousandsOfQueriesWarnInAFewLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		c := &chorus{log: slog.New(slog.NewTextHandler(&logged, nil))}
		sing := func(why func(i int) string) string {
			for i := range 10_000 {
				c.warn(fmt.Sprint("q", i), warning{"it has stopped", why(i)})
			}
			time.Sleep(chorusSpan)
			synctest.Wait()
			defer logged.Reset()
			return logged.String()
		}
		for range 2 {
			text := sing(func(int) string { return "full" })
			if strings.Count(text, "\n") != soloists+1 || !strings.Contains(text, "query=q0 why=full") || !strings.Contains(text, "more_queries=9997 why=full") {
				t.Errorf("of one warning the log has\n%s", text)
			}
		}
		text := sing(func(i int) string { return fmt.Sprint(i) })
		if strings.Count(text, "\n") != maxWarnings+soloists+1 || !strings.Contains(text, fmt.Sprint("more_queries=", 10_000-maxWarnings-soloists)) {
			t.Errorf("of many warnings the log has\n%s", text)
		}
	})
}
