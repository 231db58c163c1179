//go:build cgo

package coordinator_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/testenv"
)

// office has NULL keys, keys with no partner, and columns that share a name.
func office(t testing.TB) *cluster {
	c := newCluster(t, plain("a", "b", "c", "d")...)
	c.spread("dept", `SELECT i::INTEGER AS id, 'd' || i AS name, 'c' || i % 3 AS city, 1000 * i AS budget FROM range(1, 8) r(i)`, "a")
	c.spread("emp", `SELECT i AS id, 'n' || i AS name, nullif(i * 7 % 6, 0) AS dept, nullif(i // 3, 0) AS boss,
		CASE WHEN i % 11 > 0 THEN (i * 37 % 100 * 10)::DECIMAL(9, 2) END AS pay, DATE '2020-01-01' + (i * 9)::INTEGER AS hired,
		{'floor': i % 3, 'desk': 'd' || i % 4} AS info, range(i % 4) AS tags FROM range(1, 61) r(i)`, "b", "c")
	c.spread("sale", `SELECT i AS id, nullif(i * 13 % 70, 0) AS emp, (i % 6)::SMALLINT AS dept, (i * 29 % 400) / 4 AS amount,
		DATE '2020-01-01' + (i * 3)::INTEGER AS day FROM range(200) r(i)`, "a", "c", "d")
	return c
}

func TestEveryFormOfSelect(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := office(t)
	t.Run("plain", func(t *testing.T) { everyForm(t, c) })
	// With a label on a column, those that do not shape an answer are read as NULL.
	for _, n := range c.nodes {
		n.configure(strings.ReplaceAll(n.config, ".parquet'\n", ".parquet'\ncolumns.id.level = 0\n"))
	}
	c.settle()
	t.Run("labelled", func(t *testing.T) { everyForm(t, c) })
}

func everyForm(t *testing.T, c *cluster) {
	text, err := os.ReadFile("testdata/forms.sql")
	must(t, err)
	var takes, never []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if steps, ok := strings.CutPrefix(line, "-- takes: "); ok {
			takes = strings.Split(steps, "; ")
		}
		if steps, ok := strings.CutPrefix(line, "-- never: "); ok {
			never = strings.Split(steps, "; ")
		}
		if line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		if steps := c.same(t, line); steps != nil {
			for _, step := range slices.Concat(takes, never) {
				taken := slices.ContainsFunc(steps, func(s string) bool { return strings.HasPrefix(s, step) })
				if taken != slices.Contains(takes, step) {
					t.Errorf("%s\nstep %q taken: %v, among %q", line, step, taken, steps)
				}
			}
		}
		takes, never = nil, nil
	}
}
