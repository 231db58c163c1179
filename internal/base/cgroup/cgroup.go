// Package cgroup caps the CPU and memory of a host's processes, with either
// version of control groups.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	mount = "/sys/fs/cgroup"
	// period is in microseconds. It is a fifth of the usual, so that a capped host
	// is slow throughout a short query and does not stall in one of several.
	period = 20_000
	// removeTimeout covers the kernel's tearing down of a killed process.
	removeTimeout = 5 * time.Second
)

// Group is the folders of one control group: one for each controller in version 1.
type Group []string

// New makes a group with at most so many cores and bytes. Zero is no cap.
func New(name string, cpus float64, memory int64) (Group, error) {
	var g Group
	var err error
	if cpus > 0 {
		quota := strconv.Itoa(int(cpus * period))
		err = g.limit("cpu", name,
			[]setting{{"cpu.cfs_period_us", strconv.Itoa(period)}, {"cpu.cfs_quota_us", quota}},
			[]setting{{"cpu.max", quota + " " + strconv.Itoa(period)}})
	}
	if memory > 0 && err == nil {
		size := strconv.FormatInt(memory, 10)
		err = g.limit("memory", name,
			[]setting{{"memory.limit_in_bytes", size}, {"memory.memsw.limit_in_bytes", size}},
			[]setting{{"memory.max", size}, {"memory.swap.max", "0"}})
	}
	if err != nil {
		return nil, errors.Join(err, g.Remove())
	}
	return g, nil
}

type setting struct{ file, value string }

func (g *Group) limit(controller, name string, v1, v2 []setting) error {
	parent, unified, err := parentFor(controller)
	if err != nil {
		return err
	}
	dir, settings := filepath.Join(parent, name), v1
	if unified {
		settings = v2
	}
	if !slices.Contains(*g, dir) {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		*g = append(*g, dir)
	}
	for i, s := range settings {
		path := filepath.Join(dir, s.file)
		// A kernel that does not count swap has no file for it.
		if _, err := os.Stat(path); i > 0 && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := os.WriteFile(path, []byte(s.value), 0); err != nil {
			return err
		}
	}
	return nil
}

// parentFor returns this process's own group, so that its limits go on binding.
// Version 2 lets no group have both processes and capped children, so there it
// is the nearest group above that delegates the controller.
func parentFor(controller string) (dir string, unified bool, err error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", false, err
	}
	for line := range strings.Lines(string(own)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), controller) {
			return filepath.Join(mount, controller, path), false, nil
		}
		if controllers == "" {
			dir = filepath.Join(mount, path)
		}
	}
	for ; strings.HasPrefix(dir, mount); dir = filepath.Dir(dir) {
		delegated, _ := os.ReadFile(filepath.Join(dir, "cgroup.subtree_control"))
		if slices.Contains(strings.Fields(string(delegated)), controller) {
			return dir, true, nil
		}
	}
	return "", false, fmt.Errorf("%s offers no %s controller", mount, controller)
}

// Wrap returns a command line that joins the group and then becomes argv.
func (g Group) Wrap(argv []string) []string {
	if len(g) == 0 {
		return argv
	}
	const join = `while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs" || exit; shift; done; shift; exec "$@"`
	return slices.Concat([]string{"/bin/sh", "-c", join, "sh"}, g, []string{"--"}, argv)
}

// Remove removes a group whose processes have ended or been killed.
func (g Group) Remove() (err error) {
	retry := time.NewTicker(10 * time.Millisecond)
	defer retry.Stop()
	for _, dir := range g {
		failure := syscall.Rmdir(dir)
		for deadline := time.Now().Add(removeTimeout); errors.Is(failure, syscall.EBUSY) && time.Now().Before(deadline); {
			<-retry.C
			failure = syscall.Rmdir(dir)
		}
		if failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("remove the control group %s: %w", dir, failure))
		}
	}
	return err
}
