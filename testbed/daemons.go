package testbed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/testbed/internal/backend"
)

const (
	// startTimeout leaves time to load large tables under a CPU cap.
	startTimeout = 10 * time.Minute
	pollInterval = 20 * time.Millisecond
)

var errClosed = fault.New(fault.Unreachable, "the testbed is down")

// daemons starts, stops and freezes a cluster's daemons, one request at a time.
type daemons struct {
	topology Topology
	hosts    backend.Hosts
	frozen   []atomic.Bool

	mu     sync.Mutex // held throughout a request
	closed bool
}

func newDaemons(t Topology, hosts backend.Hosts) *daemons {
	return &daemons{topology: t, hosts: hosts, frozen: make([]atomic.Bool, len(t.Nodes))}
}

// each acts on the named nodes at once, and returns the first one's error.
func (d *daemons) each(names []string, act func(node int) error) error {
	nodes, err := d.topology.find(names...)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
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
			return backend.About(d.topology.Nodes[nodes[i]].Name, err)
		}
	}
	return nil
}

// close refuses further requests, and runs remove the first time that it is called.
func (d *daemons) close(remove func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil
	}
	d.closed = true
	return remove()
}

func (d *daemons) start(ctx context.Context, node int) error {
	if _, err := d.hosts.PID(node); err == nil {
		return nil
	}
	d.frozen[node].Store(false)
	return d.hosts.Start(ctx, node)
}

func (d *daemons) stop(node int) error {
	if d.frozen[node].Load() {
		_ = d.setFrozen(node, false) // it may have ended
	}
	return d.hosts.Stop(node, false)
}

func (d *daemons) kill(node int) error {
	defer d.frozen[node].Store(false)
	return d.hosts.Stop(node, true)
}

func (d *daemons) setFrozen(node int, frozen bool) error {
	freezer, ok := d.hosts.(backend.Freezer)
	if !ok {
		return unsupported("freeze a daemon")
	}
	if d.frozen[node].Load() == frozen {
		return nil
	}
	_, err := d.hosts.PID(node)
	if err == nil {
		err = freezer.Freeze(node, frozen)
	}
	d.frozen[node].Store(frozen && err == nil)
	return err
}

// awaitFormed returns once the nodes that can meet have met.
func (d *daemons) awaitFormed(ctx context.Context, started []int) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		pending, err := d.pending(ctx, started)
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
func (d *daemons) pending(ctx context.Context, started []int) (pending, err error) {
	running := map[string]bool{}
	for node, n := range d.topology.Nodes {
		_, err := d.hosts.PID(node)
		if err != nil && slices.Contains(started, node) {
			return nil, backend.About(n.Name, err)
		}
		running[n.Name] = err == nil && !d.frozen[node].Load()
	}
	links, err := d.hosts.Links()
	if err != nil {
		return nil, err
	}
	for node, n := range d.topology.Nodes {
		if !running[n.Name] {
			continue
		}
		var peers []string
		for _, l := range links {
			if l.From == n.Name && running[l.To] && !l.Cut && l.Loss < 1 {
				peers = append(peers, l.To)
			}
		}
		if err := d.hosts.Met(ctx, node, peers); err != nil {
			return backend.About(n.Name, err), nil
		}
	}
	return nil, nil
}
