package testbed

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"github.com/edged/edged/internal/base/docker"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/source/tablespec"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed/internal/backend"
)

const port = 7420

// networkKeys are those of edged.toml that the testbed decides.
var networkKeys = []string{"listen", "advertise", "peers", "mdns"}

func listenAddr(node int) string { return netip.AddrPortFrom(shaper.Addr(node), port).String() }

// fillFolders gives each node its config and its identity, unless the folders are volumes.
func (t Topology) fillFolders(folders backend.Folders, b Backend) error {
	if b == Compose || b == docker.ShaperBackend {
		return nil
	}
	for i, n := range t.Nodes {
		defaults := map[string]any{}
		switch {
		case b == Namespaces:
			// On every address, since a host's may change.
			defaults["listen"] = fmt.Sprint("0.0.0.0:", port)
		case n.Memory > 0:
			// The share that a daemon would take of a container of that size.
			defaults["memory_limit"] = fmt.Sprintf("%dKiB", n.Memory/3>>10)
		}
		if err := t.writeConfig(i, folders.Dir(i), defaults); err != nil {
			return err
		}
	}
	return t.enrol(folders.Dir)
}

// fillVolumes writes the configs, and keeps the identities of an earlier run.
func (t Topology) fillVolumes(dir func(node int) string) error {
	enrolled := state.Folder(dir(0)).IdentityFile().Exists()
	for i, n := range t.Nodes {
		if enrolled {
			id, err := state.Folder(dir(i)).IdentityFile().Load()
			if err != nil || !sameMember(id.Certificate.Member(), n.member()) {
				return fault.New(fault.Invalid, "the volumes hold a cluster in which %s is missing, or has another level or other tags", n.Name).
					Fix("Remove them with `docker compose down --volumes`.")
			}
		}
		if err := t.writeConfig(i, dir(i), nil); err != nil {
			return err
		}
	}
	if enrolled {
		return nil
	}
	return t.enrol(dir)
}

func sameMember(a, b privacy.Member) bool {
	set := func(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
	return a.Name == b.Name && a.Level == b.Level && slices.Equal(set(a.Tags), set(b.Tags))
}

// settings returns a node's config as a tree, with each table's path from place.
func (t Topology) settings(n Node, place func(tablespec.Table) (string, error)) (map[string]any, error) {
	cfg, err := n.parseConfig(filepath.Join(t.Dir, n.Name+".Config"))
	if err != nil {
		return nil, err
	}
	tree := map[string]any{}
	if err := toml.Unmarshal([]byte(n.Config), &tree); err != nil {
		return nil, err
	}
	for _, key := range networkKeys {
		if _, set := tree[key]; set {
			return nil, fault.New(fault.Invalid, "the config of %s sets %s", n.Name, key).Fix("Remove it: the testbed gives each node its addresses.")
		}
	}
	for _, table := range cfg.Tables {
		keys := tree["tables"].(map[string]any)[table.Name].(map[string]any)
		keys["path"], err = place(table)
		if err != nil {
			return nil, err
		}
	}
	return tree, keepSchemas(tree, scanKeys([]byte(n.Config)).keys)
}

// writeConfig writes a node's edged.toml. The keys of defaults hold where the node sets none.
func (t Topology) writeConfig(node int, dir string, defaults map[string]any) error {
	tree, err := t.settings(t.Nodes[node], func(table tablespec.Table) (string, error) { return table.Path, nil })
	if err != nil {
		return err
	}
	tree["mdns"] = false
	if _, set := defaults["listen"]; !set {
		tree["listen"] = listenAddr(node)
	}
	for key, value := range defaults {
		if _, set := tree[key]; !set {
			tree[key] = value
		}
	}
	text, err := encode(tree)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, config.FileName), text, 0o600)
}

// enrol leaves in each folder what init, invite and join would have, without the
// network. So nodes can start in any order, and behind any link.
func (t Topology) enrol(dir func(node int) string) error {
	var clusterKey pki.PrivateKey
	rand.Read(clusterKey[:])
	identities, peers := make([]pki.Identity, len(t.Nodes)), make([]state.Peer, len(t.Nodes))
	for i, n := range t.Nodes {
		id := &identities[i]
		rand.Read(id.Key[:])
		var err error
		id.Certificate, err = pki.Issue(clusterKey, n.member(), id.Key.Public(), 1)
		if err != nil {
			return err
		}
		peers[i] = state.Peer{Certificate: id.Certificate.Bytes(), Addrs: []string{listenAddr(i)}}
	}
	// The first node last, so that its identity shows that all are there.
	for i, id := range slices.Backward(identities) {
		folder := state.Folder(dir(i))
		unlock, err := folder.Lock()
		if err != nil {
			return err
		}
		err = folder.PeersFile().Save(slices.Concat(peers[:i], peers[i+1:]))
		if i == 0 {
			err = errors.Join(err, folder.ClusterKeyFile().Save(clusterKey))
		}
		if err == nil {
			err = folder.IdentityFile().Save(id)
		}
		unlock()
		if err != nil {
			return err
		}
	}
	return nil
}
