package testbed

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/privacy"
)

const (
	maxDelay             = 10 * time.Second
	minRate, maxRate     = 1e3, 100e9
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
		} else if seen[pair] {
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
	case n.CPUs != 0 && !within(n.CPUs, minCPUs, maxCPUs):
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
	switch {
	case s.Delay < 0 || s.Delay > maxDelay:
		return wrong(under(key, "delay"), "Give a round trip from 0 to 10s.", "is out of range")
	case s.Rate != 0 && !within(s.Rate, minRate, maxRate):
		return wrong(under(key, "rate"), "Give a rate from 1kbit to 100Gbit.", "is out of range")
	case !within(s.Loss, 0, 1):
		return wrong(under(key, "loss"), "Give a loss from 0% to 100%.", "is out of range")
	}
	return nil
}

// within is false for NaN.
func within(x, least, most float64) bool { return x >= least && x <= most }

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
