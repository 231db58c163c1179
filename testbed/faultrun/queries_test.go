package faultrun

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/edged/edged/privacy"
)

const asked, answered = "queries asked", "queries answered right"

// question is a query with its right answer, which is worked out here with no SQL.
type question struct {
	sql string
	// want is CSV with no header.
	want  string
	level privacy.Level
	// partial questions have a row for each shard, which starts with its node.
	partial bool
}

// Each has a random constant, so that the answer to an earlier one is wrong.
var questions = []func(d *tables, x int) question{
	byRegion,
	func(d *tables, x int) question {
		return question{
			sql: fmt.Sprintf("SELECT weight, count(*), sum(amount) FROM orders JOIN parts USING (part) JOIN customers USING (customer) "+
				"WHERE region = %d AND amount >= %d GROUP BY ALL ORDER BY ALL", x%7, x),
			want: d.grouped(func(o order) (int, bool) { return d.weight[o.part], d.region[o.customer] == x%7 && o.amount >= x }),
		}
	},
	func(d *tables, x int) question {
		return question{
			sql: fmt.Sprintf("SELECT coalesce(ward, -1), count(*), sum(amount) FROM orders LEFT JOIN patients USING (customer) WHERE amount <= %d GROUP BY ALL ORDER BY ALL", x),
			want: d.grouped(func(o order) (int, bool) {
				if o.customer >= patientCount {
					return -1, o.amount <= x
				}
				return d.ward[o.customer], o.amount <= x
			}),
			level: 2,
		}
	},
	// About a second of each link.
	func(d *tables, x int) question {
		var want strings.Builder
		for id, o := range d.orders {
			if o.amount != x {
				fmt.Fprintf(&want, "%d,n%x\n", id, o.note)
			}
		}
		return question{sql: fmt.Sprintf("SELECT id, note FROM orders WHERE amount <> %d ORDER BY id", x), want: want.String()}
	},
	// Each row meets one of the other shard, so a whole shard crosses a link.
	func(d *tables, x int) question {
		count, sum := 0, 0
		for id, a := range d.orders[:orderCount-1] {
			if b := d.orders[id+1]; fmt.Sprintf("%x", a.note) < fmt.Sprintf("%x", b.note) && a.amount != x {
				count, sum = count+1, sum+b.amount
			}
		}
		return question{
			sql:  fmt.Sprintf("SELECT count(*), sum(b.amount) FROM orders a JOIN orders b ON b.id = a.id + 1 WHERE a.note < b.note AND a.amount <> %d", x),
			want: fmt.Sprintf("%d,%d\n", count, sum),
		}
	},
	func(d *tables, x int) question {
		var sums [2]int
		for id, weight := range d.weight {
			sums[id%2] += weight + x
		}
		return question{
			sql:  fmt.Sprintf("SELECT _node, sum(weight + %d) FROM parts GROUP BY ALL ORDER BY ALL", x),
			want: fmt.Sprintf("%s,%d\n%s,%d\n", kiosk, sums[1], north, sums[0]), partial: true,
		}
	},
}

// byRegion reads all the shards that have replicas, and no other.
func byRegion(d *tables, x int) question {
	return question{
		sql:  fmt.Sprintf("SELECT region, count(*), sum(amount) FROM orders JOIN customers USING (customer) WHERE amount >= %d GROUP BY ALL ORDER BY ALL", x),
		want: d.grouped(func(o order) (int, bool) { return d.region[o.customer], o.amount >= x }),
	}
}

// grouped returns the count and the amount of the orders that are kept, for each key.
func (d *tables) grouped(key func(order) (key int, kept bool)) string {
	counts, sums := map[int]int{}, map[int]int{}
	for _, o := range d.orders {
		if k, kept := key(o); kept {
			counts[k], sums[k] = counts[k]+1, sums[k]+o.amount
		}
	}
	var text strings.Builder
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(&text, "%d,%d,%d\n", k, counts[k], sums[k])
	}
	return text.String()
}

func (r *run) askSomething(random *rand.Rand) {
	r.ask(pick(random, nodes), pick(random, questions)(r.tables, random.IntN(1000)))
}

func (q question) args() []string {
	return []string{"query", "--format", "csv", q.sql, fmt.Sprint("--allow-partial=", q.partial)}
}

func (r *run) ask(node string, q question) (problem string) {
	return r.judge(node, q, r.edged(node, "", q.args()...))
}

// judge checks a query's outcome, and returns it if a fault kept the answer, or some of it, away.
func (r *run) judge(node string, q question, o outcome) (problem string) {
	r.count(asked, 1)
	_, got, _ := strings.Cut(o.stdout, "\n")
	switch cleared := levels[node] >= q.level; {
	case !cleared && (o.code == 0 || got != ""):
		r.fail("a leak: %v", o)
		return ""
	case !cleared && o.code == 3:
		r.count("queries refused by their label", 1)
		return ""
	case o.code == 0 && got == q.want:
		r.count(answered, 1)
		return ""
	case o.code == 0 && q.partial && got == withoutNamed(q.want, o.stderr):
		r.count("queries answered in part, and said so", 1)
	case o.code == 0, !strings.HasPrefix(q.want, got) && !q.partial:
		r.fail("a wrong answer: %s: %v", difference(got, q.want), o)
		return ""
	default:
		r.checkError("queries", o)
	}
	return o.String()
}

// namesTheAsker matches where a warning names a node that is not missing.
var namesTheAsker = regexp.MustCompile(`and \w+ has had no news`)

// withoutNamed returns the rows of the nodes that the warnings do not name as missing.
func withoutNamed(rows, warnings string) string {
	named := namesANode.FindAllString(namesTheAsker.ReplaceAllString(warnings, ""), -1)
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(rows)), func(row string) bool {
		return slices.Contains(named, namesANode.FindString(row))
	}), "")
}

// askEverything waits until each node has answered each question.
func (r *run) askEverything() {
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() {
			for j, q := range questions {
				r.await(func() string { return r.ask(node, q(r.tables, 100*i+j)) })
			}
		})
	}
	all.Wait()
}

// checkAudits fails if a node has sent anything to one of a lower level.
func (r *run) checkAudits() {
	type entry struct {
		To      string
		Level   privacy.Level
		Allowed bool
	}
	for _, node := range nodes {
		entries, o := listed[entry](r, node, "audit")
		if o.code != 0 {
			r.fail("the audit log cannot be read: %v", o)
		}
		for _, e := range entries {
			if e.Allowed && e.Level > levels[e.To] {
				r.fail("a leak: %s sent %s data of level %d", node, e.To, e.Level)
			}
		}
	}
}
