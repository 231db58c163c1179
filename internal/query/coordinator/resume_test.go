//go:build cgo

package coordinator_test

import (
	"fmt"
	"testing"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/cluster/mesh/meshtest"
	"github.com/edged/edged/internal/query/coordinator"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/privacy"
)

// wide gives a node a table of about 3 MB, whose rows from the given one on are its own.
func (c *cluster) wide(node, table string, ownFrom int, settings string) {
	n := c.node(node)
	_, err := c.oracle.Exec(fmt.Sprintf(`CREATE TABLE %s_%s AS SELECT hash(i, if(i < %d, '', '%[2]s')) AS v FROM range(400000) r(i);
		COPY %[1]s_%[2]s TO '%[4]s/%[1]s.parquet'`, table, node, ownFrom, n.dir))
	must(c.t, err)
	n.configure(fmt.Sprintf("%s[tables.%s]\npath = '%[2]s.parquet'\n%s\n", n.config, table, settings))
}

// breakFirstOrder makes a node break off its first order, once a has a whole piece from another and then has returned.
func (c *cluster) breakFirstOrder(node string, then func(producer string)) {
	n, a := c.node(node), c.node("a")
	n.mesh.Unhandle(protocol.Run)
	n.mesh.Handle(protocol.Run, func(s *mesh.Stream) {
		n.serveOrdersAgain()
		meshtest.Eventually(c.t, "a piece arrives", func() bool { return a.lastProducer.Load() != nil })
		then(*a.lastProducer.Load())
		_ = s.Reset()
	})
}

// sentBy sums what a node's audit log has of one kind.
func (c *cluster) sentBy(node, what string) (entries int, bytes int64) {
	all, _, err := c.node(node).audit.Entries()
	must(c.t, err)
	for _, e := range all {
		if e.What == what {
			entries, bytes = entries+1, bytes+e.Bytes
		}
	}
	return entries, bytes
}

const overWide = "SELECT sum(hash(v, k)) FROM copied, single"

func atA(sql string) *coordinator.Trial {
	st := favouring("a", sql)
	st.Without = []string{"placement", "detours"}
	return st
}

func TestAnotherCopySendsOnlyWhatHasNotArrived(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		ownFrom     int
		least, most float64
	}{"the same rows": {400000, 0, 0.05}, "other rows at the end": {300000, 0.2, 0.45}, "other rows": {0, 0.99, 1.01}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, privacy.Member{Name: "a", Level: 1}, privacy.Member{Name: "b", Level: 1}, privacy.Member{Name: "c", Level: 1}, privacy.Member{Name: "d"})
			// The copies are on boards so unlike that each would compress in its own way.
			c.node("b").setSpeed(1e3)
			c.node("c").setSpeed(1e12)
			c.wide("b", "copied", tc.ownFrom, "replica = 'r'")
			c.wide("c", "copied", tc.ownFrom, "replica = 'r'")
			c.node("d").csv("single", "k\n1\n")
			c.settle()
			asked := make(chan string, 1)
			c.breakFirstOrder("d", func(producer string) {
				c.node("a").Suspect(producer)
				asked <- producer
			})
			got, p, err := c.node("a").put(atA(overWide))
			must(t, err)
			first := <-asked
			second := map[string]string{"b": "c", "c": "b"}[first]
			want, err := c.oracle.Ask("SELECT sum(hash(v, 1::BIGINT)) FROM copied_" + second)
			must(t, err)
			if flat(got) != flat(want) {
				t.Errorf("got %s, want the answer of %s's copy, %s\n%v", flat(got), second, flat(want), p)
			}
			_, whole := c.sentBy(first, "rows")
			_, rest := c.sentBy(second, "rows")
			if share := float64(rest) / float64(whole); share < tc.least || share > tc.most {
				t.Errorf("the first copy sent %d bytes, and the second %d", whole, rest)
			}
			if left := c.node("a").site.Resumable(); left > 0 {
				t.Errorf("the partial pieces of %d attempts are left", left)
			}
		})
	}
}

func TestAProducerLearnsNothingOfAPartialPieceAboveItsLevel(t *testing.T) {
	t.Parallel()
	c := newCluster(t, privacy.Member{Name: "a", Level: 2}, privacy.Member{Name: "b", Level: 2}, privacy.Member{Name: "c", Level: 1})
	c.wide("b", "secret", 400000, "")
	c.wide("c", "guess", 400000, "")
	c.settle()
	c.breakFirstOrder("c", func(string) { c.node("b").stop() })
	st := atA("SELECT sum(hash(v)) FROM (FROM secret UNION ALL FROM guess)")
	st.AllowPartial = true
	_, _, err := c.node("a").put(st)
	must(t, err)
	asks, _ := c.sentBy("c", "digests")
	told, _ := c.sentBy("a", "digests")
	if _, bytes := c.sentBy("c", "rows"); asks != 1 || told != 0 || bytes < 3e6 {
		t.Errorf("c asked %d times, was told %d times, and sent %d bytes", asks, told, bytes)
	}
}
