package runner

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestAnOutputIsWholeOnlyWhenItsLastWriterEnds(t *testing.T) {
	large := strings.Repeat("0123456789", 50_000)
	// Each writer starts only once the script itself has exited.
	const late = `until grep -qs '^State:.Z' /proc/$$/status || [ ! -e /proc/$$ ]; do sleep 0.01; done; `
	for name, text := range map[string]string{
		"in the background":  `exec 4<&0; (` + late + `cat <&4) &`,
		"in a new session":   `exec 4<&0; (` + late + `exec setsid cat <&4) &`,
		"behind a last pipe": `cat > $TMPDIR/in; (` + late + `cat $TMPDIR/in) | cat &`,
	} {
		if got, err := runCommand(t, script(text), "", Call{Stdin: strings.NewReader(large)}); got != large || err != nil {
			t.Errorf("a writer %s gave %d bytes and %v", name, len(got), err)
		}
	}
}

func TestAWriterThatNeverEndsFailsItsUnit(t *testing.T) {
	for _, start := range []string{"sleep 100 &", "setsid sleep 100 &"} {
		dir := t.TempDir()
		_, wait := witness(t, dir)
		_, err := runCommand(t, script("exec 9>alive; echo half; "+start), dir, Call{Timeout: 500 * time.Millisecond})
		wantFailure(t, err, -1, "timed out after 500ms: it had exited, but a process that it started still held its output. End that process, or redirect it to /dev/null.")
		wait()
	}
	// A failure waits for nothing.
	_, err := runCommand(t, script("sleep 100 & exit 3"), "", Call{})
	wantFailure(t, err, 3, "exit status 3")
}

// detached starts a process in a session of its own, and goes on once that has begun.
func detached(prefix string) string {
	return `exec 9>alive; ` + prefix + ` setsid sh -c ': > began; exec sleep 100' >/dev/null 2>&1 & until [ -e began ]; do sleep 0.01; done; `
}

func TestAChildInANewSessionEndsWithItsUnit(t *testing.T) {
	for name, text := range map[string]string{
		"plain":                   detached(""),
		"with no environment":     detached(`env -i "PATH=$PATH"`),
		"with its files closed":   detached("3<&-"),
		"that is still forking":   "exec 9>alive; setsid -f setsid -f sleep 100 >/dev/null",
		"of a unit that ran long": detached("") + "sleep 1",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			_, wait := witness(t, dir)
			if _, err := runCommand(t, script(text), dir, Call{}); err != nil {
				t.Error(err)
			}
			wait()
		})
	}
}

func TestOnlyTheUnitsOwnProcessesAreEnded(t *testing.T) {
	other := exec.Command("cat")
	in := must(other.StdinPipe())
	out := writerFunc(func(p []byte) (int, error) {
		return len(p), other.Start()
	})
	var echoed bytes.Buffer
	other.Stdout = &echoed
	if _, err := runCommand(t, script("echo"), "", Call{Stdout: out}); err != nil {
		t.Fatal(err)
	}
	must(in.Write([]byte("alive")))
	in.Close()
	if err := other.Wait(); err != nil || echoed.String() != "alive" {
		t.Errorf("a process that began meanwhile gave %q, %v", echoed.String(), err)
	}
}
