//go:build cgo

package coordinator_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/dev/oracle"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/sql/sqlsplit"
	"github.com/edged/edged/privacy"
)

const (
	// The cells (east, 2) and (secret-ward, 1) are small, and (west, 2) has one cost.
	northVisits = "id,ward,month,cost\n1,east,1,10\n2,east,1,20\n3,east,1,30\n4,east,2,1000\n5,west,1,5\n6,west,1,6\n7,west,1,7\n" +
		"8,west,2,\n9,west,2,\n10,west,2,2000\n11,secret-ward,1,3000\n12,,1,1\n13,,1,2\n14,,1,3\n"
	southVisits = "id,ward,month,cost\n21,east,1,1\n22,east,1,2\n23,east,3,4\n24,east,3,4\n25,south,1,4000\n"
	northRule   = "[[tables.visits.release]]\nlevel = 0\naggregates = ['count(*)', 'avg(cost)', 'max(cost)']\nby = ['ward', 'month']\nmin_rows = 3"
	southRule   = "[[tables.visits.release]]\nlevel = 0\naggregates = ['COUNT(*)', 'sum(cost)', 'count(\"cost\")', 'max(cost)']\nby = ['Month', 'ward']\nmin_rows = 2"
)

// clinics has two owners of visits, who release them by rules of their own. The
// oracle holds the rows of the cells that are large enough.
func clinics(t *testing.T) *cluster {
	c := newCluster(t, privacy.Member{Name: "north", Level: 2}, privacy.Member{Name: "south", Level: 2}, privacy.Member{Name: "town"})
	c.spread("wards", "FROM (VALUES ('east', 'A', 10), ('west', 'A', 20), ('south', 'B', 30), ('east', 'B', 5)) t(ward, wing, beds)", "town")
	c.node("north").csv("visits", northVisits, northRule)
	c.node("south").csv("visits", southVisits, southRule)
	c.settle()
	_, err := c.oracle.Exec(fmt.Sprintf("CREATE TABLE visits AS FROM read_csv(['%s/visits.csv', '%s/visits.csv']) WHERE id NOT IN (4, 8, 9, 10, 11, 25)", c.node("north").dir, c.node("south").dir))
	must(t, err)
	return c
}

func TestReleasedAnswersAreThoseOfTheLargeCells(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := clinics(t)
	for _, sql := range []string{
		"SELECT count(*) FROM visits",
		"SELECT ward, month, count(*), avg(cost), sum(cost), count(cost), max(cost) FROM visits GROUP BY ALL",
		"SELECT ward, round(avg(v.cost), 1) AS mean FROM visits v WHERE month < 3 AND ward LIKE '%st' GROUP BY 1 HAVING count(*) > 3 ORDER BY avg(cost)",
		"SELECT count(*), avg(cost), sum(cost), count(1), count(ward) FROM visits WHERE ward = 'secret-ward' OR month = 2",
		"SELECT upper(ward), count(*) FILTER (month = 1), sum(cost) FILTER (month = 3), count(ward), count(DISTINCT month), min(month) FROM visits GROUP BY ROLLUP (1)",
		"SELECT DISTINCT ward FROM visits",
		"SELECT ward, count(*) / sum(count(*)) OVER (), rank() OVER (ORDER BY avg(cost)) FROM visits GROUP BY ward",
		"SELECT wing, count(*), avg(cost), max(beds) FROM visits JOIN wards USING (ward) GROUP BY wing",
		"SELECT w.ward, count(*), count(cost), count(v.month), count(beds), sum(cost) FROM wards w LEFT JOIN visits v ON v.ward = w.ward GROUP BY ALL",
		"SELECT wing, n / beds FROM (SELECT ward, count(*) AS n FROM visits GROUP BY ward) JOIN wards USING (ward)",
		"WITH by_ward AS (SELECT ward, count(*) FROM visits GROUP BY ward) SELECT \"count_star()\" FROM by_ward WHERE ward IN (SELECT ward FROM wards)",
		"SELECT ward, (SELECT avg(cost) FROM visits v WHERE v.ward = w.ward) FROM wards w",
		"SELECT month, count(*) FROM visits WHERE ward IN (SELECT ward FROM wards WHERE beds > 15) GROUP BY month UNION ALL SELECT 0, count(*) FROM visits",
		"SELECT ward FROM visits GROUP BY ward HAVING avg(cost) > (SELECT avg(cost) FROM visits)",
		// Were a condition to run before the small cells are dropped, it would fail on one, and quote it.
		"SELECT count(*) FROM visits WHERE CASE WHEN ward LIKE 's%' THEN ward::INT > 0 ELSE true END",
	} {
		want, err := c.oracle.Ask(sql)
		must(t, err)
		for seed := range 3 {
			got, p, err := c.node("town").askSkewed(sql, seed)
			if err != nil {
				t.Fatalf("%s\nfailed: %v", sql, err)
			}
			if difference := got.Differs(want, oracle.Ordered(sql)); difference != "" || len(p.Warnings()) != 2 {
				t.Fatalf("%s\n%s, with warnings %q\n%v", sql, difference, p.Warnings(), p)
			}
		}
	}
	if e := c.node("north").entries()[0]; !e.Released || !e.Allowed || e.Level != 0 || e.Requester != "town" {
		t.Errorf("north recorded %+v", e)
	}
}

func TestARuleGivesNothingButItsCells(t *testing.T) {
	t.Parallel()
	c := clinics(t)
	town := c.node("town")
	for _, sql := range []string{
		"FROM visits", "SELECT ward FROM visits", "SELECT DISTINCT * FROM visits", "SELECT min(cost) FROM visits", "SELECT sum(id) FROM visits",
		"SELECT count(*) FROM visits WHERE cost > 10", "SELECT count(*) FILTER (id = 4) FROM visits", "SELECT id, count(*) FROM visits GROUP BY id",
		"SELECT sum(cost * 2) FROM visits", "SELECT sum(DISTINCT cost) FROM visits", "SELECT sum(month) FROM visits", "SELECT list(ward) FROM visits",
		"SELECT ward, avg(cost) OVER () FROM visits", "SELECT DISTINCT ward, count(*) OVER () FROM visits", "SELECT count(v) FROM visits v",
		"SELECT count(*) FROM visits JOIN wards ON cost = beds", "SELECT sum(beds) FROM visits JOIN wards USING (ward)",
		"SELECT count(*) FROM visits a JOIN visits b USING (ward)", "SELECT count(*) FROM visits POSITIONAL JOIN wards",
		"SELECT count(*) FROM visits USING SAMPLE 2", "SELECT count(*) FROM visits TABLESAMPLE 2", "SELECT count(*) FROM visits WHERE random() < 0.5",
		"SELECT ward, (SELECT sum(v.month)) FROM visits v GROUP BY ward", "SELECT count(*) FROM (FROM visits LIMIT 4)", "SELECT geomean(cost) FROM visits",
		"SELECT avg(cost) FROM visits v(cost, ward, month, id)", "SELECT count(*) FROM wards SEMI JOIN visits USING (ward)",
	} {
		_, err := town.ask(sql)
		if err == nil || fault.From(err).Kind != fault.Refused {
			t.Errorf("%s\ngives %v", sql, err)
		}
	}
	town.fails("SELECT id, avg(cost) FROM visits GROUP BY id", fault.Refused, "only what its release rule gives: count(*), avg(cost), max(cost) by ward, month")
	town.fails("FROM \"visits\x1fcells\"", fault.Invalid, "has no table")

	// Nor does the owner take a plan's word for a rule.
	own := c.node("north").local.Shards()[0]
	loose := own.Releases[0].Rule
	loose.MinRows = 1
	for rule, sql := range map[string]string{loose.ID(): "FROM s", own.Releases[0].ID(): "SELECT id FROM s"} {
		scan := sqlsplit.Scan{Name: "s", Table: "visits", Columns: []string{"id"}, Schema: own.Schema(), Rule: rule}
		if _, err := town.runForged([]string{"town", "north"}, &sqlsplit.Fragment{Site: 1, SQL: sql, Scans: []sqlsplit.Scan{scan}}, forward(0, 0)); err == nil {
			t.Errorf("%s was answered by the rule %s", sql, rule)
		}
	}
	if entries := c.node("north").entries(); slices.ContainsFunc(entries, func(e exchange.Entry) bool { return e.Allowed && e.Bytes > 0 }) {
		t.Errorf("north sent %+v", entries)
	}
}

func TestARuleIsUsedOnlyWhereItMustBe(t *testing.T) {
	t.Parallel()
	c := clinics(t)
	north, south, town := c.node("north"), c.node("south"), c.node("town")
	warned := func(n *node, sql, want string, warnings ...string) {
		t.Helper()
		got, p, err := n.askSkewed(sql, 0)
		if err != nil || flat(got) != want || !slices.EqualFunc(p.Warnings(), warnings, strings.Contains) {
			t.Errorf("%s\nat %s gives %q, %v, with %q", sql, n.name(), flat(got), err, p.Warnings())
		}
	}
	const total = "SELECT count(*), sum(cost), count(cost), max(cost) FROM visits"
	warned(north, total, "19,10095,17,4000")
	warned(town, total, "13,95,13,30", "released: table visits on north gives only count(*), avg(cost), max(cost) by ward, month, and small cells, of fewer than 3", "on south")
	warned(town, total+" WHERE _node = 'south'", "4,11,4,4", "on south")

	const table = "[tables.visits]\npath = 'visits.csv'\n"
	north.configure(table + "allow = []\n" + northRule)
	warned(north, total, "19,10095,17,4000")
	town.fails(total, fault.Refused, "table visits on node north")
	north.configure(table + "allow = []\n" + northRule + "\nallow = ['south']")
	warned(south, total, "14,4095,14,4000", "on north")
	town.fails(total, fault.Refused, "table visits on node north")

	// With only the cost restricted, the rows can be counted as they are.
	north.configure(table + "level = 0\ncolumns.cost.level = 2\n" + northRule)
	south.configure("")
	c.settle()
	warned(town, "SELECT count(*) FROM visits", "14")
	warned(town, "SELECT count(*), sum(cost) FROM visits", "9,84", "on north")

	// A copy's rule holds only if every copy has it.
	south.write("visits.csv", northVisits)
	north.configure(table + "replica = 'r'\n" + northRule)
	south.configure(table + "replica = 'r'\n" + southRule)
	c.settle()
	town.fails(total, fault.Refused, "labelled level 2")
	warned(north, "SELECT count(*) FROM visits", "14", "differ on releasing")
	south.configure(table + "replica = 'r'\n" + northRule)
	c.settle()
	warned(town, total, "9,84,9,30", "on r")
}

// ledger is rows of ward, month, cost and days, in which -1 is NULL.
type ledger [][4]int

var ledgerColumns = []string{"ward", "month", "cost", "days"}

func (l ledger) csv() string {
	text := strings.Join(ledgerColumns, ",") + "\n"
	for _, row := range l {
		text += strings.ReplaceAll(fmt.Sprintf("%d,%d,%d,%d\n", row[0], row[1], row[2], row[3]), "-1", "")
	}
	return text
}

// drawnRule has the indexes of its by columns, and of the columns that it aggregates. -1 is count(*).
type drawnRule struct {
	by, of     []int
	aggregates []string
	minRows    int
}

func drawRule(dice *rand.Rand) (r drawnRule) {
	r.by, r.minRows = [][]int{{0}, {1}, {0, 1}, {0, 1}, {}}[dice.IntN(5)], 3+dice.IntN(4)/3
	for range 1 + dice.IntN(3)/2 {
		if column := 1 + dice.IntN(3); column == 1 {
			r.of, r.aggregates = append(r.of, -1), append(r.aggregates, "count(*)")
		} else {
			r.of, r.aggregates = append(r.of, column), append(r.aggregates, []string{"sum", "sum", "avg", "count", "min", "max"}[dice.IntN(6)]+"("+ledgerColumns[column]+")")
		}
	}
	return r
}

func (r drawnRule) keys() (names []string) {
	for _, i := range r.by {
		names = append(names, ledgerColumns[i])
	}
	return names
}

func (r drawnRule) toml() string {
	quoted := func(list []string) string { return strings.ReplaceAll(fmt.Sprintf("%q", list), `" "`, `", "`) }
	return fmt.Sprintf("[[tables.t.release]]\nlevel = 0\naggregates = %s\nby = %s\nmin_rows = %d\n", quoted(r.aggregates), quoted(r.keys()), r.minRows)
}

// disturb changes what the rule holds back of each cell that has too few values: how
// many rows it has if the rule counts, and their values if it takes those.
func (r drawnRule) disturb(l ledger, all []drawnRule) (other ledger) {
	takesValues := func(r drawnRule, column int) bool {
		return slices.ContainsFunc(r.aggregates, func(a string) bool {
			return !strings.HasPrefix(a, "count") && strings.Contains(a, ledgerColumns[column])
		})
	}
	other = slices.Clone(l)
	for i, row := range l {
		for _, column := range r.of {
			count := 0
			for _, o := range other {
				if !slices.ContainsFunc(r.by, func(k int) bool { return o[k] != row[k] }) && (column < 0 || o[column] >= 0) {
					count++
				}
			}
			switch {
			case column < 0 && count+1 < r.minRows:
				other = append(other, [4]int{row[0], row[1], -1, -1})
			case column < 0 || count >= r.minRows || row[column] < 0:
			case takesValues(r, column):
				other[i][column] += 1000 + i
			case !slices.ContainsFunc(all, func(o drawnRule) bool { return takesValues(o, column) }):
				other[i][column] = -1
			}
		}
	}
	return other
}

// Under any rules that a config accepts, the answers are the same whatever the
// dropped cells hold. So no pair of them, nor any number, gives one away.
func TestNoReleasedAnswerDependsOnADroppedCell(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "owner", Level: 1}, privacy.Member{Name: "asker"})
	owner, asker := c.node("owner"), c.node("asker")
	var rejected, pairs, disturbed int
	for seed := range *queries / 3 {
		dice := rand.New(rand.NewPCG(*firstSeed+seed, 3))
		rules := []drawnRule{drawRule(dice), drawRule(dice)}
		text := "[tables.t]\npath = 't.csv'\n" + rules[0].toml()
		if _, err := config.Parse("/edged.toml", []byte(text+rules[1].toml())); err != nil {
			rules, rejected = rules[:1], rejected+1
		} else {
			text, pairs = text+rules[1].toml(), pairs+1
		}
		rows := make(ledger, 30)
		for i := range rows {
			rows[i] = [4]int{dice.IntN(1 + dice.IntN(5)), dice.IntN(1 + dice.IntN(4)), max(dice.IntN(12)-2, -1), max(dice.IntN(12)-3, -1)}
		}
		answers := func(l ledger) (all []string) {
			// Each table is released for the first time.
			must(t, os.RemoveAll(state.Folder(owner.dir).Path("releases")))
			owner.write("t.csv", l.csv())
			owner.configure(text)
			c.settle()
			for _, r := range rules {
				for _, keys := range [][]string{nil, r.keys()} {
					got, err := asker.ask(fmt.Sprintf("SELECT %s FROM t GROUP BY ALL ORDER BY ALL", strings.Join(slices.Concat(keys, r.aggregates), ", ")))
					must(t, err)
					all = append(all, flat(got))
				}
			}
			return all
		}
		want := answers(rows)
		for _, r := range rules {
			if other := r.disturb(rows, rules); !slices.Equal(other, rows) {
				disturbed++
				if !slices.Equal(answers(other), want) {
					t.Fatalf("seed %d: under\n%s\nthe answers for\n%v\nare %q, and for\n%v\n%q", *firstSeed+seed, text, rows, want, other, answers(other))
				}
			}
		}
	}
	if *queries >= quickSlice && (rejected < 5 || pairs < 10 || disturbed < 25) {
		t.Errorf("only %d pairs of rules were rejected and %d taken, and %d had cells to disturb", rejected, pairs, disturbed)
	}
}
