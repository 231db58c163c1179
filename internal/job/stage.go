package job

import (
	"cmp"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/edged/edged/internal/cluster/pki"
)

const (
	maxArgs     = 256
	maxArgBytes = 64 << 10

	defaultMemory = 128 << 20
	minMemory     = 64 << 10 // one page
	maxMemory     = 4 << 30

	defaultOutput = 1 << 30
	maxOutput     = 16 << 30

	maxRequiredMemory = 1 << 40
	defaultMaxDelay   = time.Second
	maxMaxDelay       = time.Minute
	defaultMinShare   = 0.1
)

// architectures are those of Go for Linux.
var architectures = []string{
	"386", "amd64", "arm", "arm64", "loong64", "mips", "mips64", "mips64le", "mipsle", "ppc64", "ppc64le", "riscv64", "s390x",
}

func (s Stage) withDefaults() Stage {
	if s.Wasm != "" {
		s.Wasm = absolute(s.Wasm)
		s.Name = cmp.Or(s.Name, filepath.Base(s.Wasm))
		s.Timeout = cmp.Or(s.Timeout, DefaultTimeout)
		s.Memory = cmp.Or(s.Memory, defaultMemory)
	}
	s.Name = cmp.Or(s.Name, s.Command)
	s.MaxOutput = cmp.Or(s.MaxOutput, defaultOutput)
	s.Require.MaxDelay = cmp.Or(s.Require.MaxDelay, defaultMaxDelay)
	s.Require.MinShare = cmp.Or(s.Require.MinShare, defaultMinShare)
	return s
}

// Check holds a resolved stage to the limits, so a bound that is unset is an
// error too. Wasm may be any text.
func (s Stage) Check() error { return s.check(nil).err() }

func (s Stage) check(at key) *keyError {
	return cmp.Or(s.checkProgram(at), s.checkBounds(at), s.Require.check(at.With("require")))
}

func (s Stage) checkProgram(at key) *keyError {
	switch args := strings.Join(s.Args, ""); {
	case s.Command == "" && s.Wasm == "":
		return badKey(at.With("command"), "is missing").
			fix(`Name a command that the workers have declared, like command = "ocr", or a module, like wasm = "thumbnail.wasm".`)
	case s.Command != "" && s.Wasm != "":
		return badKey(at.With("wasm"), "cannot go with a command").fix("Keep one of them, or make two stages.")
	case s.Command != "" && pki.CheckName(s.Command) != nil:
		return badKey(at.With("command"), "is %.80q, which cannot be a command's name", s.Command).
			fix("Give the NAME of a [commands.NAME] section in the workers' edged.toml, with no path and no arguments.")
	case !printable(s.Name):
		return badKey(at.With("name"), "is not a usable name").fix("Use 1 to %d bytes of printable text.", maxName)
	case len(s.Args) > maxArgs || len(args) > maxArgBytes:
		return badKey(at.With("args"), "is too long").fix("Keep to %d arguments, of 64 KiB in all.", maxArgs)
	case strings.Contains(args, "\x00"):
		return badKey(at.With("args"), "has a NUL character").fix("Remove it, since no program can be given one.")
	}
	return checkPath(at.With("wasm"), s.Wasm)
}

func printable(name string) bool {
	return name != "" && len(name) <= maxName && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func (s Stage) checkBounds(at key) *keyError {
	switch module := s.Wasm != ""; {
	case (module || s.Timeout != 0) && (s.Timeout < MinTimeout || s.Timeout > MaxTimeout):
		return badKey(at.With("timeout"), "is %s", s.Timeout).fix("Give a time from 1ms to 168h.")
	case !module && s.Memory != 0:
		return badKey(at.With("memory"), "caps only a WASI module").
			fix("Remove it, or move it below [%s] to choose workers that have so much.", at.With("require").Heading())
	case module && (s.Memory < minMemory || s.Memory > maxMemory):
		return badKey(at.With("memory"), "is out of range").fix("Give a size from 64KiB to 4GiB.")
	case s.MaxOutput < 1 || s.MaxOutput > maxOutput:
		return badKey(at.With("max_output"), "is out of range").fix("Give a size above zero and of at most 16GiB.")
	}
	return nil
}

func (r Require) check(at key) *keyError {
	switch {
	case len(r.Tags) > pki.MaxTags:
		return badKey(at.With("tags"), "has %d tags", len(r.Tags)).fix("Keep at most %d, as no node has more.", pki.MaxTags)
	case len(r.Arch) > len(architectures):
		return badKey(at.With("arch"), "has %d names", len(r.Arch)).fix("List each once.")
	case r.Memory < 0 || r.Memory > maxRequiredMemory:
		return badKey(at.With("memory"), "is out of range").fix("Give a size of at most 1TiB.")
	case r.MaxDelay < 0 || r.MaxDelay > maxMaxDelay:
		return badKey(at.With("max_delay"), "is %s", r.MaxDelay).fix("Give a time above zero and of at most 1m.")
	case !(r.MinSpeed >= 0) || math.IsInf(r.MinSpeed, 0):
		return badKey(at.With("min_speed"), "is %v", r.MinSpeed).fix("Give a finite number of 0 or more.")
	case r.MinShare != AnyShare && !isShare(r.MinShare):
		return badShare(at, r.MinShare)
	}
	for _, tag := range r.Tags {
		if pki.CheckTag(tag) != nil {
			return badKey(at.With("tags"), "has %.80q, which cannot be a tag", tag).fix(`Write each like "camera", with no "tag:" before it.`)
		}
	}
	for _, arch := range r.Arch {
		if !slices.Contains(architectures, arch) {
			return badKey(at.With("arch"), "has %.80q, which is not Go's name for an architecture", arch).
				fix(`Write "arm64" for aarch64, "arm" for armv7l or armhf, and "amd64" for x86_64.`)
		}
	}
	return nil
}

func isShare(share float64) bool { return share >= 0 && share <= 1 }

func badShare(require key, share float64) *keyError {
	return badKey(require.With("min_share"), "is %v", share).fix("Give a fraction of at most 1, or 0 for no bound.")
}
