// Package backend makes the testbed's hosts and runs daemons on them: as agents in this
// process, in network namespaces, or in containers. It knows nothing of a node's config.
//
// Nodes are counted from 0, in the topology's order.
package backend

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

// Node is what a back end needs to know of one. Zero is no cap, and no disk.
type Node struct {
	Name         string
	CPUs         float64
	Memory, Disk int64
}

// Hosts is what every back end does.
type Hosts interface {
	Network
	// Start launches a daemon that is not running.
	Start(ctx context.Context, node int) error
	// Stop returns once the daemon has ended. One that is not running is no error.
	Stop(node int, kill bool) error
	Reload(node int) error
	// PID returns that of a daemon, or why there is none.
	PID(node int) (int, error)
	// Met returns nil if a node is ready, and has met the named peers.
	Met(ctx context.Context, node int, peers []string) error
	// Command returns a command that runs argv on a host.
	Command(ctx context.Context, node int, argv []string) *exec.Cmd
	// Close leaves what the back end recorded to [sweep.Remove].
	Close() error
}

// Freezer is a back end whose daemons are processes.
type Freezer interface {
	// Freeze suspends a running daemon, or lets a suspended one go on.
	Freeze(node int, frozen bool) error
}

const (
	// stopTimeout is how long a daemon has to end cleanly, before it is killed.
	stopTimeout = 20 * time.Second
	// maxLogTail is how many bytes of a log an error quotes.
	maxLogTail = 1024

	orInProcess = "or use the process back end, which needs nothing."
)

var (
	errNotRunning = fault.New(fault.Unreachable, "its daemon is not running").Fix("Start the node first.")
	// ErrNoBinary is the error of a back end that runs edged as a program, and was given none.
	ErrNoBinary = fault.New(fault.Invalid, "this back end needs the path of edged").Fix("Set Options.Binary.")
)

func daemonEnded(how, log string) error {
	e := fault.New(fault.Failed, "its daemon ended (%s)", how)
	tail := strings.TrimSpace(log[max(0, len(log)-maxLogTail):])
	if tail == "" {
		return e.Fix("If it has a memory cap, raise it.")
	}
	return e.Fix("Its log ends:\n%s", tail)
}

// About names a host in an error.
func About(name string, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	e := fault.From(err)
	return &fault.Error{Kind: e.Kind, Cause: name + ": " + e.Cause, Remedy: e.Remedy}
}

// command adds env to this process's environment.
func command(ctx context.Context, line, env []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), env...)
	return cmd
}
