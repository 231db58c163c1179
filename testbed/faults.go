package testbed

import (
	"net/netip"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/rig/disk"
)

// freezer is a back end whose daemons are processes.
type freezer interface {
	// freeze suspends a running daemon, or lets a suspended one go on.
	freeze(node int, frozen bool) error
}

func cannot(what string) error {
	return fault.New(fault.Invalid, "this back end cannot %s", what).Fix("Use the namespaces back end.")
}

// Freeze suspends the named nodes' daemons; with no names, all. Their sockets stay
// open and their clocks run on, as on a board that is swapping. [InProcess] cannot.
func (c *Cluster) Freeze(nodes ...string) error {
	return c.each(nodes, func(node int) error { return c.setFrozen(node, true) })
}

// Thaw undoes [Cluster.Freeze]. To wait until the nodes have met again, call [Cluster.Start].
func (c *Cluster) Thaw(nodes ...string) error {
	return c.each(nodes, func(node int) error { return c.setFrozen(node, false) })
}

func (c *Cluster) setFrozen(node int, frozen bool) error {
	hosts, ok := c.hosts.(freezer)
	if !ok {
		return cannot("freeze a daemon")
	}
	if c.frozen[node].Load() == frozen {
		return nil
	}
	_, err := c.hosts.running(node)
	if err == nil {
		err = hosts.freeze(node, frozen)
	}
	c.frozen[node].Store(frozen && err == nil)
	return err
}

// Frozen reports whether a node's daemon is suspended.
func (c *Cluster) Frozen(node string) bool {
	i := c.topology.index(node)
	return i >= 0 && c.frozen[i].Load()
}

// Move gives a node's host another address in 10.77.0.0/24, as a new DHCP lease
// would. Its daemon is not told, and packets for the old address are lost. Only
// [Namespaces] can.
func (c *Cluster) Move(node string, to netip.Addr) error {
	return c.each([]string{node}, func(node int) error {
		hosts, ok := c.hosts.(*namespaces)
		if !ok {
			return cannot("change an address")
		}
		if !shaper.Assignable(to) {
			return fault.New(fault.Invalid, "%s is not an address for a host", to).Fix("Give one from 10.77.0.1 to 10.77.0.254.")
		}
		if holder, ok := hosts.links.Move(node, to); !ok {
			return fault.New(fault.Invalid, "%s has the address %s", c.name(holder), to).Fix("Move that node first, or give another address.")
		}
		return hosts.readdress(node, to)
	})
}

// Fill leaves no room on the disks of the named nodes; with no names, of all. Each
// must have a [Node.Disk]. Room that a node then frees stays free.
func (c *Cluster) Fill(nodes ...string) error { return c.onDisks(nodes, disk.Fill) }

// Free undoes [Cluster.Fill].
func (c *Cluster) Free(nodes ...string) error { return c.onDisks(nodes, disk.Free) }

func (c *Cluster) onDisks(nodes []string, act func(dir string) error) error {
	return c.each(nodes, func(node int) error {
		if c.options.Backend != Namespaces {
			return cannot("fill a disk")
		}
		if c.topology.Nodes[node].Disk == 0 {
			return fault.New(fault.Invalid, "it has no disk of its own").Fix(`Give it one in the topology, like this: disk = "64MiB"`)
		}
		return act(c.dir(node))
	})
}
