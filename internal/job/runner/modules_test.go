package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"go.uber.org/goleak"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/testenv"
	"github.com/edged/edged/internal/job/runner/runnertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t testing.TB, dir string) *Modules {
	m := must(OpenModules(dir))
	t.Cleanup(m.Close)
	return m
}

func add(t testing.TB, m *Modules, wasm []byte) string {
	hash := fmt.Sprintf("%x", sha256.Sum256(wasm))
	if err := m.Add(hash, bytes.NewReader(wasm)); err != nil {
		t.Fatal(err)
	}
	return hash
}

func load(t testing.TB, wasm []byte) *Module {
	m := open(t, t.TempDir())
	return must(m.Load(t.Context(), add(t, m, wasm), 64<<20))
}

// assemble returns a command with a page of memory and an empty table. Its
// function 0 is _start, and 1 takes an i32. Their bodies are short.
func assemble(start, other string, more ...string) []byte {
	sized := func(s string) string { return string([]byte{byte(len(s))}) + s }
	return []byte("\x00asm\x01\x00\x00\x00" + "\x01" + sized("\x02\x60\x00\x00\x60\x01\x7f\x00") + "\x03" + sized("\x02\x00\x01") +
		"\x04" + sized("\x01\x70\x00\x00") + "\x05" + sized("\x01\x00\x01") + "\x07" + sized("\x02\x06_start\x00\x00\x06memory\x02\x00") +
		strings.Join(more, "") + "\x0a" + sized("\x02"+sized("\x00"+start+"\x0b")+sized("\x00"+other+"\x0b")))
}

func TestGuest(t *testing.T) {
	testenv.Long(t)
	mod := load(t, must(os.ReadFile(runnertest.Build(t, runnertest.Guest))))
	run := func(args string, call Call) (string, error) {
		var out strings.Builder
		call.Args = strings.Fields(args)
		if call.Stdout == nil {
			call.Stdout = &out
		}
		err := mod.Run(t.Context(), call)
		return out.String(), err
	}
	t.Run("concurrent", func(t *testing.T) {
		var runs sync.WaitGroup
		for i := range 8 {
			runs.Go(func() {
				text := strings.Repeat(fmt.Sprint("unit", i), 50_000)
				if got, err := run("upper", Call{Stdin: strings.NewReader(text)}); got != strings.ToUpper(text) || err != nil {
					t.Errorf("got %.20q, %v", got, err)
				}
			})
		}
		runs.Wait()
	})
	t.Run("world", func(t *testing.T) {
		before := time.Now().Unix()
		first, second := strings.Fields(must(run("world", Call{Unit: "u"}))), strings.Fields(must(run("world", Call{})))
		if first[0] != "EDGED_UNIT=u" || first[1] != "false" || must(strconv.ParseInt(first[2], 10, 64)) < before || first[3] == second[3] {
			t.Errorf("got %q, then %q", first, second)
		}
	})
	t.Run("failures", func(t *testing.T) {
		_, err := run("exit 3", Call{})
		if stderr := wantFailure(t, err, 3, "exit status 3"); stderr != "guest exits\n" {
			t.Errorf("got %q", stderr)
		}
		for _, c := range []struct {
			args, why string
			call      Call
		}{
			{"loop", "timed out after 100ms", Call{Timeout: 100 * time.Millisecond}},
			{"sleep 1000h", "timed out after 100ms", Call{Timeout: 100 * time.Millisecond}},
			{"echo", "asked for more than 64 KiB of memory", Call{Memory: 64 << 10}},
			{"flood", "wrote more than 1 MiB", Call{MaxOutput: 1 << 20}},
		} {
			_, err := run(c.args, c.call)
			wantFailure(t, err, -1, c.why)
		}
		for memory, text := range map[int64]string{4 << 30: "64 MiB", 20e6: "20 MB"} {
			_, err := run("alloc", Call{Memory: memory})
			wantFailure(t, err, 2, "exit status 2, after it asked for more than "+text+" of memory")
		}
		must(run("alloc 30", Call{}))
	})
	t.Run("broken streams", func(t *testing.T) {
		for _, call := range []Call{{Stdin: brokenReader()}, {Stdin: strings.NewReader("x"), Stdout: brokenWriter}} {
			if _, err := run("echo", call); !errors.Is(err, errBroken) {
				t.Errorf("got %v", err)
			}
		}
	})
	t.Run("cancel and close", func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		out := writerFunc(func(p []byte) (int, error) { cancel(errBroken); return len(p), nil })
		if err := mod.Run(ctx, Call{Args: []string{"flood"}, Stdout: out}); !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
		var closing sync.WaitGroup
		out = func(p []byte) (int, error) { closing.Go(mod.modules.Close); return len(p), nil }
		if _, err := run("flood", Call{Stdout: out}); !errors.Is(err, errClosed) {
			t.Errorf("got %v", err)
		}
		closing.Wait()
	})
}

func TestRunawaysFailAlone(t *testing.T) {
	const (
		loop, again  = "\x03\x40", "\x0c\x00\x0b"
		lower        = "\x20\x00\x41\x01\x6b\x10\x01" // other(n - 1)
		untilRefused = "\x41\x7f\x47\x0d\x00\x0b\x00" // and then it traps
		timedOut     = "timed out after 100ms"
	)
	defer func() { newRuntimeConfig = wazero.NewRuntimeConfig }()
	engines := []func() wazero.RuntimeConfig{wazero.NewRuntimeConfig}
	// The interpreter polls the stop flag as a plain word, which the race detector would report.
	if info, _ := debug.ReadBuildInfo(); !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		engines = append(engines, wazero.NewRuntimeConfigInterpreter)
	}
	for _, newRuntimeConfig = range engines {
		for name, c := range map[string]struct {
			wasm []byte
			why  string
		}{
			"loop":              {assemble(loop+again, ""), timedOut},
			"loop at start":     {assemble(loop+again, "", "\x08\x01\x00"), timedOut},
			"2^60 calls":        {assemble("\x41\x3c\x10\x01", "\x20\x00\x04\x40"+lower+lower+"\x0b"), timedOut},
			"fills":             {assemble(loop+"\x41\x00\x41\x00\x41\x80\x80\x04\xfc\x0b\x00"+again, ""), timedOut},
			"endless recursion": {assemble("\x10\x00", ""), "crashed: stack overflow"},
			"memory":            {assemble(loop+"\x41\x01\x40\x00"+untilRefused, ""), "crashed: unreachable, after it asked for more than 64 MiB of memory"},
			"table":             {assemble(loop+"\xd0\x70\x41\x80\x80\x04\xfc\x0f\x00"+untilRefused, ""), "crashed: unreachable, after it asked for a table past its limit"},
			"refused for ever":  {assemble(loop+"\x41\x80\x10\x40\x00\x1a"+again, ""), timedOut},
			"trap":              {assemble("\x00", ""), "crashed: unreachable"},
		} {
			t.Run(name, func(t *testing.T) {
				var call Call
				if c.why == timedOut {
					call.Timeout = 100 * time.Millisecond
				}
				mod, done := load(t, c.wasm), make(chan error)
				go func() { done <- mod.Run(t.Context(), call) }()
				runtime.GC() // hangs if the module cannot be preempted
				wantFailure(t, <-done, -1, c.why)
			})
		}
	}
}

func TestNotACommand(t *testing.T) {
	m, good := open(t, t.TempDir()), assemble("", "")
	for want, wasm := range map[string][]byte{
		"not WebAssembly":    []byte("\x7fELF"),
		"a component":        []byte("\x00asm\x0d\x00\x01\x00"),
		"cut short":          good[:len(good)-2],
		"no function _start": bytes.Replace(good, []byte("_start"), []byte("_other"), 1),
		`"f" from "go"`:      assemble("", "", "\x02\x08\x01\x02go\x01f\x00\x00"),
		"damaged":            assemble("\x41\x00\x24\x00", ""), // sets a global that it lacks
		"invalid function":   assemble("\x1a", ""),
	} {
		_, err := m.Load(t.Context(), add(t, m, wasm), 0)
		if err == nil || fault.From(err).Kind != fault.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAdd(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "modules")
	m, hash := open(t, dir), strings.Repeat("a", 64)
	if _, err := m.Load(t.Context(), hash, 0); !errors.Is(err, fs.ErrNotExist) || m.has(hash) || m.has("..") || m.Add("../x", nil) == nil {
		t.Errorf("a module is there: %v", err)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
	for want, r := range map[string]io.Reader{
		"does not have the hash": strings.NewReader("x"), "broken": brokenReader(), "larger than 64 MiB": bytes.NewReader(make([]byte, MaxModule+1)),
	} {
		if err := m.Add(hash, r); err == nil || !strings.Contains(err.Error(), want) || len(must(os.ReadDir(dir))) > 0 {
			t.Errorf("got %v, want %q and no file", err, want)
		}
	}
}

func TestCompiledOnce(t *testing.T) {
	dir := t.TempDir()
	m := open(t, dir)
	hash := add(t, m, assemble("", ""))
	mods := make([]*Module, 4)
	var loads sync.WaitGroup
	for i := range mods {
		loads.Go(func() { mods[i] = must(m.Load(t.Context(), hash, 0)) })
	}
	loads.Wait()
	for _, mod := range mods {
		if err := mod.Run(t.Context(), Call{}); err != nil || mod.shared != mods[0].shared {
			t.Errorf("a copy was compiled, or was freed early: %v", err)
		}
		mod.Close()
		mod.Close()
	}
	if len(m.loaded) > 0 {
		t.Error("the module is still loaded")
	}

	kept := must(filepath.Glob(filepath.Join(dir, hash, codeFolder, "*", "*")))
	if len(kept) == 0 {
		t.Skip("an interpreter keeps no code")
	}
	before := must(os.Stat(kept[0]))
	must(open(t, dir).Load(t.Context(), hash, 0))
	if !os.SameFile(before, must(os.Stat(kept[0]))) {
		t.Error("the module was compiled again after a restart")
	}
	if err := errors.Join(os.Truncate(kept[0], 40), must(open(t, dir).Load(t.Context(), hash, 0)).Run(t.Context(), Call{})); err != nil {
		t.Errorf("with damaged code: %v", err)
	}
}

func TestLeastRecentlyUsedGoes(t *testing.T) {
	m := open(t, t.TempDir())
	hashes := []string{add(t, m, assemble("", "")), add(t, m, []byte("a")), add(t, m, []byte("b"))}
	must(m.Load(t.Context(), hashes[0], 0))
	for i, hash := range hashes {
		if err := os.Chtimes(filepath.Join(m.dir, hash), time.Time{}, time.Unix(int64(i+1), 0)); err != nil {
			t.Fatal(err)
		}
	}
	m.has(hashes[1])
	m.limit = folderSize(m.dir)
	hashes = append(hashes, add(t, m, []byte("c")))
	if gone := slices.DeleteFunc(slices.Clone(hashes), m.has); !slices.Equal(gone, hashes[2:3]) {
		t.Errorf("%q are gone, of %q", gone, hashes)
	}
}

func BenchmarkModule(b *testing.B) {
	mod := load(b, must(os.ReadFile(runnertest.Build(b, runnertest.Guest))))
	for b.Loop() {
		if err := mod.Run(b.Context(), Call{Stdin: strings.NewReader("x")}); err != nil {
			b.Fatal(err)
		}
	}
}
