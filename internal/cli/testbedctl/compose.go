package testbedctl

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/netns"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/testbed"
)

// WriteComposeFile writes the Compose file for a topology file. It replaces only a file that it wrote.
func WriteComposeFile(topologyFile, path, image string) error {
	topology, err := testbed.Load(topologyFile)
	if err != nil {
		return err
	}
	text, err := topology.ComposeFile(filepath.Dir(path), image)
	if err != nil {
		return err
	}
	header, _, _ := bytes.Cut(text, []byte("\n"))
	if old, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) && !bytes.HasPrefix(old, header) {
		return fault.New(fault.Invalid, "%s exists, and this command did not write it", path).Fix("Remove it, or name another with --output.")
	}
	if err := os.WriteFile(path, text, 0o644); err != nil {
		return fault.From(err).Fix("Name a file that this user can write with --output.")
	}
	return nil
}

// PlugIn gives a node's container its network. It returns once the shaper has the device, or the context has ended.
func PlugIn(ctx context.Context, dir, address string) error {
	ip, err := netip.ParseAddr(address)
	if err != nil || !shaper.Subnet.Contains(ip) {
		return fault.New(fault.Invalid, "%.80q is not an address in %s", address, shaper.Subnet).Fix("Write the file again with `edged testbed compose`.")
	}
	device, err := netns.OpenDevice(ip)
	if err != nil {
		return fault.From(err).Fix("Give the container NET_ADMIN and %s, or use the process back end, which needs nothing.", netns.TUNPath)
	}
	_ = netns.Lend(ctx, dir, device) // it fails only when the context ends
	return nil
}

// ShaperServer returns the server for the shaper's container, whose topology is in its environment.
func ShaperServer(name string) (Server, error) {
	text := os.Getenv(docker.TopologyVariable)
	if text == "" {
		return Server{}, fault.New(fault.Invalid, "%s is not set", docker.TopologyVariable).Fix("Write a Compose file with `edged testbed compose`, and run that.")
	}
	path := filepath.Join(docker.NodesDir, "."+docker.TopologyVariable) // no node's name starts with a dot
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return Server{}, err
	}
	topology, err := testbed.Load(path)
	return Server{Name: name, Topology: topology, Options: testbed.Options{Backend: docker.ShaperBackend, NoDaemons: true}}, err
}
