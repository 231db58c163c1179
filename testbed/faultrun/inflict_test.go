package faultrun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/testbed"
)

func struck(k kind) string { return "faults struck: " + string(k) }

// inflicter follows a schedule.
type inflicter struct {
	*run
	down map[string]bool
	// cuts and losses count the faults on each link.
	cuts, losses map[[2]string]int
	// before has each fault's gauge as it struck.
	before map[string]int64
}

func newInflicter(r *run) *inflicter {
	return &inflicter{r, map[string]bool{}, map[[2]string]int{}, map[[2]string]int{}, map[string]int64{}}
}

func (f *inflicter) follow(steps []step) {
	var now time.Duration
	strikes := 0
	for _, s := range steps {
		if !pause(f.ctx, s.at-now) {
			return
		}
		now = s.at
		f.checkRunning()
		var err error
		if s.heals {
			if s.held {
				f.hold()
			}
			f.note("HEAL %v", s.fault)
			if f.bit(s.fault) {
				f.count(struck(s.kind), 1)
			}
			err = f.heal(s.fault)
		} else {
			strikes++
			if !s.early {
				f.awaitAwake(f.unready)
				f.awaitQueries(2 * strikes)
			}
			f.note("STRIKE %v", s.fault)
			err = f.strike(s.fault)
		}
		if err != nil {
			f.fail("cannot carry out %v: %v", s.fault, err)
			f.giveUp()
		}
	}
}

func (f *inflicter) strike(x fault) error {
	f.before[x.String()] = f.gauge(x)
	switch x.kind {
	case kill, blackout:
		for _, node := range x.nodes {
			f.down[node] = true
		}
		return f.counted(x, f.cluster.Kill(x.nodes...), func() bool { return f.cluster.PID(x.nodes[0]) == 0 })
	case freeze:
		return f.counted(x, f.cluster.Freeze(x.nodes...), func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", f.cluster.PID(x.nodes[0])))
			return strings.Contains(string(stat), ") T ")
		})
	case move:
		return f.counted(x, f.cluster.Move(x.nodes[0], x.address), func() bool {
			routes, _ := f.cluster.Command(f.ctx, x.nodes[0], "cat", "/proc/net/fib_trie").Output()
			return strings.Contains(string(routes), " "+x.address.String()+"\n")
		})
	case fill:
		return f.counted(x, f.cluster.Fill(x.nodes...), func() bool {
			var disk syscall.Statfs_t
			// The daemon may free a little at any moment.
			return syscall.Statfs(f.cluster.Dir(x.nodes[0]), &disk) == nil && disk.Bavail < disk.Blocks/16
		})
	}
	return f.relink(x, 1)
}

// counted counts a fault on a host once the kernel shows it.
func (f *inflicter) counted(x fault, err error, shows func() bool) error {
	if err == nil && f.await(func() string {
		if shows() {
			return ""
		}
		return fmt.Sprint(x, " has no effect")
	}) {
		f.count(struck(x.kind), 1)
	}
	return err
}

// gauge returns the packets that a fault's links have dropped.
func (f *inflicter) gauge(x fault) (dropped int64) {
	traffic, _ := f.cluster.Traffic() // the shaper is in this process
	for _, l := range traffic {
		if slices.Contains(x.links(), [2]string{min(l.From, l.To), max(l.From, l.To)}) {
			dropped += l.Dropped
		}
	}
	return dropped
}

// bit reports whether a fault on links has cost any packet.
func (f *inflicter) bit(x fault) bool { return f.gauge(x) > f.before[x.String()] }

func (f *inflicter) heal(x fault) error {
	switch x.kind {
	case kill, blackout:
		delete(f.down, x.nodes[0])
		// The next fault does not wait for the node to be ready.
		ended, cancel := context.WithCancel(f.ctx)
		cancel()
		if err := f.cluster.Start(ended, x.nodes...); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	case freeze:
		return f.cluster.Thaw(x.nodes...)
	case fill:
		return f.cluster.Free(x.nodes...)
	}
	return f.relink(x, -1)
}

// relink adds a fault to its links, or takes it away. A link is well once it has none.
func (f *inflicter) relink(x fault, change int) (err error) {
	for _, link := range x.links() {
		a, b := link[0], link[1]
		if x.kind == loss {
			shape := calm
			f.losses[link] += change
			if f.losses[link] > 0 {
				shape.Loss = x.loss
			}
			err = errors.Join(err, f.cluster.SetLink(a, b, shape))
		} else {
			f.cuts[link] += change
			if f.cuts[link] > 0 {
				err = errors.Join(err, f.cluster.Cut(a, b))
			} else {
				err = errors.Join(err, f.cluster.Heal(a, b))
			}
		}
	}
	return err
}

func (f *inflicter) awake(node string) bool { return !f.down[node] && !f.cluster.Frozen(node) }

// hold starts no more work, and keeps all the faults that are in force until the
// work in flight has ended, but for commands whose own daemon is frozen.
func (f *inflicter) hold() {
	f.gate.Lock()
	defer f.gate.Unlock()
	f.note("HOLD")
	f.await(func() string {
		f.mu.Lock()
		defer f.mu.Unlock()
		for node, commands := range f.inFlight {
			if commands > 0 && !f.cluster.Frozen(node) {
				return "a command on " + node + " waits for a heal"
			}
		}
		return ""
	})
	f.awaitIdleWorkers()
	f.awaitAnswers()
	f.count("holds", 1)
}

// awaitAnswers waits for an answer from each node that is sure to reach a copy of every
// replicated shard: the hub is awake, and can relay between the nodes that it reaches.
func (f *inflicter) awaitAnswers() {
	reached := slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		link := [2]string{min(hub, node), max(hub, node)}
		return !f.awake(hub) || !f.awake(node) || f.cuts[link] > 0
	})
	for _, count := range f.losses {
		if count > 0 {
			return // then nothing is sure
		}
	}
	for _, s := range shards {
		if s.replica != "" && !slices.ContainsFunc(s.nodes, func(node string) bool { return slices.Contains(reached, node) }) {
			return
		}
	}
	for i, node := range reached {
		q := byRegion(f.tables, i)
		f.await(func() string { return f.judge(node, q, f.edgedNow(node, "", q.args()...)) })
	}
	f.count("holds in which replicas had to answer", 1)
}

// awaitAwake waits until pending has nothing to say of any node that is awake.
func (f *inflicter) awaitAwake(pending func(node string) string) {
	for _, node := range nodes {
		f.await(func() string {
			f.checkRunning()
			if !f.awake(node) {
				return ""
			}
			return pending(node)
		})
	}
}

func status(ctx context.Context, dir string) (api.Status, error) {
	client, err := api.NewClient(dir)
	if err != nil {
		return api.Status{}, err
	}
	return client.Status(ctx)
}

func (f *inflicter) unready(node string) string {
	if _, err := status(f.ctx, f.cluster.Dir(node)); err != nil {
		return fmt.Sprint(node, " is not ready: ", err)
	}
	return ""
}

// awaitQueries waits until so many have ended, unless they may all be waiting for a thaw.
func (f *inflicter) awaitQueries(count int) {
	f.await(func() string {
		if f.tally()[asked] >= count || slices.ContainsFunc(nodes, f.cluster.Frozen) {
			return ""
		}
		return "too few queries end"
	})
}

// awaitIdleWorkers waits until no node holds anything for a job. It is for when
// every initiator has ended its jobs, or is dead or frozen.
func (f *inflicter) awaitIdleWorkers() {
	f.awaitAwake(func(node string) string {
		if held := heldForJobs(f.ctx, f.cluster, node); held != "" {
			return node + " has no job to work on, and " + held
		}
		return ""
	})
}

// heldForJobs returns the first thing that a node is found to hold for any job, or "".
func heldForJobs(ctx context.Context, c *testbed.Cluster, node string) string {
	if s, err := status(ctx, c.Dir(node)); err != nil {
		return "gives no status: " + err.Error()
	} else if s.Jobs > 0 {
		return "still keeps slots for one"
	}
	scratch, process := filepath.Join(c.Dir(node), "state", "work"), fmt.Sprint("/proc/", c.PID(node))
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		return "still has the scratch file " + left[0].Name()
	}
	open, _ := filepath.Glob(process + "/fd/*")
	for _, descriptor := range open {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, scratch+"/") {
			return "still has " + path + " open"
		}
	}
	threads, _ := filepath.Glob(process + "/task/*/children")
	for _, thread := range threads {
		if children, _ := os.ReadFile(thread); len(children) > 0 {
			return "still runs the process " + string(children)
		}
	}
	return ""
}

// checkRunning gives the run up if a daemon has ended that was not killed.
func (f *inflicter) checkRunning() {
	for _, node := range nodes {
		if !f.down[node] && f.cluster.PID(node) == 0 {
			log := f.log(node)
			from := max(0, len(log)-2000)
			if crash := crashed.FindStringIndex(log); crash != nil {
				from = crash[0]
			}
			f.fail("the daemon of %s ended by itself:\n%.4000s", node, log[from:])
			f.giveUp()
		}
	}
}

var crashed = regexp.MustCompile(`(?m)^.*(panic|fatal error|SIGSEGV|SIGABRT)`)

// checkDaemons also finds a panic that was recovered, or that a kill came just after.
func (f *inflicter) checkDaemons() {
	f.checkRunning()
	for _, node := range nodes {
		log := f.log(node)
		if crash := crashed.FindStringIndex(log); crash != nil {
			f.fail("the daemon of %s crashed:\n%.4000s", node, log[crash[0]:])
		}
	}
}
