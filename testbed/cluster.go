package testbed

import (
	"context"
	"errors"
	"net/netip"
	"os/exec"

	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/base/sweep"
	"github.com/edged/edged/testbed/internal/backend"
)

// Cluster is a running topology. It is safe for concurrent use. Methods that take
// a node's name and return no error return zero for a name that is no node's.
type Cluster struct {
	topology Topology
	backend  Backend
	folders  backend.Folders
	hosts    backend.Hosts
	daemons  *daemons
}

// Close removes the hosts and the testbed's folder. It kills the daemons, and all
// else that runs in a namespace or a container. Closing twice does no harm.
func (c *Cluster) Close() (err error) {
	return c.daemons.close(func() error { return errors.Join(c.hosts.Close(), sweep.Remove(c.folders.Root)) })
}

// Start starts those of the named nodes' daemons that are not running; with no
// names, all. It returns once every running node is ready, and has met each
// running node to which it has a link that is neither cut nor loses everything. It
// waits for no node that is frozen. If the context ends first, the daemons run on.
func (c *Cluster) Start(ctx context.Context, nodes ...string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := c.daemons.each(nodes, func(node int) error { return c.daemons.start(ctx, node) }); err != nil {
		return err
	}
	started, _ := c.topology.find(nodes...) // each has checked the names
	return c.daemons.awaitFormed(ctx, started)
}

// Stop ends the named nodes' daemons cleanly; with no names, all. Their folders
// stay as they are. So do their hosts, but for containers, which end with them.
func (c *Cluster) Stop(nodes ...string) error { return c.daemons.each(nodes, c.daemons.stop) }

// Kill is like [Cluster.Stop], but the daemons end with no word to their peers.
func (c *Cluster) Kill(nodes ...string) error { return c.daemons.each(nodes, c.daemons.kill) }

// Reload has a node read the edged.toml in its folder again. A daemon with a
// process of its own gets SIGHUP, and acts on it after Reload has returned.
func (c *Cluster) Reload(node string) error { return c.daemons.each([]string{node}, c.hosts.Reload) }

// Addr returns the IP address at which the other hosts reach a node's host.
func (c *Cluster) Addr(node string) netip.Addr {
	i := c.topology.index(node)
	if i < 0 {
		return netip.Addr{}
	}
	if hosts, ok := c.hosts.(*backend.Namespaces); ok {
		return hosts.Addr(i)
	}
	return shaper.Addr(i)
}

// Dir returns a node's folder, for --dir. It holds the control socket, edged.toml
// and the daemon's log, edged.log. Under Compose it is in a volume, and Dir is empty.
func (c *Cluster) Dir(node string) string {
	if i := c.topology.index(node); i >= 0 && c.backend != Compose {
		return c.folders.Dir(i)
	}
	return ""
}

// PID returns the process ID of a node's daemon, or 0 if it is not running.
func (c *Cluster) PID(node string) int {
	i := c.topology.index(node)
	if i < 0 {
		return 0
	}
	pid, _ := c.hosts.PID(i)
	return pid
}

// Command returns a command that runs a program on a node's host, under its
// caps. EDGED_DIR is the node's folder, and edged is in the PATH. To add to the
// environment, append to Env. Entering a namespace takes root, so change the user
// with a program such as setpriv, and not with SysProcAttr.
func (c *Cluster) Command(ctx context.Context, node, program string, args ...string) *exec.Cmd {
	nodes, err := c.topology.find(node)
	if err != nil {
		return &exec.Cmd{Path: program, Err: err}
	}
	return c.hosts.Command(ctx, nodes[0], append([]string{program}, args...))
}
