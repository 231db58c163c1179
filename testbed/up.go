// Package testbed runs a whole cluster on one machine, with shaped links and
// faults. Describe it in a [Topology], bring it [Up] on a [Backend], and work it
// through the [Cluster].
//
// The testbed issues the certificates itself and saves each node's peer list, so
// nodes start in any order and behind any link. It does not exercise invite, join or mDNS.
package testbed

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/sweep"
	"github.com/edged/edged/testbed/internal/backend"
)

// Backend is a way to make hosts.
type Backend string

// The back ends.
const (
	// InProcess runs every daemon in this process, and needs no privilege. Only the
	// daemons meet the links, and caps are not enforced: one on memory sets the
	// default memory_limit.
	InProcess Backend = "process"
	// Namespaces gives each node a network namespace and a real daemon. Any program
	// can run on its hosts. It needs root, a TUN device and nsenter.
	Namespaces Backend = "namespaces"
	// Compose gives each node a container, from an image that is built from
	// scratch. It needs Docker with Compose, and a TUN device.
	Compose Backend = "compose"
)

// Options says how to run a topology.
type Options struct {
	// Backend is InProcess by default.
	Backend Backend
	// Binary is the path of edged. InProcess needs it only to run edged as a command.
	Binary string
	// Programs names other programs of this machine that Compose's image is to have.
	Programs []string
	// Dir is a folder for the testbed to make, and to remove at the end. The
	// default is a temporary one.
	Dir string
	// NoDaemons brings up only the hosts and their links, which Compose cannot.
	// See [Cluster.Start].
	NoDaemons bool
}

// Up makes the topology's hosts and starts their daemons. It returns once each
// node is ready and knows the others and their tables. The context bounds only
// the start, and a start that fails leaves nothing behind.
func Up(ctx context.Context, t Topology, o Options) (_ *Cluster, err error) {
	if m := t.check(); m != nil {
		return nil, m.err
	}
	t.Nodes = slices.Clone(t.Nodes)
	binary, err := findBinary(o.Binary)
	if err != nil {
		return nil, err
	}
	root, err := makeDir(o.Dir)
	if err != nil {
		return nil, err
	}
	folders := backend.Folders{Root: root, Nodes: t.hosts(), Binary: binary}
	hosts, err := t.makeHosts(ctx, folders, o)
	if err != nil {
		return nil, errors.Join(err, sweep.Remove(root))
	}
	c := &Cluster{topology: t, backend: o.Backend, folders: folders, hosts: hosts, daemons: newDaemons(t, hosts)}
	err = t.fillFolders(folders, o.Backend)
	if err == nil && !o.NoDaemons {
		err = c.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (t Topology) makeHosts(ctx context.Context, folders backend.Folders, o Options) (backend.Hosts, error) {
	switch o.Backend {
	case InProcess, "":
		return backend.InProcess(folders, t.links())
	case Namespaces:
		return backend.NewNamespaces(folders, t.links())
	case Compose:
		if folders.Binary == "" {
			return nil, backend.ErrNoBinary
		}
		if o.NoDaemons {
			return nil, fault.New(fault.Invalid, "a container cannot be up without its daemon").Fix("Use the namespaces back end.")
		}
		file := func(image string) ([]byte, error) { return t.ComposeFile(folders.Root, image) }
		return backend.Compose(ctx, folders, backend.ComposeOptions{File: file, Shaper: t.linksService(), Programs: o.Programs})
	case docker.ShaperBackend:
		volume := func(node int) string { return filepath.Join(docker.NodesDir, t.Nodes[node].Name) }
		// First, since a node starts as soon as the back end listens in its volume.
		if err := t.fillVolumes(volume); err != nil {
			return nil, err
		}
		return backend.ShaperOnly(folders.Nodes, t.links(), volume)
	}
	return nil, fault.New(fault.Invalid, "there is no back end %.80q", o.Backend).Fix("Use process, namespaces or compose.")
}

// findBinary returns the absolute path of a program, or nothing for none.
func findBinary(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return "", fault.New(fault.Invalid, "cannot run edged: %v", err).Fix("Give the path of a built edged.")
	}
	return path, nil
}

func makeDir(dir string) (_ string, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "edged-testbed-")
	} else {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return "", fault.New(fault.Failed, "cannot make the testbed's folder: %v", err).Fix("Choose a new folder, in one that this user can write to.")
	}
	return filepath.Abs(dir)
}
