package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// asEdged makes the test binary act as edged, so that tests need no build step.
	asEdged = "EDGED_TEST_AS_COMMAND"
	// testTimeout is a wait that only a fault can explain.
	testTimeout = time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(asEdged) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// syncBuffer can be read while a process writes it.
type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *syncBuffer) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *syncBuffer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is one run of edged. It does not outlive its test.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	exited         chan struct{}
}

// command prepares a run of edged. Change its cmd, if need be, before it starts.
func command(t testing.TB, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	p := &process{t: t, cmd: exec.Command(self, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	// A test that times out runs no clean-up.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// EDGED_DIR keeps a run with no --dir away from any real member on the machine.
	p.cmd.Env = append(os.Environ(), asEdged+"=1", "EDGED_DIR="+t.TempDir(), "EDGED_JOIN_TOKEN=",
		"GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return p
}

// edged runs a command to its end.
func edged(t testing.TB, args ...string) result {
	t.Helper()
	return command(t, args...).start().wait()
}

// env sets variables, each written as NAME=VALUE.
func (p *process) env(variables ...string) *process {
	p.cmd.Env = append(p.cmd.Env, variables...)
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	must(p.t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // the exit code is in ProcessState
	}()
	p.t.Cleanup(p.kill)
	return p
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(s))
	return p
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(testTimeout):
		// SIGQUIT makes it print where it hangs.
		<-p.signal(syscall.SIGQUIT).exited
		p.t.Fatalf("edged %q hangs:\n%s", p.cmd.Args[1:], &p.stderr)
	}
	return result{t: p.t, args: p.cmd.Args[1:], stdout: p.stdout.String(), stderr: p.stderr.String(), code: p.cmd.ProcessState.ExitCode()}
}

// awaitLog waits until standard error holds the text.
func (p *process) awaitLog(text string) {
	p.t.Helper()
	eventually(p.t, "the log says "+text, func() bool { return strings.Contains(p.stderr.String(), text) })
}

// result is what a finished command did. The code is -1 if a signal killed it.
type result struct {
	t              testing.TB
	args           []string
	stdout, stderr string
	code           int
}

// ok requires exit code 0, and returns standard output.
func (r result) ok() string {
	r.t.Helper()
	if r.code != 0 {
		r.t.Fatalf("edged %q exited %d:\n%s", r.args, r.code, r.stderr)
	}
	return r.stdout
}

// fails expects the exit code, nothing on standard output, and each of the texts
// on standard error.
func (r result) fails(code int, texts ...string) {
	r.t.Helper()
	if r.code != code || r.stdout != "" {
		r.t.Errorf("edged %q exited %d, want %d\nstdout: %s\nstderr: %s", r.args, r.code, code, r.stdout, r.stderr)
	}
	r.says(texts...)
}

// says expects each of the texts on standard error.
func (r result) says(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stderr, text) {
			r.t.Errorf("edged %q did not say %q:\n%s", r.args, text, r.stderr)
		}
	}
}

// rows decodes what a command printed with --format json.
func rows[Row any](r result) []Row {
	r.t.Helper()
	var decoded []Row
	if err := json.Unmarshal([]byte(r.ok()), &decoded); err != nil {
		r.t.Fatalf("edged %q: %v in\n%s", r.args, err, r.stdout)
	}
	return decoded
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	tick := time.NewTicker(25 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(testTimeout); !condition(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
