//go:build cgo

package coordinator_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/sql/sqlparam"
	"github.com/edged/edged/joinplan"
	"github.com/edged/edged/privacy"
)

var literalRounds = flag.Int("literals", 2, "how many times to ask each form of query with secret literals")

// restricted lists the tables whose id and name the nodes low and spare may not read, each for another reason.
var restricted = []string{"whole", "mixed", "partly", "listed", "twin"}

// registry has those tables, and the public ones open, wide and lent. All have the same columns.
func registry(t *testing.T) *cluster {
	c := newCluster(t, privacy.Member{Name: "asker", Level: 2}, privacy.Member{Name: "high", Level: 2}, privacy.Member{Name: "low"}, privacy.Member{Name: "spare"})
	deal := func(table string, rows int, settings map[string]string) {
		_, err := c.oracle.Exec(fmt.Sprintf("CREATE TABLE %s AS SELECT 4700 + i %% 40 AS id, 'n' || (4700 + i %% 40) AS name, i %% 7 AS x FROM range(%d) r(i)", table, rows))
		must(t, err)
		for _, n := range c.nodes {
			setting, holds := settings[n.name()]
			if !holds {
				continue
			}
			share := "true"
			if len(settings) > 1 && !strings.Contains(setting, "replica") {
				share = fmt.Sprintf("(id %% 2 = 0) = %v", n.name() == "low")
			}
			_, err := c.oracle.Exec(fmt.Sprintf("COPY (FROM %s WHERE %s) TO '%s/%[1]s.parquet'", table, share, n.dir))
			must(t, err)
			n.configure(fmt.Sprintf("%s[tables.%s]\npath = '%[2]s.parquet'\n%s\n", n.config, table, setting))
		}
	}
	deal("open", 300, map[string]string{"low": "level = 0"})
	deal("wide", 400, map[string]string{"low": "level = 0", "high": "level = 0"})
	deal("lent", 50, map[string]string{"high": "level = 0"})
	deal("whole", 200, map[string]string{"high": "level = 2"})
	deal("mixed", 400, map[string]string{"low": "level = 0", "high": "level = 2"})
	deal("partly", 200, map[string]string{"high": "level = 0\ncolumns.id.level = 2\ncolumns.name.level = 2\ncolumns.x.level = 0"})
	deal("listed", 200, map[string]string{"high": "level = 0\nallow = ['asker']"})
	deal("twin", 200, map[string]string{"low": "level = 0\nreplica = 'r'", "high": "level = 2\nreplica = 'r'"})
	c.settle()
	return c
}

// secretForms compare the numbers $1 and $2, and the text $3, with columns of a restricted table R. P is a public one.
var secretForms = []string{
	"SELECT p.x FROM R r JOIN P p USING (id) WHERE r.id = $1",
	"SELECT p.x FROM P p JOIN R r USING (id) WHERE id IN ($1, $2)",
	"SELECT count(*) FROM R r, P p, open o WHERE r.id = p.id AND p.id = o.id AND r.id BETWEEN $1 AND $2",
	"SELECT p.x FROM R r LEFT JOIN P p ON r.name = p.name WHERE r.name LIKE $3",
	"SELECT r.x FROM P p LEFT JOIN R r ON r.id = p.id AND r.id = $1 WHERE p.x = 1",
	"SELECT r.x FROM P p JOIN R r ON r.x = p.x AND r.id = $1 AND p.id < 4703",
	"SELECT count(*) FROM P p FULL JOIN R r USING (id) WHERE id = $1",
	"SELECT count(*) FROM P p JOIN R r ON r.id = p.x + $1",
	"SELECT count(*) FROM P p JOIN R r USING (x) WHERE p.x = 1 AND r.id = $1 OR p.x = 2 AND r.id = $2",
	"SELECT count(*) FROM P p JOIN R r USING (id) WHERE r.id % $1 = 1 OR r.id = $2",
	"SELECT x FROM (SELECT id, x FROM P UNION ALL SELECT id, x FROM R) WHERE id = $1",
	"SELECT n FROM (SELECT id, count(*) FROM P GROUP BY id UNION ALL SELECT id, count(*) FROM R GROUP BY id) u(k, n) WHERE k = $1",
	"SELECT x FROM (FROM P UNION ALL BY NAME SELECT x, name FROM R) WHERE name = $3",
	"SELECT g.n FROM R r JOIN (SELECT id, count(*) AS n FROM P GROUP BY id) g USING (id) WHERE r.id = $1",
	"SELECT x FROM R WHERE id = $1 AND id IN (SELECT id FROM P)",
	"SELECT x FROM R r WHERE id = $1 AND EXISTS (FROM P p WHERE p.id = r.id)",
	"SELECT x FROM P p WHERE NOT EXISTS (FROM R r WHERE r.x = p.x AND r.id = $1)",
	"SELECT count(*) FROM P WHERE $1 IN (SELECT id FROM R)",
	"SELECT p.x FROM (VALUES ($1), ($2)) v(id) JOIN P p USING (id) JOIN R r USING (id)",
	"WITH wanted AS (SELECT unnest([$1, $2]) AS k) SELECT p.x FROM wanted, P p, R r WHERE p.id = k AND r.id = k",
	"WITH wanted AS (SELECT DISTINCT $1 AS k, x FROM P) SELECT count(*) FROM wanted a, wanted b, R r WHERE r.id = a.k AND a.x = b.x",
	"SELECT $1 FROM P INTERSECT SELECT id FROM R",
	"SELECT count(*) FILTER (id = $1), count(*) FILTER (id = $2), (SELECT max(x) FROM P) FROM R",
	"SELECT p.x, sum(CASE r.id WHEN $1 THEN 1 END) FROM R r JOIN P p USING (x) GROUP BY ALL",
	"SELECT name = $3, count(*) FROM R GROUP BY name = $3",
	"SELECT DISTINCT contains(name, lower($3)) FROM R",
	"SELECT id FROM R ORDER BY abs(id - $1), id LIMIT 2",
	"SELECT r.id FROM R r LEFT JOIN P p USING (id) ORDER BY r.id = $1 DESC, r.id LIMIT 2",
	"SELECT max(x) FROM (SELECT x, id = $1 AS unused FROM R LIMIT 9999) JOIN P USING (x)",
	"SELECT count(*) FROM (SELECT id, sum(x) FROM R GROUP BY id HAVING id <> $1) JOIN P USING (id)",
	"SELECT x FROM (SELECT id + 0 AS k, x FROM R) WHERE k = $1",
	"SELECT x FROM R WHERE len(list_filter([id], lambda x: x = $1)) > 0",
	"SELECT x FROM R r WHERE r.id = ANY([$1, $2]) AND 100 / x > 1 AND CAST(id AS VARCHAR) <> $3",
}

var tableLetter = regexp.MustCompile(`\b[RP]\b`)

// sentTo returns all the text of a site's part in a plan.
func sentTo(p *coordinator.Plan, site string) string {
	text := fmt.Sprintf("%x\n", p.Packed(site))
	for _, f := range p.Fragments {
		if p.SiteOf(f) == site {
			text += f.SQL + "\n"
		}
	}
	return text
}

func TestASiteLearnsNothingOfLiteralsThatItFallsShortOf(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := registry(t)
	for _, n := range c.nodes {
		n.ProveEagerly()
	}
	// The first two numbers are equal, and its text has the sign of the planner's own names.
	worlds := [][]string{{"4711", "4711", "'n4711#1'"}, {"4712", "4733", "'n4712'"}}
	for seed := range *literalRounds * len(secretForms) {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		tables := map[string]string{"R": restricted[r.IntN(len(restricted))], "P": []string{"open", "wide", "lent"}[r.IntN(3)]}
		// Half the rounds have the table whose own holder falls short.
		if seed/len(secretForms)%2 == 1 {
			tables["R"] = "mixed"
		}
		form := tableLetter.ReplaceAllStringFunc(secretForms[seed%len(secretForms)], func(letter string) string { return tables[letter] })
		favoured := []string{"low", "spare", ""}[r.IntN(3)]
		var plans []*coordinator.Plan
		for len(plans) < len(worlds) {
			values := worlds[len(plans)]
			sql := strings.NewReplacer("$1", values[0], "$2", values[1], "$3", values[2]).Replace(form)
			got, p, err := c.node("asker").put(&coordinator.Trial{Request: query.Request{SQL: sql}, Adjust: func(p *joinplan.Problem) { favour(p, seed, favoured) }})
			want, invalid := c.oracle.Ask(sql)
			must(t, invalid)
			if err != nil {
				t.Fatalf("%s\nfails: %v\n%v", sql, err, p)
			}
			if difference := got.Differs(want, oracle.Ordered(sql)); difference != "" {
				t.Errorf("%s\n%s\n%v", sql, difference, p)
			}
			// A proof changes the plan for any literal.
			c.quiesce()
			if p.NewlyProven() {
				plans = nil
			} else {
				plans = append(plans, p)
			}
		}
		for _, site := range []string{"low", "spare"} {
			if first, second := sentTo(plans[0], site), sentTo(plans[1], site); first != second {
				t.Errorf("seed %d: %s\ntells %s of its literals:\n%v\n%v", seed, form, site, plans[0], plans[1])
			}
		}
	}
}

// favour skews a problem, and makes one site the best place for any step.
func favour(p *joinplan.Problem, seed int, name string) {
	skew(p, seed)
	if site := slices.IndexFunc(p.Sites, func(s joinplan.Site) bool { return s.Member.Name == name }); site >= 0 {
		p.Sites[site].Speed = 1e10
		for other := range p.Sites {
			p.Links[other][site].Rate *= 1e3
			p.Links[site][other].Rate *= 1e3
		}
	}
}

func TestLiteralsStillGoWhereLabelsAllow(t *testing.T) {
	t.Parallel()
	c := registry(t)
	for _, each := range []struct {
		sql, site string
		// times is how many scans at the site the literal filters, and does is a step that it must take.
		times int
		does  string
	}{
		{"SELECT p.x FROM whole r JOIN open p USING (id) WHERE p.id = $1", "low", 1, "scan open"},
		{"SELECT p.x FROM whole r JOIN open p USING (id) WHERE r.id = $1", "low", 0, "scan open"},
		{"SELECT p.x FROM whole r JOIN wide p USING (id) WHERE r.id = $1", "high", 2, "scan wide"},
		{"SELECT p.id FROM partly r JOIN open p USING (x) WHERE r.x = $1", "low", 1, "scan open"},
		{"SELECT sum(x) FROM wide WHERE id <> $1", "low", 1, "partial aggregate"},
		{"SELECT sum(x * $1) FROM mixed", "low", 1, "partial aggregate"},
		{"SELECT x AS k, sum(floor(id / $1)) AS n FROM mixed GROUP BY k ORDER BY n", "low", 1, "partial aggregate"},
		{"SELECT x FROM mixed WHERE id = $1 AND _node = 'low'", "low", 1, "scan mixed"},
		{"SELECT x FROM (FROM open UNION ALL FROM whole) WHERE id = $1", "high", 1, "scan whole"},
	} {
		st := &coordinator.Trial{Request: query.Request{SQL: each.sql, Params: []sqlparam.Param{{Value: new("4711"), Type: "BIGINT"}}}, Adjust: func(p *joinplan.Problem) { favour(p, 1, "asker") }}
		_, p, err := c.node("asker").put(st)
		must(t, err)
		_, sent, _ := strings.Cut(sentTo(p, each.site), "\n")
		if times := strings.Count(sent, "4711"); times < each.times || times > 0 && each.times == 0 || !slices.Contains(p.Steps(), each.does) {
			t.Errorf("%s\nshould have the literal %d times at %s, and %s:\n%v", each.sql, each.times, each.site, each.does, p)
		}
	}
}
