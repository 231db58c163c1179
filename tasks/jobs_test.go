package tasks

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner/runnertest"
	"github.com/edged/edged/partition"
	"github.com/edged/edged/tasks/internal/jobwire"
)

var (
	upper      = shell("upper", "tr a-z A-Z")
	upperStage = job.Stage{Command: "upper"}
)

func TestOutputsComeHomeWhateverTheirNamesAndSizes(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", upper), plain("b", upper))
	inputs := words(300)
	for _, name := range []string{"-rf", "a b", "$(touch x)", "new\nline", "caf\xe9", ".hidden", "deep/er/file", "..out", "x.out"} {
		inputs[name] = "odd " + strings.ToValidUTF8(name, "")
	}
	inputs["empty"], inputs["edge"] = "", strings.Repeat("e", jobwire.InlineSize)
	inputs["fetched"], inputs["spilled"] = strings.Repeat("f", jobwire.InlineSize+1), strings.Repeat("spill\n", 2<<20)
	spec := newJob(t, inputs, upperStage)
	must(t, os.Symlink("nowhere", filepath.Join(spec.Input, "dangling")))
	s := c[0].do(spec)
	inputs.after(strings.ToUpper).wantIn(t, spec.Output)
	if runsOn(s, "a") == 0 || runsOn(s, "b") == 0 || runsOn(s, "a")+runsOn(s, "b") != len(inputs) || s.Done != len(inputs) || !strings.Contains(fmt.Sprint(s.Warnings), "dangling") {
		t.Errorf("got %+v", s)
	}
	c[1].awaitIdle()
	c[2].awaitIdle()
}

func TestANodeAloneWorksAtHomeAndSendsNothing(t *testing.T) {
	home := startCluster(t, member{level("home", 2), upper})[0]
	inputs := tree{"small": "s", "large": strings.Repeat("l", 1<<20)}
	spec := newJob(t, inputs, upperStage)
	spec.Output = filepath.Join(spec.Input, "out")
	home.do(spec)
	// The second time, the outputs inside the input are no inputs.
	spec.Existing = job.Skip
	if s := home.do(spec); s.Units != 2 || s.Earlier != 2 {
		t.Errorf("got %+v", s)
	}
	inputs.after(strings.ToUpper).wantIn(t, spec.Output)
	if entries, _, _ := home.audit.Entries(); len(entries) > 0 {
		t.Errorf("audited %+v", entries)
	}
}

func TestAForecastWarnsOfOutputsThatAreInTheWay(t *testing.T) {
	home := startCluster(t, plain("home", upper))[0]
	spec := newJob(t, tree{"a": "x", "b": "y"}, upperStage)
	spec.Gather = &job.Gather{File: "all"}
	there := tree{"a.out": "mine", "all": "mine"}
	there.write(t, spec.Output)
	f, err := home.Forecast(t.Context(), spec)
	must(t, err)
	if f.Problem != nil || len(f.Choices) != 1 || f.Units != 2 || f.Bytes != 2 ||
		!strings.Contains(fmt.Sprint(f.Warnings), "already has a.out, all, which a real run will not replace. Pass --skip-existing") {
		t.Errorf("got %+v", f)
	}
	there.wantIn(t, spec.Output)

	spec.Gather.File = "b.out"
	_, err = home.Forecast(t.Context(), spec)
	wantFault(t, err, fault.Invalid, "is also a unit's output")
}

func TestExistingOutputsAreNeverReplacedUnasked(t *testing.T) {
	home := startCluster(t, plain("home", upper+shell("sneak", `echo mine > "$1"; cat`)))[0]
	spec := newJob(t, tree{"a": "x", "b": "y"}, upperStage)
	tree{"a.out": "mine"}.write(t, spec.Output)
	_, err := home.try(t.Context(), job.Request{Spec: spec})
	wantFault(t, err, fault.Invalid, "already has a.out", "--overwrite")
	tree{"a.out": "mine"}.wantIn(t, spec.Output)
	spec.Existing = job.Skip
	home.do(spec)
	tree{"a.out": "mine", "b.out": "Y"}.wantIn(t, spec.Output)
	spec.Existing = job.Overwrite
	if s := home.do(spec); !strings.Contains(fmt.Sprint(s.Warnings), "replacing") {
		t.Errorf("warned of %q", s.Warnings)
	}
	tree{"a.out": "X", "b.out": "Y"}.wantIn(t, spec.Output)

	// Nor is one that appears while the job runs.
	spec = newJob(t, tree{"a": "x"})
	spec.Stages = []job.Stage{{Command: "sneak", Args: []string{filepath.Join(spec.Output, "a.out")}}}
	if s := home.finish(job.Request{Spec: spec}, job.Failed); s.Failures[0].Why != "a.out is already there" {
		t.Errorf("got %+v", s.Failures)
	}
	tree{"a.out": "mine\n"}.wantIn(t, spec.Output)
}

func TestALinkInTheOutputLeadsNowhereOutside(t *testing.T) {
	home := startCluster(t, plain("home", upper))[0]
	spec, outside := newJob(t, tree{"sub/a": "x", "b": "y", strings.Repeat("n", 254): "z"}, upperStage), t.TempDir()
	must(t, os.Mkdir(spec.Output, 0o700))
	must(t, os.Symlink(outside, filepath.Join(spec.Output, "sub")))
	if s := home.finish(job.Request{Spec: spec}, job.Failed); s.Done != 1 || s.Failed != 2 {
		t.Errorf("got %+v", s)
	}
	tree{}.wantIn(t, outside)
}

func TestAFailingUnitFailsAloneAndCanBeMended(t *testing.T) {
	picky := shell("picky", `echo "$EDGED_UNIT" >> ran; read x; [ "$x" != bad ] || { echo "cannot read this" >&2; exit 7; }; echo "$x"`)
	c := startCluster(t, plain("home", idle), plain("a", picky))
	spec := newJob(t, tree{"good": "fine\n", "torn": "bad\n"}, job.Stage{Command: "picky"})
	s := c[0].finish(job.Request{Spec: spec}, job.Failed)
	want := job.Failure{Unit: "torn", Stage: "picky", Node: "a", Status: 7, Why: "exit status 7", Stderr: "cannot read this\n"}
	if !slices.Equal(s.Failures, []job.Failure{want}) || s.Problem.Kind != fault.Failed || len(c[1].ran()) != 4 {
		t.Errorf("got %+v after the runs %q", s, c[1].ran())
	}
	tree{"good.out": "fine\n"}.wantIn(t, spec.Output)

	// An output that has gone is made again.
	must(t, os.Remove(filepath.Join(spec.Output, "good.out")))
	tree{"torn": "mended\n"}.write(t, spec.Input)
	c[0].finish(job.Request{Resume: true}, job.Done)
	tree{"good.out": "fine\n", "torn.out": "mended\n"}.wantIn(t, spec.Output)
	_, err := c[0].try(t.Context(), job.Request{Resume: true, ID: s.ID})
	wantFault(t, err, fault.Invalid, "is done")
	_, err = c[0].try(t.Context(), job.Request{Resume: true, ID: "../" + s.ID})
	wantFault(t, err, fault.Invalid, "no job")
}

func TestStagesPassFromWorkerToWorker(t *testing.T) {
	c := startCluster(t, member{level("home", 1), idle}, member{level("a", 1), upper},
		member{level("b", 1), shell("twice", "sed p") + shell("count", "uniq | wc -l")})
	inputs := words(40)
	inputs["large"] = strings.Repeat("long line\n", 50_000)
	spec := newJob(t, inputs, upperStage, job.Stage{Command: "twice"})
	spec.Gather = &job.Gather{File: "total", Stage: &job.Stage{Command: "count"}}
	c[0].do(spec)
	want := inputs.after(func(s string) string { return strings.Repeat(strings.ToUpper(s), 2) })
	want["total"] = "41\n"
	want.wantIn(t, spec.Output)

	bytes := map[string]int64{}
	entries, _, err := c[1].audit.Entries()
	must(t, err)
	for _, e := range entries {
		bytes[e.To] += e.Bytes
	}
	if bytes["home"] != 0 || bytes["b"] < 500_000 {
		t.Errorf("the first stage's worker sent %v", bytes)
	}
}

func TestChunksHaveTheirHeaderAndAreGatheredInOrder(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", shell("rows", `read head; [ "$head" = id,note ] && cat`)))
	var rows string
	for i := range 25 {
		rows += fmt.Sprintf("%d,\"two\nlines\"\n", i)
	}
	spec := newJob(t, tree{"big.csv": "id,note\n" + rows}, job.Stage{Command: "rows"})
	spec.Input, spec.Cut, spec.Gather = filepath.Join(spec.Input, "big.csv"), &partition.Cut{CSV: true, Records: 2}, &job.Gather{File: "all"}
	s := c[0].do(spec)
	if got, err := os.ReadFile(filepath.Join(spec.Output, "all")); err != nil || string(got) != rows || s.Units != 14 || s.Gathers != 1 {
		t.Errorf("gathered %q of %d units, %v", got, s.Units, err)
	}
}

func TestChunksOfAnotherJobAreNeverTakenForItsOwn(t *testing.T) {
	home := startCluster(t, plain("home", shell("picky", "grep -v bad")))[0]
	spec := newJob(t, tree{"log": "one\nbad\n"}, job.Stage{Command: "picky"})
	spec.Cut = &partition.Cut{Records: 1}
	home.finish(job.Request{Spec: spec}, job.Failed)
	tree{"log": "zero\none\ntwo\n"}.write(t, spec.Input)
	spec.Existing = job.Skip
	_, err := home.try(t.Context(), job.Request{Spec: spec})
	wantFault(t, err, fault.Invalid, "cannot go with split")

	spec.Existing = job.Overwrite
	home.do(spec)
	tree{"log": "short\n"}.write(t, spec.Input)
	if s := home.do(spec); !strings.Contains(fmt.Sprint(s.Warnings), "log.000002.out and any later") {
		t.Errorf("warned of %q", s.Warnings)
	}
}

func TestAGridsValuesStayText(t *testing.T) {
	c := startCluster(t, plain("home", idle), plain("a", shell("show", `printf '%s|' "$@"; cat`)))
	spec := job.Spec{
		Output: t.TempDir(), Stages: []job.Stage{{Command: "show", Args: []string{"n={n}", "{word}"}}},
		Grid: []partition.Axis{
			{Name: "n", Values: []partition.Setting{{Value: "1"}, {Value: "2"}}},
			{Name: "word", Values: []partition.Setting{{Value: "../$(id) {n}", Quoted: true}}},
		},
	}
	c[0].do(spec)
	tree{
		"n=1,word=..%2F%24%28id%29%20%7Bn%7D.out": `n=1|../$(id) {n}|{"n":1,"word":"../$(id) {n}"}` + "\n",
		"n=2,word=..%2F%24%28id%29%20%7Bn%7D.out": `n=2|../$(id) {n}|{"n":2,"word":"../$(id) {n}"}` + "\n",
	}.wantIn(t, spec.Output)
}

func TestFollowingTakesAFileOnlyOnceItIsWhole(t *testing.T) {
	testenv.Long(t)
	home := startCluster(t, plain("home", upper))[0]
	spec := newJob(t, tree{"old": "old", "copy.part": "half"}, upperStage)
	spec.Follow = true
	slow, err := os.Create(filepath.Join(spec.Input, "slow"))
	must(t, err)
	fmt.Fprint(slow, "first, ")
	status := home.detach(spec)
	done := func(n int) { home.await(fmt.Sprint(n, " are done"), func() bool { return status().Done == n }) }
	done(1)
	tree{"new": "new"}.write(t, spec.Input)
	done(2)
	fmt.Fprint(slow, "second")
	must(t, slow.Close())
	done(3)
	s, err := home.Cancel(status().ID)
	if err != nil || s.State != job.Cancelled {
		t.Errorf("got %+v, %v", s, err)
	}
	tree{"old.out": "OLD", "new.out": "NEW", "slow.out": "FIRST, SECOND"}.wantIn(t, spec.Output)
}

func TestAModuleIsSentOnceAndFailsAlone(t *testing.T) {
	c := startCluster(t, member{level("home", 1), idle}, member{level("a", 1), ""})
	guest := runnertest.Build(t, runnertest.Guest)
	for _, bad := range []struct {
		job.Stage
		why string
	}{
		{job.Stage{Args: []string{"loop"}, Timeout: 200 * time.Millisecond}, "timed out"},
		{job.Stage{Args: []string{"alloc"}, Memory: 32 << 20}, "32 MiB of memory"},
		{job.Stage{Args: []string{"flood"}, MaxOutput: 1 << 20}, "more than 1 MiB"},
	} {
		bad.Wasm = guest
		spec := newJob(t, words(1), bad.Stage)
		spec.Attempts = 1
		if s := c[0].finish(job.Request{Spec: spec}, job.Failed); !strings.Contains(s.Failures[0].Why, bad.why) {
			t.Errorf("%v gives %+v", bad.Args, s.Failures)
		}
	}
	spec := newJob(t, words(20), job.Stage{Wasm: guest, Args: []string{"upper"}})
	c[0].do(spec)
	words(20).after(strings.ToUpper).wantIn(t, spec.Output)
	if sent := c[0].sent("module"); len(sent) != 1 {
		t.Errorf("the module was sent %d times", len(sent))
	}

	tree{"text.wasm": "#!/bin/sh\n", "torn.wasm": "\x00asm\x01\x00\x00\x00\x01\x7f"}.write(t, spec.Input)
	_, err := c[0].try(t.Context(), job.Request{Spec: newJob(t, words(1), job.Stage{Wasm: filepath.Join(spec.Input, "text.wasm")})})
	wantFault(t, err, fault.Invalid, "not a WebAssembly module")
	s := c[0].finish(job.Request{Spec: newJob(t, words(1), job.Stage{Wasm: filepath.Join(spec.Input, "torn.wasm")})}, job.Failed)
	wantFault(t, s.Problem, fault.Unreachable, "a cannot run the module")
}
