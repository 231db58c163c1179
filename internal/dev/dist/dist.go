// Package dist builds a release: a tarball for each kind of board, Debian
// packages, and their checksums. Each archive has the program, the manual, the man pages and the
// shells' completions. Nothing is signed.
package dist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

const module = "github.com/edged/edged"

// target is a kind of machine.
type target struct {
	name string
	env  []string
	// triplet begins the names of its C compilers. It is empty for a build without SQL.
	triplet string
	// debian is the architecture of its package, if it has one.
	debian string
}

var targets = []target{
	{"amd64", []string{"GOARCH=amd64", "GOAMD64=v1"}, "x86_64-linux-gnu", "amd64"},
	{"arm64", []string{"GOARCH=arm64", "GOARM64=v8.0"}, "aarch64-linux-gnu", "arm64"},
	// Raspberry Pi OS's armhf, unlike Debian's, also runs on ARMv6.
	{"armv6", []string{"GOARCH=arm", "GOARM=6"}, "", "armhf"},
	{"armv7", []string{"GOARCH=arm", "GOARM=7"}, "", ""},
}

func (t target) compilers() []string {
	switch {
	case t.triplet == "":
		return []string{"CGO_ENABLED=0"}
	case t.name == runtime.GOARCH: // Another name for the same compiler would miss the cache.
		return []string{"CGO_ENABLED=1"}
	}
	return []string{"CGO_ENABLED=1", "CC=" + t.triplet + "-gcc", "CXX=" + t.triplet + "-g++"}
}

// Targets returns the names of all targets.
func Targets() (names []string) {
	for _, t := range targets {
		names = append(names, t.name)
	}
	return names
}

// Options describes a release.
type Options struct {
	// Output is a folder that is new, empty or holds an earlier release, which is replaced.
	Output string
	// Version is such as 1.2.0 or 1.2.0-rc1. The default comes from git.
	Version string
	// Maintainer is the packages' field of that name.
	Maintainer string
	// Targets are among [Targets]. The default is all.
	Targets []string
	// Log hears of each file.
	Log io.Writer
}

// release is what the files of all targets share.
type release struct {
	// source is the module's folder, and output the one being filled.
	source, output string
	version        string
	maintainer     string
	// date is that of every packed file, so that one commit always packs the same.
	date time.Time
	// manPages are named as in a folder man1.
	manPages []entry
}

// Build makes a release from the module that holds the working folder. If it
// fails, the output folder is as it was.
func Build(ctx context.Context, opts Options) error {
	chosen, err := choose(opts.Targets)
	if err != nil {
		return err
	}
	r, err := describe(ctx, opts)
	if err != nil {
		return err
	}
	output, err := filepath.Abs(opts.Output)
	if err != nil {
		return err
	}
	earlier, err := earlierRelease(output)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(output, 0o777); err != nil {
		return err
	}
	r.output, err = os.MkdirTemp(output, unfinished)
	if err != nil {
		return err
	}
	defer os.RemoveAll(r.output)
	r.manPages, err = r.generateManPages(ctx)
	if err != nil {
		return err
	}
	for _, t := range chosen {
		fmt.Fprintf(opts.Log, "building edged %s for %s\n", r.version, t.name)
		if err := r.build(ctx, t); err != nil {
			return err
		}
	}
	if err := writeChecksums(r.output); err != nil {
		return err
	}
	return publish(r.output, output, earlier, opts.Log)
}

// choose also finds each missing tool, before minutes are spent on other targets.
func choose(names []string) (chosen []target, err error) {
	for _, name := range names {
		if !slices.Contains(Targets(), name) {
			return nil, fault.New(fault.Invalid, "there is no target %q", name).Fix("Choose among %s.", strings.Join(Targets(), ", "))
		}
	}
	for _, t := range targets {
		if len(names) > 0 && !slices.Contains(names, t.name) {
			continue
		}
		if _, err := exec.LookPath(t.triplet + "-g++"); err != nil && t.triplet != "" {
			return nil, fault.New(fault.Failed, "%s needs %s-g++", t.name, t.triplet).
				Fix("Install Debian's g++ and g++-%s, or leave it out with --targets.", strings.ReplaceAll(t.triplet, "_", "-"))
		}
		if _, err := exec.LookPath("dpkg-deb"); err != nil && t.debian != "" {
			return nil, fault.New(fault.Failed, "the package for %s needs dpkg-deb", t.name).Fix("Build the release on Debian 12.")
		}
		chosen = append(chosen, t)
	}
	return chosen, nil
}

func describe(ctx context.Context, opts Options) (r release, err error) {
	r.maintainer = opts.Maintainer
	if r.maintainer == "" || strings.ContainsAny(r.maintainer, "\r\n") {
		return r, fault.New(fault.Invalid, "the maintainer is not one line").Fix("Give it as NAME <ADDRESS>.")
	}
	r.source, err = run(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return r, fault.From(err).Fix("Run this in edged's source folder.")
	}
	head, err := readHead(ctx, r.source)
	if err != nil && opts.Version == "" {
		return r, fault.From(err).Fix("Name the version with --version.")
	}
	r.date = cmp.Or(head.date, time.Now())
	r.version, err = parseVersion(cmp.Or(opts.Version, head.version()))
	return r, err
}

func (r release) build(ctx context.Context, t target) error {
	work, err := os.MkdirTemp("", "edged-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	binary := filepath.Join(work, "edged")
	if err := r.compile(ctx, t, binary); err != nil {
		return err
	}
	depends, err := dependencies(binary)
	if err != nil {
		return err
	}
	if err := r.tarball(t, binary); err != nil || t.debian == "" {
		return err
	}
	return r.deb(ctx, t, binary, depends, filepath.Join(work, "package"))
}

// compile passes only flags of the linker, so that it shares the build cache with tests and
// with go vet. -trimpath would compile every dependency again, so it is left to GOFLAGS.
func (r release) compile(ctx context.Context, t target, binary string) error {
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", binary,
		"-ldflags", "-s -w -X "+module+"/internal/base/version.stamp="+r.version, "./cmd/edged")
	cmd.Dir, cmd.Env = r.source, slices.Concat(os.Environ(), t.env, []string{"GOOS=linux"}, t.compilers())
	_, err := run(cmd)
	return err
}

// run returns what a program printed.
func run(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return "", fmt.Errorf("%s failed: %w", cmd.Args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}
