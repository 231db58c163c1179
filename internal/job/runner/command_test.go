package runner

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/edged/edged/internal/job"
)

var errBroken = errors.New("broken")

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

var brokenWriter = writerFunc(func([]byte) (int, error) { return 0, errBroken })

func brokenReader() io.Reader {
	return io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errBroken))
}

func script(text string) job.Command {
	return job.Command{Name: "test", Run: []string{"sh", "-c", text, "sh", job.ArgsPlaceholder}}
}

func runCommand(t *testing.T, c job.Command, dir string, call Call) (string, error) {
	t.Helper()
	var out bytes.Buffer
	if call.Stdout == nil {
		call.Stdout = &out
	}
	scratch := t.TempDir()
	err := Command(t.Context(), c, dir, scratch, call)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("%v is left in scratch", left)
	}
	return out.String(), err
}

func wantFailure(t *testing.T, err error, status int, why string) (stderr string) {
	t.Helper()
	f, ok := errors.AsType[*Failure](err)
	if !ok || f.Status != status || f.Why != why {
		t.Fatalf("got %#v, want status %d and %q", err, status, why)
	}
	return f.Stderr
}

// witness makes a named pipe, alive, in dir. A script opens it and writes a line
// with hold. The function that is returned waits until all who hold it are dead.
func witness(t *testing.T, dir string) (held *bufio.Reader, wait func()) {
	path := filepath.Join(dir, "alive")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	in, errIn := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	own, errOwn := os.OpenFile(path, os.O_WRONLY, 0)
	if err := errors.Join(errIn, errOwn, in.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		t.Fatal(err)
	}
	return bufio.NewReader(in), func() {
		defer in.Close()
		own.Close()
		if _, err := io.ReadAll(in); err != nil {
			t.Errorf("a process lives on: %v", err)
		}
	}
}

const hold = "exec 9>alive; sleep 100 >/dev/null & echo >&9; "

func TestCommandGetsItsCall(t *testing.T) {
	t.Setenv("EDGED_JOIN_TOKEN", "secret")
	dir := t.TempDir()
	got, err := runCommand(t, script(`cat; printf '[%s]' "$@"; env | grep ^EDGED_ | grep -vxF "EDGED_TMPDIR=$TMPDIR"; pwd; mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a`), dir,
		Call{Unit: "a b;.txt", Args: []string{"$HOME", "{args}", "a b"}, Stdin: strings.NewReader("in")})
	if want := "in[$HOME][{args}][a b]EDGED_UNIT=a b;.txt\n" + dir + "\n"; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestCommandStreams(t *testing.T) {
	large := strings.Repeat("0123456789", 500_000)
	for text, want := range map[string]string{"cat": large, "head -c 3": "012", "true": ""} {
		got, err := runCommand(t, script(text), "", Call{Stdin: strings.NewReader(large), MaxOutput: int64(len(large))})
		if got != want || err != nil {
			t.Errorf("%s gave %d bytes and %v", text, len(got), err)
		}
	}
	for _, call := range []Call{{Stdin: brokenReader()}, {Stdin: strings.NewReader("x"), Stdout: brokenWriter}} {
		if _, err := runCommand(t, script("cat; true"), "", call); !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCommandFailures(t *testing.T) {
	_, err := runCommand(t, script(`yes é | head -c 9000 >&2; printf '\377end' >&2; exit 3`), "", Call{})
	if stderr := wantFailure(t, err, 3, "exit status 3"); len(stderr) > maxStderr || !strings.HasSuffix(stderr, "é\n?end") {
		t.Errorf("got %q", stderr)
	}
	_, err = runCommand(t, script("kill -TERM $$"), "", Call{})
	wantFailure(t, err, -1, "killed by SIGTERM")
	_, err = runCommand(t, job.Command{Name: "cat", Run: []string{"cat"}}, "", Call{Args: []string{"-n"}})
	wantFailure(t, err, -1, "the command cat takes no arguments on this node")
	_, err = runCommand(t, job.Command{Run: []string{"./absent"}}, t.TempDir(), Call{})
	wantFailure(t, err, -1, "could not start: ./absent: no such file or directory")
}

func TestProcessGroupEnds(t *testing.T) {
	for _, c := range []struct {
		then, why string
		owner     time.Duration
		call      Call
	}{
		{then: "true"},
		{"wait", "timed out after 200ms", 200 * time.Millisecond, Call{Timeout: time.Hour}},
		{"wait", "timed out after 200ms", time.Hour, Call{Timeout: 200 * time.Millisecond}},
		{"yes", "wrote more than 1 MiB", 0, Call{MaxOutput: 1 << 20}},
	} {
		dir, command := t.TempDir(), script(hold+c.then)
		command.Timeout = c.owner
		_, wait := witness(t, dir)
		if _, err := runCommand(t, command, dir, c.call); c.why != "" {
			wantFailure(t, err, -1, c.why)
		} else if err != nil {
			t.Error(err)
		}
		wait()
	}
}

func TestCancelGivesItsCause(t *testing.T) {
	dir := t.TempDir()
	_, wait := witness(t, dir)
	ctx, cancel := context.WithCancelCause(t.Context())
	out := writerFunc(func(p []byte) (int, error) { cancel(errBroken); return len(p), nil })
	if err := Command(ctx, script(hold+"echo; wait"), dir, dir, Call{Stdout: out}); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
	wait()
}

func TestDrainTakesWhatIsLeftInAnOpenPipe(t *testing.T) {
	from, held, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	defer held.Close()
	if _, err := held.WriteString("last words"); errors.Join(err, from.SetDeadline(time.Now())) != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	drain(&got, from)
	if got.String() != "last words" {
		t.Errorf("got %q", got.String())
	}
}

func TestProcessesDieWithTheDaemonOrAtItsNextStart(t *testing.T) {
	if dir := os.Getenv("RUNNER_TEST_DAEMON"); dir != "" {
		text := os.Getenv("RUNNER_TEST_SCRIPT")
		// The script reads its input first, which comes only once it is tied.
		t.Fatal(Command(t.Context(), script("cat; "+text+hold+"wait"), dir, dir+"/work", Call{}))
	}
	killDaemon(t, "", func(string) {})
	killDaemon(t, detached(""), Clean)
}

// killDaemon kills a process in mid-command, and wants none of its own left after then.
func killDaemon(t *testing.T, text string, then func(scratch string)) {
	dir := t.TempDir()
	held, wait := witness(t, dir)
	daemon := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	daemon.Env = append(os.Environ(), "RUNNER_TEST_DAEMON="+dir, "RUNNER_TEST_SCRIPT="+text)
	if err := daemon.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := held.ReadString('\n'); err != nil {
		t.Error(err)
	}
	_ = daemon.Process.Kill()
	_ = daemon.Wait()
	then(dir + "/work")
	wait()
}

func TestInstalled(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(dir+"/yes", nil, 0o700), os.WriteFile(dir+"/no", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for program, want := range map[string]bool{"sh": true, "./yes": true, "./no": false, "./": false, "edged-absent": false} {
		if err := Installed(job.Command{Run: []string{program}}, dir); (err == nil) != want {
			t.Errorf("%s: %v", program, err)
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		if err := Command(b.Context(), job.Command{Run: []string{"cat"}}, dir, dir, Call{Stdin: strings.NewReader("x")}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestACommandIsKilledFirstWhenMemoryRunsOut(t *testing.T) {
	// It has its input only once it has been marked.
	out, err := runCommand(t, script("read line; cat /proc/self/oom_score_adj"), t.TempDir(), Call{Stdin: strings.NewReader("\n")})
	if out != "1000\n" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}
