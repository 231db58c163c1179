package testbed

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/testbed/internal/backend"
)

const (
	minCPUs, maxCPUs     = 0.05, 1024
	minMemory, maxMemory = 32 << 20, 1 << 40
	minDisk, maxDisk     = 1 << 20, 4 << 30
)

// Topology describes a cluster and its network.
type Topology struct {
	// Nodes has from 1 to 64 nodes. The first holds the cluster key.
	Nodes []Node
	Links []Link
	// Default shapes the link of each pair that Links leaves out.
	Default Shape
	// Dir is where the relative paths in the nodes' configs start. The default is
	// the working directory.
	Dir string
}

// Node is a member of the cluster, and the host that it runs on.
type Node struct {
	Name  string
	Level privacy.Level
	Tags  []string
	// CPUs and Memory cap all that runs on the host, in cores and in bytes. Zero
	// is no cap.
	CPUs   float64
	Memory int64
	// Disk is the size in bytes of a file system in memory that holds the node's
	// folder, for [Cluster.Fill]. Zero is none, and only [Namespaces] makes one.
	Disk int64
	// Config is the text of the node's edged.toml, with its tables. The testbed
	// adds the keys listen and mdns, and refuses them, peers and advertise here.
	Config string
}

// Link joins the nodes A and B.
type Link struct {
	A, B string
	Shape
}

// Shape is how a link treats packets. The zero value is a perfect link.
type Shape struct {
	// Delay is the round trip, of which each direction takes half.
	Delay time.Duration
	// Rate is the bits a second of whole IP packets in each direction, or 0 for no
	// limit. A packet that would queue for over 100 ms is dropped.
	Rate float64
	// Loss is the share of packets that each direction loses, from 0 to 1.
	Loss float64
}

// A mistake is what is wrong with a topology, and the key that would be at
// fault in a file.
type mistake struct {
	key []string
	err *fault.Error
}

func wrong(key []string, remedy, predicate string, args ...any) *mistake {
	return &mistake{key, fault.New(fault.Invalid, "%s %s", keyText(key), fmt.Sprintf(predicate, args...)).Fix("%s", remedy)}
}

func under(key []string, names ...string) []string { return slices.Concat(key, names) }

func (t Topology) index(name string) int {
	return slices.IndexFunc(t.Nodes, func(n Node) bool { return n.Name == name })
}

func (t Topology) names() string {
	names := make([]string, len(t.Nodes))
	for i, n := range t.Nodes {
		names[i] = n.Name
	}
	return strings.Join(names, ", ")
}

// find returns the numbers of the named nodes, or of all if none is named.
func (t Topology) find(names ...string) ([]int, error) {
	var nodes []int
	for i, n := range t.Nodes {
		if len(names) == 0 || slices.Contains(names, n.Name) {
			nodes = append(nodes, i)
		}
	}
	for _, name := range names {
		if t.index(name) < 0 {
			return nil, fault.New(fault.Invalid, "the testbed has no node named %.80q", name).Fix("The nodes are: %s.", t.names())
		}
	}
	return nodes, nil
}

// ends returns the numbers of a node and of some others, or of all others if none is named.
func (t Topology) ends(node string, others []string) (from int, to []int, err error) {
	if _, err := t.find(node); err != nil {
		return 0, nil, err
	}
	found, err := t.find(others...)
	if err != nil {
		return 0, nil, err
	}
	if slices.Contains(others, node) {
		return 0, nil, fault.New(fault.Invalid, "%s has no link to itself", node).Fix("Name two different nodes.")
	}
	from = t.index(node)
	return from, slices.DeleteFunc(found, func(other int) bool { return other == from }), nil
}

// check finds the first mistake outside the nodes' configs.
func (t Topology) check() *mistake {
	if len(t.Nodes) == 0 {
		return &mistake{nil, fault.New(fault.Invalid, "the topology has no nodes").Fix("Add one; in a file, with a line like [nodes.lab].")}
	}
	for i, n := range t.Nodes {
		key := []string{"nodes", n.Name}
		if i == shaper.MaxHosts {
			return wrong(key, fmt.Sprintf("Keep at most %d.", shaper.MaxHosts), "is one node too many")
		}
		if slices.ContainsFunc(t.Nodes[:i], func(o Node) bool { return strings.EqualFold(o.Name, n.Name) }) {
			return wrong(key, "Give each node a name that differs in more than letter case.", "has the name of an earlier node")
		}
		if m := n.check(key); m != nil {
			return m
		}
	}
	seen := map[[2]string]bool{}
	for _, l := range t.Links {
		key, pair := []string{"links", l.A, l.B}, [2]string{min(l.A, l.B), max(l.A, l.B)}
		for _, end := range pair {
			if t.index(end) < 0 {
				return wrong(key, "The nodes are: "+t.names()+".", "names %.80q, which is not a node", end)
			}
		}
		if l.A == l.B {
			return wrong(key, "Name two different nodes.", "joins a node to itself")
		}
		if seen[pair] {
			return wrong(key, "Keep one: a link holds in both directions.", "repeats an earlier link")
		}
		seen[pair] = true
		if m := l.check(key); m != nil {
			return m
		}
	}
	return t.Default.check([]string{"default_link"})
}

func (n Node) check(key []string) *mistake {
	for _, part := range []struct {
		key    []string
		member privacy.Member
	}{
		{key, privacy.Member{Name: n.Name}},
		{under(key, "level"), privacy.Member{Name: n.Name, Level: n.Level}},
		{under(key, "tags"), n.member()},
	} {
		if err := pki.CheckMember(part.member); err != nil {
			return &mistake{part.key, fault.From(err)}
		}
	}
	switch {
	case n.CPUs != 0 && (n.CPUs < minCPUs || n.CPUs > maxCPUs || math.IsNaN(n.CPUs)):
		return wrong(under(key, "cpus"), "Give from 0.05 to 1024 cores.", "is out of range")
	case n.Memory != 0 && (n.Memory < minMemory || n.Memory > maxMemory):
		return wrong(under(key, "memory"), "Give from 32MiB to 1TiB.", "is out of range")
	case n.Disk != 0 && (n.Disk < minDisk || n.Disk > maxDisk):
		return wrong(under(key, "disk"), "Give from 1MiB to 4GiB.", "is out of range")
	}
	return nil
}

func (n Node) member() privacy.Member {
	return privacy.Member{Name: n.Name, Level: n.Level, Tags: n.Tags}
}

// parseConfig checks the node's config as if it were the file at path.
func (n Node) parseConfig(path string) (*config.Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	cfg, err := config.Parse(path, []byte(n.Config))
	if err != nil {
		return nil, err
	}
	return cfg, cfg.CheckLevel(n.Level)
}

func (s Shape) check(key []string) *mistake {
	if part, remedy := shaper.Shape(s).OutOfRange(); part != "" {
		return wrong(under(key, part), remedy, "is out of range")
	}
	return nil
}

// hosts returns the nodes as a back end sees them.
func (t Topology) hosts() []backend.Node {
	hosts := make([]backend.Node, len(t.Nodes))
	for i, n := range t.Nodes {
		hosts[i] = backend.Node{Name: n.Name, CPUs: n.CPUs, Memory: n.Memory, Disk: n.Disk}
	}
	return hosts
}

// links returns the topology's network.
func (t Topology) links() *shaper.Links {
	links := shaper.NewLinks(len(t.Nodes))
	for a := range t.Nodes {
		for b := range a {
			links.Set(a, b, shaper.Shape(t.Default))
		}
	}
	for _, l := range t.Links {
		links.Set(t.index(l.A), t.index(l.B), shaper.Shape(l.Shape))
	}
	return links
}

// keyText writes a key as a file would.
func keyText(key []string) string {
	parts := slices.Clone(key)
	for i, part := range parts {
		if pki.CheckName(part) != nil || strings.Contains(part, ".") {
			parts[i] = fmt.Sprintf("%.80q", part)
		}
	}
	return strings.Join(parts, ".")
}
