package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/edged/edged/internal/api/probe"
	"github.com/edged/edged/internal/base/cgroup"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/base/sweep"
	"github.com/edged/edged/internal/base/tmpfs"
)

// Namespaces is the back end whose hosts are network namespaces. Only it can move a host, or give it a disk.
type Namespaces struct {
	localNetwork
	folders Folders
	nsenter string
	router  *shaper.Router
	hosts   []*namespaceHost
}

type namespaceHost struct {
	namespace *netns.Namespace
	caps      cgroup.Group

	mu     sync.Mutex
	daemon *process // nil until it is started, and once it is stopped
}

// NewNamespaces makes a host for each node, with its caps and its disk.
func NewNamespaces(folders Folders, links *shaper.Links) (*Namespaces, error) {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return nil, fault.New(fault.Failed, "the namespaces back end needs nsenter, which is not in the PATH").Fix("Install util-linux, " + orInProcess)
	}
	router, err := shaper.NewRouter(links)
	if err != nil {
		return nil, err
	}
	n := &Namespaces{localNetwork: localNetwork{folders.Nodes, links}, folders: folders, nsenter: nsenter, router: router}
	if err := n.addHosts(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Namespaces) addHosts() error {
	id := rand.Text()[:8]
	var made sweep.Manifest
	for i, node := range n.nodes {
		if err := n.addNamespace(i); err != nil {
			return explainNamespace(err)
		}
		caps, err := cgroup.New("edged-"+id+"-"+node.Name, node.CPUs, node.Memory)
		if err != nil {
			return fault.New(fault.Failed, "cannot cap the CPU and memory of %s: %v", node.Name, err).
				Fix("Remove its caps, or use the compose back end.")
		}
		n.hosts[i].caps = caps
		made.Groups = append(made.Groups, caps)
		if node.Disk > 0 {
			made.Disks = append(made.Disks, n.folders.Dir(i))
		}
		if err := made.Record(n.folders.Root); err != nil {
			return errors.Join(err, caps.Remove())
		}
		if err := n.addDisk(i); err != nil {
			return err
		}
	}
	return n.folders.linkBinary()
}

func (n *Namespaces) addNamespace(node int) error {
	namespace, err := netns.New()
	if err != nil {
		return err
	}
	n.hosts = append(n.hosts, &namespaceHost{namespace: namespace})
	return namespace.Do(func() error {
		device, err := netns.OpenDevice(shaper.Addr(node))
		if err == nil {
			n.router.Plug(node, device)
		}
		return err
	})
}

func explainNamespace(err error) error {
	switch {
	case errors.Is(err, netns.ErrNoPrivilege):
		return fault.New(fault.Failed, "the namespaces back end needs root: %v", err).Fix("Run it with sudo, " + orInProcess)
	case errors.Is(err, netns.ErrNoTUN):
		return fault.New(fault.Failed, "the namespaces back end %v", err).Fix("Run `modprobe tun` or give this container the device, " + orInProcess)
	}
	return err
}

// addDisk keeps the log off the disk, so that it tells what the daemon did while that was full.
func (n *Namespaces) addDisk(node int) error {
	name, size, dir := n.nodes[node].Name, n.nodes[node].Disk, n.folders.Dir(node)
	if size == 0 {
		return nil
	}
	if err := tmpfs.Mount(dir, size); err != nil {
		return fault.New(fault.Failed, "cannot mount a disk for %s: %v", name, err).Fix("Remove its disk, or run where root may mount a tmpfs.")
	}
	return os.Symlink(filepath.Join(n.folders.Root, name+".log"), filepath.Join(dir, logName))
}

// Addr returns the address that a host has now.
func (n *Namespaces) Addr(node int) netip.Addr { return n.links.AddrOf(node) }

// Move gives a host another address.
func (n *Namespaces) Move(node int, to netip.Addr) error {
	if !shaper.Assignable(to) {
		return fault.New(fault.Invalid, "%s is not an address for a host", to).Fix("Give one from 10.77.0.1 to 10.77.0.254.")
	}
	if holder, ok := n.links.Move(node, to); !ok {
		return fault.New(fault.Invalid, "%s has the address %s", n.nodes[holder].Name, to).Fix("Move that node first, or give another address.")
	}
	return n.hosts[node].namespace.Do(func() error { return netns.Readdress(to) })
}

// Command implements [Hosts].
func (n *Namespaces) Command(ctx context.Context, node int, argv []string) *exec.Cmd {
	h := n.hosts[node]
	// Each step replaces itself with the next, so the PID is the program's.
	line := h.caps.Wrap(append([]string{n.nsenter, "--net=" + h.namespace.Path(), "--"}, argv...))
	return command(ctx, line, n.folders.environment(node))
}

// Start implements [Hosts].
func (n *Namespaces) Start(_ context.Context, node int) error {
	if n.folders.Binary == "" {
		return ErrNoBinary
	}
	log, err := n.folders.openLog(node)
	if err != nil {
		return err
	}
	defer log.Close()
	daemon, err := startProcess(n.Command(context.Background(), node, []string{"edged", "run"}), log)
	if err == nil {
		n.hosts[node].swap(daemon)
	}
	return err
}

func (h *namespaceHost) swap(daemon *process) (old *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, h.daemon = h.daemon, daemon
	return old
}

func (h *namespaceHost) running() (*process, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.daemon == nil {
		return nil, errNotRunning
	}
	return h.daemon, h.daemon.ended()
}

// Stop implements [Hosts].
func (n *Namespaces) Stop(node int, kill bool) error {
	if daemon := n.hosts[node].swap(nil); daemon != nil {
		return daemon.stop(kill)
	}
	return nil
}

// Reload implements [Hosts].
func (n *Namespaces) Reload(node int) error { return n.signal(node, syscall.SIGHUP) }

// Freeze implements [Freezer].
func (n *Namespaces) Freeze(node int, frozen bool) error {
	if frozen {
		return n.signal(node, syscall.SIGSTOP)
	}
	return n.signal(node, syscall.SIGCONT)
}

func (n *Namespaces) signal(node int, signal syscall.Signal) error {
	daemon, err := n.hosts[node].running()
	if err != nil {
		return err
	}
	return daemon.cmd.Process.Signal(signal)
}

// PID implements [Hosts].
func (n *Namespaces) PID(node int) (int, error) {
	daemon, err := n.hosts[node].running()
	if err != nil {
		return 0, err
	}
	return daemon.cmd.Process.Pid, nil
}

// Met implements [Hosts].
func (n *Namespaces) Met(ctx context.Context, node int, peers []string) error {
	return probe.Met(ctx, n.folders.Dir(node), peers)
}

// Close implements [Hosts].
func (n *Namespaces) Close() (err error) {
	for node, h := range n.hosts {
		err = errors.Join(err, n.Stop(node, true), h.namespace.Close())
	}
	n.router.Close()
	return err
}
