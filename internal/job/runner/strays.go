package runner

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// A stray is a process that a command started, and that has left its process group,
// as setsid does. A cgroup would hold it, but few daemons may make one. So it is known
// by what it inherited: tmpVariable in its environment, or the run's lifeline.

const (
	// tmpVariable has the run's temporary folder, which no other run shares.
	tmpVariable = "EDGED_TMPDIR"
	// lifelineFD is the descriptor at which a program has its lifeline.
	lifelineFD = 3

	// Within briefRun the process IDs cannot have gone full circle, so only the new ones are
	// looked at. That spares tiny units a reading of all /proc, which is quicker past maxProbes.
	briefRun  = time.Second
	maxProbes = 256
	// maxSweeps bounds the chase of processes that fork, as on a busy machine some always do.
	maxSweeps = 8
)

// processMatcher identifies the processes of one run, or of all runs under a folder.
type processMatcher struct {
	// variable starts an entry of their environment.
	variable string
	// lifeline is as /proc names it, or "".
	lifeline string
}

func matcherFor(tmp string, lifeline *os.File) processMatcher {
	name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", lifeline.Fd())) // the variable is then the only sign
	return processMatcher{variable: tmpVariable + "=" + tmp + "\x00", lifeline: name}
}

func (m processMatcher) includes(pid int) bool {
	environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	if err != nil || pid == os.Getpid() {
		return false // it has ended, or is another user's
	}
	if bytes.Contains(append([]byte{0}, environ...), []byte("\x00"+m.variable)) {
		return true
	}
	name, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, lifelineFD))
	return err == nil && name == m.lifeline
}

// kill ends those that began after the process with an ID, or with 0 all of them.
func (m processMatcher) kill(after int) {
	for range maxSweeps {
		last := lastPID()
		if last != 0 && last == after {
			return
		}
		for _, pid := range processes(after, last) {
			if !m.includes(pid) {
				continue
			}
			// Again with a handle on it, so that the ID cannot have passed to another.
			if p, err := os.FindProcess(pid); err == nil {
				if m.includes(pid) {
					_ = p.Kill() // it may have ended
				}
				_ = p.Release()
			}
		}
		after = last
	}
}

// lastPID returns the latest ID that the kernel gave out, or 0 if it does not say.
func lastPID() int {
	text, _ := os.ReadFile("/proc/sys/kernel/ns_last_pid")
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// processes returns at least the IDs that were given out after one, up to the last.
func processes(after, last int) (pids []int) {
	if after > 0 && after < last && last-after <= maxProbes {
		for pid := after + 1; pid <= last; pid++ {
			pids = append(pids, pid)
		}
		return pids
	}
	entries, _ := os.ReadDir("/proc") // without it, only process groups are ended
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Clean removes what the commands of a daemon that was killed have left: their
// processes, and the scratch folder. The caller must hold the node's lock.
func Clean(scratch string) {
	// Each run has a folder there until its processes have been ended.
	left, _ := os.ReadDir(scratch)
	if abs, err := filepath.Abs(scratch); err == nil && len(left) > 0 {
		processMatcher{variable: tmpVariable + "=" + abs + "/"}.kill(0)
	}
	removeTemp(scratch)
}
