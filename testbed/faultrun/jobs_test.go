package faultrun

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/job/runner/runnertest"
)

const (
	outputsMade = "outputs made right"
	unitCount   = 12
	// keptJobs is how many keep their outputs until the end. More would fill the disks.
	keptJobs = 40
)

// signers alone have the second stage, so that units pass between workers. Only they
// start such jobs: another that was cut off would spend a minute waiting for one.
var signers = []string{clinic, north, kiosk}

// jobConfig has commands that leave a scratch file, and take long enough to be worth sending away.
func jobConfig(node string) string {
	config := "[offload]\nslots = 2\n[commands.upper]\nlevel = 0\nrun = ['sh', '-c', 'touch \"$TMPDIR/x\"; sleep 0.4; tr a-z A-Z']\n"
	if slices.Contains(signers, node) {
		config += "[commands.sign]\nlevel = 0\nrun = ['sh', '-c', 'sleep 0.2; cat; echo \"$EDGED_UNIT\"']\n"
	}
	return config
}

type jobs struct {
	*run
	dir, module string

	lock     sync.Mutex
	started  int
	finished []*job
}

// job has its outputs on its initiator's disk.
type job struct {
	node, file, output string
	want               map[string]string
	// seen holds the outputs that have had their names, which acknowledges them.
	seen map[string]bool
}

func newJobs(r *run) *jobs {
	return &jobs{run: r, dir: r.t.TempDir(), module: runnertest.Build(r.t, runnertest.Guest)}
}

// invent makes a job of one command, of one module, or of two stages and a gather step.
// It is public or has its initiator's level.
func (js *jobs) invent(random *rand.Rand, node string) (*job, error) {
	js.lock.Lock()
	js.started++
	name := fmt.Sprint("job", js.started)
	js.lock.Unlock()
	input := filepath.Join(js.dir, name)
	j := &job{node, input + ".toml", filepath.Join(js.cluster.Dir(node), name), map[string]string{}, map[string]bool{}}
	spec := fmt.Sprintf("input = %q\noutput = %q\nlevel = %d\n", input, j.output, random.IntN(2)*int(levels[node]))
	form := random.IntN(6)
	staged := form < 3 && slices.Contains(signers, node)
	switch {
	case staged:
		spec += "[[stages]]\ncommand = 'upper'\n[[stages]]\ncommand = 'sign'\n[gather]\nfile = 'all'\n"
	case form == 3:
		spec += fmt.Sprintf("wasm = %q\nargs = ['upper']\n", js.module)
	default:
		spec += "command = 'upper'\n"
	}
	if err := os.Mkdir(input, 0o700); err != nil {
		return nil, err
	}
	for i := range unitCount {
		// A small unit travels with the messages, and a large one by itself.
		unit, text := fmt.Sprintf("u%02d", i), make([]byte, pick(random, []int{10, 3000, 3000, 150_000}))
		for i := range text {
			text[i] = byte('a' + random.IntN(26))
		}
		j.want[unit+".out"] = strings.ToUpper(string(text))
		if staged {
			j.want[unit+".out"] += unit + "\n"
			j.want["all"] += j.want[unit+".out"]
		}
		if err := os.WriteFile(filepath.Join(input, unit), text, 0o600); err != nil {
			return nil, err
		}
	}
	return j, os.WriteFile(j.file, []byte(spec), 0o600)
}

func (js *jobs) runOne(random *rand.Rand) { js.runAt(random, pick(random, nodes)) }

// runAt sees a job through, as its owner would: by resuming it until it is done.
func (js *jobs) runAt(random *rand.Rand, node string) {
	j, err := js.invent(random, node)
	if err != nil {
		js.fail("cannot make a job: %v", err)
		return
	}
	next := []string{"task", "run", "-f", j.file}
	pending := func() string {
		if next != nil {
			o := js.edged(node, "", next...)
			js.checkOutputs(j)
			if o.code == 0 {
				return ""
			}
			js.checkError("runs of jobs", o)
		}
		pause(js.ctx, time.Second)
		var done bool
		next, done = js.nextStep(j)
		if done {
			return ""
		}
		return j.file + " on " + node + " is not done"
	}
	// Faults may keep it from ending for any time, so its deadline starts with the last heal.
	done := false
	for !done && js.working.Err() == nil {
		done = pending() == ""
	}
	if !done && !js.await(pending) {
		return
	}
	js.checkDone(j)
	js.count("jobs done", 1)
	js.lock.Lock()
	defer js.lock.Unlock()
	js.finished = append(js.finished, j)
	if len(js.finished) > keptJobs {
		js.checkDone(js.finished[0])
		os.RemoveAll(js.finished[0].output)
		js.finished = js.finished[1:]
	}
}

// nextStep returns the command that takes a job further, or none if it is too soon to tell.
func (js *jobs) nextStep(j *job) (command []string, done bool) {
	type row struct{ ID, State, Output string }
	list, o := listed[row](js.run, j.node, "task", "list")
	if o.code != 0 {
		js.checkError("lists of jobs", o)
		return nil, false
	}
	i := slices.IndexFunc(list, func(r row) bool { return r.Output == j.output })
	switch {
	case i < 0:
		return []string{"task", "run", "-f", j.file}, false
	case list[i].State == "interrupted" || list[i].State == "failed":
		js.count("resumes of jobs", 1)
		return []string{"task", "resume", list[i].ID}, false
	}
	return nil, list[i].State == "done"
}

// checkOutputs fails if an output is wrong, or was there and is gone.
func (js *jobs) checkOutputs(j *job) {
	for name, want := range j.want {
		got, err := os.ReadFile(filepath.Join(j.output, name))
		switch {
		case err != nil && j.seen[name]:
			js.fail("an output is lost: %v", err)
		case err != nil:
		case string(got) != want:
			js.fail("a wrong output: %s in %s has %d bytes and should have %d: %s", name, j.output, len(got), len(want), difference(string(got), want))
		case !j.seen[name]:
			j.seen[name] = true
			js.count(outputsMade, 1)
		}
	}
}

// checkDone fails unless the folder has all the outputs and nothing else.
func (js *jobs) checkDone(j *job) {
	js.checkOutputs(j)
	entries, _ := os.ReadDir(j.output) // then it has none
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	if want := slices.Sorted(maps.Keys(j.want)); !slices.Equal(names, want) {
		js.fail("a job is done, and %s has %q in place of %q", j.output, names, want)
	}
}

// checkAll runs a job from each node, and looks at the earlier ones' outputs again.
func (js *jobs) checkAll() {
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() { js.runAt(rand.New(rand.NewPCG(*seed, uint64(100+i))), node) })
	}
	all.Wait()
	for _, j := range js.finished {
		js.checkDone(j)
	}
}
