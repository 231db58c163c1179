package faultrun

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/testbed"
)

var (
	seed   = flag.Uint64("seed", 1, "decides the faults and the data")
	faults = flag.Int("faults", len(deck), "how many faults strike")
	hang   = flag.Duration("hang", 4*time.Minute, "how long anything may take before it counts as hung")
	binary = flag.String("edged", "", "the program to test; by default it is built")
)

// maxRepeats keeps one failure that recurs from burying the rest. The trace has them all.
const maxRepeats = 3

// run is a cluster under work and faults.
type run struct {
	t       *testing.T
	cluster *testbed.Cluster
	tables  *tables
	began   time.Time
	// ctx ends when the run is given up, and working when it is to start no more work.
	ctx, working context.Context
	giveUp       context.CancelFunc
	// gate is shut while a fault is held.
	gate   sync.RWMutex
	dumped sync.Once

	mu       sync.Mutex
	inFlight map[string]int // commands, by node
	counts   map[string]int
	failures map[string]int // by format
	// trace has every step and command, in order.
	trace *os.File
}

func TestFaultRun(t *testing.T) {
	testenv.Long(t)
	if !engine.Available {
		t.Skip("this build has no SQL engine")
	}
	testenv.NeedNamespaces(t)
	edged := program(t)
	t.Parallel()
	r := start(t, edged)
	jobs, streams := newJobs(r), newStreams(r)
	var work sync.WaitGroup
	var rest context.CancelFunc
	r.working, rest = context.WithCancel(r.ctx)
	defer rest()
	loops := []func(*rand.Rand){r.askSomething, r.askSomething, streams.readBack, jobs.runOne, jobs.runOne}
	for _, source := range streams.sources {
		loops = append(loops, source.publish)
	}
	for i, once := range loops {
		work.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, uint64(2+i))); pause(r.working, time.Duration(random.IntN(800))*time.Millisecond); {
				once(random)
			}
		})
	}

	f := newInflicter(r)
	f.follow(schedule(*seed, *faults))
	rest()
	work.Wait()
	underFaults := r.tally()

	for _, check := range []func(){r.awaitCluster, r.askEverything, jobs.checkAll, streams.checkAll, r.checkAudits, f.awaitIdleWorkers, f.checkDaemons} {
		if r.ctx.Err() == nil {
			check()
		}
	}
	if r.ctx.Err() == nil {
		r.checkCoverage(underFaults)
	}
}

var buildDir string

func TestMain(m *testing.M) {
	m.Run()
	os.RemoveAll(buildDir)
}

// program returns the path of edged. Call it before t.Parallel.
func program(t testing.TB) string {
	if *binary == "" {
		var err error
		buildDir, err = os.MkdirTemp("", "edged-build-")
		must(t, err)
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", buildDir, "../../cmd/edged").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		*binary = filepath.Join(buildDir, "edged")
	}
	return *binary
}

func start(t *testing.T, edged string) *run {
	r := &run{t: t, tables: newTables(rand.New(rand.NewPCG(*seed, 1))), inFlight: map[string]int{}, counts: map[string]int{}, failures: map[string]int{}}
	r.ctx, r.giveUp = context.WithCancel(t.Context())
	var err error
	r.trace, err = os.Create(filepath.Join(t.ArtifactDir(), "trace"))
	must(t, err)
	r.cluster, err = testbed.Up(r.ctx, r.tables.topology(t), testbed.Options{Backend: testbed.Namespaces, Binary: edged})
	must(t, err)
	r.began = time.Now()
	t.Cleanup(func() {
		defer func() { must(t, r.cluster.Close()) }()
		r.report()
	})
	return r
}

// pause reports whether the context outlived it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (r *run) note(format string, args ...any) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	line := time.Now().UTC().Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	fmt.Fprintln(r.trace, line)
	return line
}

// fail reports a broken promise, unless the run has been given up and its commands cut short.
func (r *run) fail(format string, args ...any) {
	if r.ctx.Err() != nil {
		return
	}
	line := r.note("FAILED: "+format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures[format]++
	if r.failures[format] <= maxRepeats {
		r.t.Error(line)
	}
}

func (r *run) count(what string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what] += n
}

func (r *run) tally() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}

// await returns whether pending came to return "". If that takes too long, the run has hung.
func (r *run) await(pending func() string) bool {
	for began := time.Now(); r.ctx.Err() == nil; pause(r.ctx, 200*time.Millisecond) {
		what := pending()
		if what == "" {
			return true
		} else if time.Since(began) > *hang {
			r.hung(what)
		}
	}
	return false
}

func (r *run) awaitCluster() {
	ctx, cancel := context.WithTimeout(r.ctx, *hang)
	defer cancel()
	if err := r.cluster.Start(ctx); err != nil {
		r.hung(fmt.Sprint("after the last heal, ", err))
	}
}

// checkCoverage fails a run that has shown too little. The floors are far below
// what even a busy machine does.
func (r *run) checkCoverage(underFaults map[string]int) {
	for what, least := range map[string]int{answered: *faults / 4, acknowledged: *faults * batchSize / 2, outputsMade: *faults / 2} {
		if underFaults[what] < least {
			r.fail("too little worked: %d %s under the faults, of at least %d", underFaults[what], what, least)
		}
	}
	for _, k := range slices.Compact(slices.Clone(deck)) {
		if underFaults[struck(k)] == 0 {
			r.fail("no fault of the kind %s struck", k)
		}
	}
}

// report logs the counts, and leaves the trace and the daemons' logs as artifacts.
func (r *run) report() {
	counts := r.tally()
	text := fmt.Sprintf("-seed %d -faults %d took %v", *seed, *faults, time.Since(r.began).Round(time.Second))
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintf("\n%7d %s", counts[what], what)
	}
	r.t.Log(text)
	must(r.t, r.trace.Close())
	for _, node := range nodes {
		must(r.t, os.WriteFile(filepath.Join(r.t.ArtifactDir(), node+".log"), []byte(r.log(node)), 0o600))
	}
}

func (r *run) log(node string) string {
	text, _ := os.ReadFile(filepath.Join(r.cluster.Dir(node), "edged.log")) // the testbed made it
	return string(text)
}
