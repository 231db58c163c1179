package tasks

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/partition"
)

// picky notes its unit, and fails on the word "bad".
var (
	picky      = oneSlot + shell("picky", `echo "$EDGED_UNIT" >> ran; x=$(cat); [ "$x" != bad ] && echo "$x"`)
	pickyStage = job.Stage{Command: "picky"}
	resume     = job.Request{Resume: true}
)

// awaitTick waits until a file that changes gets a later time than any that has changed so far.
func (n *node) awaitTick() {
	n.t.Helper()
	now := func() time.Time {
		n.touch("tick", "x")
		info, err := os.Stat(filepath.Join(n.dir, "tick"))
		must(n.t, err)
		return info.ModTime()
	}
	before := now()
	n.await("the clock of files moves", func() bool { return now().After(before) })
}

// forge gives a file other content, and leaves its time as it was, as cp -p may.
func (n *node) forge(path, content string) {
	n.t.Helper()
	info, err := os.Stat(path)
	must(n.t, err)
	n.awaitTick()
	must(n.t, os.WriteFile(path, []byte(content), 0o600))
	must(n.t, os.Chtimes(path, info.ModTime(), info.ModTime()))
}

func TestAResumedJobRunsTheInputsThatHaveChanged(t *testing.T) {
	home := startCluster(t, plain("home", picky))[0]
	spec := newJob(t, tree{"grown": "one", "forged": "old", "same": "same", "torn": "bad"}, pickyStage)
	spec.Attempts, spec.Gather = 1, &job.Gather{File: "all"}
	home.finish(job.Request{Spec: spec}, job.Failed)
	tree{"grown": "one more", "torn": "mended"}.write(t, spec.Input)
	home.forge(filepath.Join(spec.Input, "forged"), "new")
	home.touch("ran", "")
	s := home.finish(resume, job.Done)
	tree{"forged.out": "new\n", "grown.out": "one more\n", "same.out": "same\n", "torn.out": "mended\n", "all": "new\none more\nsame\nmended\n"}.wantIn(t, spec.Output)
	if ran := slices.Sorted(slices.Values(home.ran())); s.Earlier != 1 || !slices.Equal(ran, []string{"forged", "grown", "torn"}) {
		t.Errorf("ran %q, and got %+v", ran, s)
	}
}

func TestAChunkedFileThatHasChangedIsCutAgain(t *testing.T) {
	home := startCluster(t, plain("home", picky))[0]
	spec := newJob(t, tree{"log": "one\nbad\nthree\nfour\n", "emptied": "x\n"}, pickyStage)
	spec.Cut, spec.Gather = &partition.Cut{Records: 1}, &job.Gather{File: "all"}
	home.finish(job.Request{Spec: spec}, job.Failed)
	tree{"log": "zero\none\n", "emptied": ""}.write(t, spec.Input)
	home.finish(resume, job.Done)
	tree{"log.000001.out": "zero\n", "log.000002.out": "one\n", "all": "zero\none\n"}.wantIn(t, spec.Output)
}

func TestAnInputThatChangesWhileTheJobRunsIsRunAgain(t *testing.T) {
	for name, c := range map[string]struct {
		worker int
		cut    *partition.Cut
		want   tree
	}{
		"at home":     {0, nil, tree{"a.out": "NEW\n"}},
		"on a worker": {1, nil, tree{"a.out": "NEW\n"}},
		"in chunks":   {1, &partition.Cut{Records: 1}, tree{"a.000001.out": "NEW\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			members := []member{plain("home", idle), plain("a", idle)}
			members[c.worker].config = gated
			nodes := startCluster(t, members...)
			spec := newJob(t, tree{"a": strings.Repeat("old\n", 8)}, upperStage)
			spec.Cut, spec.Gather = c.cut, &job.Gather{File: "all"}
			status := nodes[0].detach(spec)
			nodes[c.worker].awaitRun()
			tree{"a": "new\n"}.write(t, spec.Input)
			nodes[c.worker].touch("go", "")
			nodes[0].awaitEnd(status, job.Done)
			c.want["all"] = "NEW\n"
			c.want.wantIn(t, spec.Output)
		})
	}
}

func TestAnInputThatChangesDuringTheGatherStepIsGatheredAgain(t *testing.T) {
	home := startCluster(t, plain("home", gated+shell("copy", "cat")))[0]
	spec := newJob(t, tree{"a": "old"}, job.Stage{Command: "copy"})
	spec.Gather = &job.Gather{File: "all", Stage: &upperStage}
	status := home.detach(spec)
	home.awaitRun()
	tree{"a": "newer"}.write(t, spec.Input)
	home.touch("go", "")
	home.awaitEnd(status, job.Done)
	tree{"a.out": "newer", "all": "NEWER"}.wantIn(t, spec.Output)
}

func TestAnInputThatNeverRestsFailsTheJob(t *testing.T) {
	home := startCluster(t, plain("home", shell("grow", `cat; [ "$EDGED_UNIT" != live ] || echo more >> "$1"`)))[0]
	spec := newJob(t, tree{"live": "x\n", "still": "y\n"})
	spec.Stages = []job.Stage{{Command: "grow", Args: []string{filepath.Join(spec.Input, "live")}}}
	if s := home.finish(job.Request{Spec: spec}, job.Failed); s.Failed != 1 || s.Failures[0].Unit != "live" || !strings.Contains(s.Failures[0].Why, "kept changing") {
		t.Errorf("got %+v", s)
	}
}

func TestAnInputMayBeTakenAwayOnceItIsRead(t *testing.T) {
	home := startCluster(t, plain("home", shell("eat", `cat; rm "$1/$EDGED_UNIT"`)))[0]
	spec := newJob(t, words(3))
	spec.Stages = []job.Stage{{Command: "eat", Args: []string{spec.Input}}}
	home.do(spec)
	words(3).after(strings.Clone).wantIn(t, spec.Output)
}

func TestAJobWhoseInputsAreAllGoneIsNotDone(t *testing.T) {
	home := startCluster(t, plain("home", picky))[0]
	spec := newJob(t, tree{"a": "bad"}, pickyStage)
	home.finish(job.Request{Spec: spec}, job.Failed)
	must(t, os.Remove(filepath.Join(spec.Input, "a")))
	_, err := home.try(t.Context(), resume)
	wantFault(t, err, fault.Invalid, "has no files now", "Mount")
}

// writeUnstamped writes an interrupted job as edged did before it noted each output's input.
func (n *node) writeUnstamped(spec job.Spec, entries ...string) {
	spec, err := spec.Resolve()
	must(n.t, err)
	record, err := state.EncodeLine(struct {
		V      int        `json:"v"`
		Spec   job.Spec   `json:"spec"`
		Status job.Status `json:"status"`
	}{1, spec, job.Status{ID: "old", State: job.Interrupted}})
	must(n.t, err)
	var log string
	for _, e := range entries {
		log += fmt.Sprintf("%08x %s\n", crc32.ChecksumIEEE([]byte(e)), e)
	}
	tree{"old/job.json": string(record), "old/log": log}.write(n.t, string(n.jobs.journal))
	n.awaitTick()
}

func TestAJournalWithNoStampsGoesByTheOutputsTimes(t *testing.T) {
	home := startCluster(t, plain("home", picky))[0]
	spec := newJob(t, tree{"changed": "old", "same": "same", "todo": "bad"}, pickyStage)
	spec.Attempts = 1
	tree{"changed.out": "old\n", "same.out": "same\n"}.write(t, spec.Output)
	home.writeUnstamped(spec, `made T1 "changed.out"`, `made T2 "same.out"`)
	home.forge(filepath.Join(spec.Input, "changed"), "new")
	home.finish(resume, job.Failed)
	tree{"todo": "done"}.write(t, spec.Input)
	home.finish(resume, job.Done)
	tree{"changed.out": "new\n", "same.out": "same\n", "todo.out": "done\n"}.wantIn(t, spec.Output)
	if ran := home.ran(); !slices.Equal(ran, []string{"changed", "todo", "todo"}) {
		t.Errorf("ran %q", ran)
	}

	// Under follow an output may have been taken away, and the journal's time stands for it.
	spec = newJob(t, tree{"changed": "old", "same": "same"}, pickyStage)
	spec.Follow = true
	home.writeUnstamped(spec, `made T1 "changed.out"`, `made T2 "same.out"`)
	home.forge(filepath.Join(spec.Input, "changed"), "new")
	home.finish(job.Request{Resume: true, ID: "old", Detach: true}, job.Running)
	home.await("both are done", func() bool { return home.jobs.running("old").status.snapshot().Done == 2 })
	_, err := home.Cancel("old")
	must(t, err)
	tree{"changed.out": "new\n"}.wantIn(t, spec.Output)
}

func (n *node) awaitOutput(spec job.Spec, name, want string) {
	n.t.Helper()
	n.await(name+" has "+want, func() bool {
		got, _ := os.ReadFile(filepath.Join(spec.Output, name))
		return string(got) == want
	})
}

func TestFollowingRunsANewFileThatTakesAnOldName(t *testing.T) {
	testenv.Long(t)
	home := startCluster(t, plain("home", upper))[0]
	spec := newJob(t, tree{"kept": "one", "taken": "one"}, upperStage)
	spec.Follow = true
	status := home.detach(spec)
	home.await("both are done", func() bool { return status().Done == 2 })
	must(t, os.Remove(filepath.Join(spec.Output, "taken.out")))
	must(t, os.Remove(filepath.Join(spec.Input, "taken")))
	tree{"taken": "two"}.write(t, spec.Input)
	home.forge(filepath.Join(spec.Input, "kept"), "two")
	home.awaitOutput(spec, "taken.out", "TWO")
	home.awaitOutput(spec, "kept.out", "TWO")
	if s, err := home.Cancel(status().ID); err != nil || s.Done != 4 || s.Failed != 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestFollowingNeverMixesTwoVersionsOfAFile(t *testing.T) {
	home := startCluster(t, plain("home", strings.Replace(gated, "tr a-z A-Z", "tr -s ab", 1)))[0]
	// More than a pipe holds, so that it is half read when it is written.
	const size = 1 << 20
	spec := newJob(t, tree{"f": strings.Repeat("a", size)}, upperStage)
	spec.Follow = true
	status := home.detach(spec)
	home.awaitRun()
	home.forge(filepath.Join(spec.Input, "f"), strings.Repeat("b", size+1))
	home.touch("go", "")
	home.awaitOutput(spec, "f.out", "b")
	if s, err := home.Cancel(status().ID); err != nil || s.Units != 1 || s.Failed != 0 {
		t.Errorf("got %+v, %v", s, err)
	}
}
