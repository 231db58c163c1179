//go:build cgo

package endurance

import (
	"slices"
	"sync"
	"testing"

	"github.com/edged/edged/internal/dev/bench/benchtest"
	"github.com/edged/edged/internal/dev/bench/tpch"
	"github.com/edged/edged/internal/dev/testenv"
)

const crowd = 50

func (s shop) putAtOnce(t testing.TB, questions []question) {
	var all sync.WaitGroup
	for _, q := range questions {
		all.Go(func() { s.put(t, q) })
	}
	all.Wait()
	for _, node := range boards {
		if s.PID(node) == 0 {
			t.Fatalf("node %s was killed", node)
		}
	}
}

func TestASmallBoardTakesACrowd(t *testing.T) {
	testenv.Long(t)
	s := openShop(t, t.TempDir(), 0.1)
	s.putAtOnce(t, s.questions(t, crowd))
}

// hungry are queries each of which wants much of a board's memory_limit, or more than all of it.
var hungry = []string{
	"SELECT count(DISTINCT o_comment) AS n FROM orders",
	"SELECT count(*) AS n, max(a.o_comment || b.o_clerk) AS m FROM orders a JOIN orders b ON a.o_orderkey = b.o_orderkey + 1",
	"SELECT sum(r * o_custkey) AS n FROM (SELECT o_custkey, rank() OVER (ORDER BY o_comment, o_orderkey) AS r FROM orders)",
	"SELECT median(l_extendedprice) AS n FROM lineitem",
	"SELECT max(length(l)) AS n FROM (SELECT list(c_comment) AS l FROM customer GROUP BY c_nationkey)",
}

// BenchmarkCrowd asks 50 queries at once, over data that is several times a node's memory once it is unpacked.
func BenchmarkCrowd(b *testing.B) {
	s := openShop(b, benchCache(b), 1)
	run := func(b *testing.B, questions []question) {
		for b.Loop() {
			s.putAtOnce(b, questions)
		}
		for _, node := range boards {
			b.ReportMetric(benchtest.Mebibytes(b, s.PID(node), "VmHWM"), "peak-MiB-"+node)
		}
	}
	b.Run("tpch", func(b *testing.B) { run(b, s.questions(b, crowd)) })
	b.Run("hungry", func(b *testing.B) {
		var questions []question
		for i, sql := range hungry {
			questions = append(questions, s.judged(b, tpch.Query{Number: i + 1, SQL: sql}))
		}
		run(b, slices.Repeat(questions, crowd/len(hungry)))
	})
}
