package testbed

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edged/edged/internal/base/fault"
)

const (
	// startTimeout leaves time to load large tables under a CPU cap.
	startTimeout = 10 * time.Minute
	// stopTimeout is how long a daemon has to end cleanly, before it is killed.
	stopTimeout  = 20 * time.Second
	pollInterval = 20 * time.Millisecond
	// maxLastWords is how many bytes of a log an error quotes.
	maxLastWords = 1024
)

var (
	errNotRunning = fault.New(fault.Unreachable, "its daemon is not running").Fix("Start the node first.")
	errNoBinary   = fault.New(fault.Invalid, "this back end needs the path of edged").Fix("Set Options.Binary.")
)

func daemonEnded(how, log string) error {
	e := fault.New(fault.Failed, "its daemon ended (%s)", how)
	if log = strings.TrimSpace(log[max(0, len(log)-maxLastWords):]); log != "" {
		return e.Fix("Its log ends:\n%s", log)
	}
	return e.Fix("If it has a memory cap, raise it.")
}

// Start starts those of the named nodes' daemons that are not running; with no
// names, all. It returns once every running node is ready, and has met each
// running node to which it has a link that is neither cut nor loses everything. It
// waits for no node that is frozen. If the context ends first, the daemons run on.
func (c *Cluster) Start(ctx context.Context, nodes ...string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err := c.each(nodes, func(node int) error {
		if _, err := c.hosts.running(node); err == nil {
			return nil
		}
		c.frozen[node].Store(false)
		return c.hosts.start(ctx, node)
	})
	if err != nil {
		return err
	}
	started, _ := c.find(nodes...)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		pending, err := c.pending(ctx, started)
		if pending == nil || err != nil {
			return err
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return fault.New(fault.Unreachable, "the cluster did not form in time: %s", fault.From(pending).Cause).
				Fix("Check that the links and the caps leave the nodes room to run.")
		}
	}
}

// pending says what the cluster still waits for. It is an error if a started node has ended.
func (c *Cluster) pending(ctx context.Context, started []int) (pending, err error) {
	running := map[string]bool{}
	for node := range c.topology.Nodes {
		_, err := c.hosts.running(node)
		if err != nil && slices.Contains(started, node) {
			return nil, about(c.name(node), err)
		}
		running[c.name(node)] = err == nil && !c.frozen[node].Load()
	}
	links, err := c.network.traffic()
	if err != nil {
		return nil, err
	}
	for node, n := range c.topology.Nodes {
		if !running[n.Name] {
			continue
		}
		var peers []string
		for _, l := range links {
			if l.From == n.Name && running[l.To] && !l.Cut && l.Loss < 1 {
				peers = append(peers, l.To)
			}
		}
		if err := c.hosts.meets(ctx, node, peers); err != nil {
			return about(c.name(node), err), nil
		}
	}
	return nil, nil
}

// Stop ends the named nodes' daemons cleanly; with no names, all. Their folders
// stay as they are. So do their hosts, but for containers, which end with them.
func (c *Cluster) Stop(nodes ...string) error {
	return c.each(nodes, func(node int) error {
		if c.frozen[node].Load() {
			_ = c.setFrozen(node, false) // it may have ended
		}
		return c.hosts.stop(node, false)
	})
}

// Kill is like [Cluster.Stop], but the daemons end with no word to their peers.
func (c *Cluster) Kill(nodes ...string) error {
	return c.each(nodes, func(node int) error {
		defer c.frozen[node].Store(false)
		return c.hosts.stop(node, true)
	})
}

// Reload has a node read the edged.toml in its folder again. A daemon with a
// process of its own gets SIGHUP, and acts on it after Reload has returned.
func (c *Cluster) Reload(node string) error { return c.each([]string{node}, c.hosts.reload) }

// each acts on the named nodes at once, and returns the first one's error.
func (c *Cluster) each(names []string, act func(node int) error) error {
	nodes, err := c.find(names...)
	if err != nil {
		return err
	}
	c.life.Lock()
	defer c.life.Unlock()
	if c.closed {
		return errClosed
	}
	errs := make([]error, len(nodes))
	var all sync.WaitGroup
	for i, node := range nodes {
		all.Go(func() { errs[i] = act(node) })
	}
	all.Wait()
	for i, err := range errs {
		if err != nil {
			return about(c.name(nodes[i]), err)
		}
	}
	return nil
}

// about names the node in an error.
func about(node string, err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	e := fault.From(err)
	return &fault.Error{Kind: e.Kind, Cause: node + ": " + e.Cause, Remedy: e.Remedy}
}
