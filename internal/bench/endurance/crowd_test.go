//go:build cgo

package endurance

import (
	"sync"
	"testing"

	"github.com/edged/edged/internal/bench/benchtest"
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
	s := openShop(t, t.TempDir(), 0.1)
	s.putAtOnce(t, s.questions(t, crowd))
}

// BenchmarkCrowd asks 50 queries at once, over data that is several times a node's memory once it is unpacked.
func BenchmarkCrowd(b *testing.B) {
	s := openShop(b, benchCache(b), 1)
	questions := s.questions(b, crowd)
	for b.Loop() {
		s.putAtOnce(b, questions)
	}
	for _, node := range boards {
		b.ReportMetric(benchtest.Mebibytes(b, s.PID(node), "VmHWM"), "peak-MiB-"+node)
	}
}
