package testbed

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/base/shaper"
	"github.com/edged/edged/internal/base/tomlfile"
	"github.com/edged/edged/internal/config"
	"github.com/edged/edged/internal/source/tables"
	"github.com/edged/edged/privacy"
)

// hostKeys are the keys of a node's section that are not those of edged.toml.
var hostKeys = []string{"level", "tags", "cpus", "memory", "disk"}

// Load reads a topology file of at most 1 MiB. An error in it gives its line.
func Load(path string) (Topology, error) {
	text, err := tomlfile.Read(path)
	if err != nil {
		return Topology{}, fault.New(fault.Invalid, "cannot read the topology: %v", err).Fix("Name a TOML file of at most 1 MiB that this user can read.")
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Topology{}, err
	}
	f := file{path: path, lines: scanKeys(text), topology: Topology{Dir: dir}}
	if f.lines.tooDeep != 0 {
		return Topology{}, f.errorAt(f.lines.tooDeep, fault.New(fault.Invalid, "a key is nested too deeply").Fix("Keep to %d levels.", maxKeyDepth))
	}
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		line := 1
		if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = e.Position()
		}
		return Topology{}, f.errorAt(line, fault.New(fault.Invalid, "%s", strings.TrimPrefix(err.Error(), "toml: ")).
			Fix(`Correct the line: the file is TOML in UTF-8, with each key once and text in "straight quotes".`))
	}
	if m := f.read(tree); m != nil {
		return Topology{}, f.errorAt(f.lines.of(m.key), m.err)
	}
	return f.topology, nil
}

// file is a topology as it is read.
type file struct {
	path     string
	lines    *keyLines
	topology Topology
}

func (f *file) errorAt(line int, e *fault.Error) error {
	return fault.New(fault.Invalid, "%s, line %d: %s", f.path, line, e.Cause).Fix("%s", e.Remedy)
}

func (f *file) read(tree map[string]any) *mistake {
	t := &f.topology
	nodes, badNodes := section(tree, "nodes")
	links, badLinks := section(tree, "links")
	if m := cmp.Or(onlyKeys(nil, tree, "nodes", "links", "default_link"), badNodes, badLinks, readShape(&t.Default, tree, "default_link")); m != nil {
		return m
	}
	for _, key := range f.lines.below("nodes", 1) {
		n, m := f.readNode(nodes, key)
		if m != nil {
			return m
		}
		t.Nodes = append(t.Nodes, n)
	}
	for _, key := range f.lines.below("links", 1) {
		if m := t.checkFirstEnd(links, key); m != nil {
			return m
		}
	}
	for _, key := range f.lines.below("links", 2) {
		l := Link{A: key[1], B: key[2], Shape: t.Default}
		if m := readShape(&l.Shape, links[l.A].(map[string]any), key...); m != nil {
			return m
		}
		t.Links = append(t.Links, l)
	}
	if m := t.check(); m != nil {
		return m
	}
	for _, n := range t.Nodes {
		if m := f.checkConfig(n); m != nil {
			return m
		}
	}
	return nil
}

// checkFirstEnd refuses a key under [links] that stands for a whole link, such as "a-b".
func (t Topology) checkFirstEnd(links map[string]any, key []string) *mistake {
	ends, m := section(links, key...)
	whole := m != nil || slices.ContainsFunc(shaper.ShapeKeys, func(name string) bool {
		_, m := section(ends, name)
		return m != nil && t.index(name) < 0
	})
	pair := t.pairIn(key[1])
	if !whole && pair == nil {
		return nil
	}
	if pair == nil {
		pair = []string{"lab", "clinic"}
	}
	return wrong(key, "Write it under [links] with a dot between the nodes, like this: "+keyText(pair)+` = { delay = "20ms" }`, "does not name two nodes")
}

// pairIn returns the two nodes whose names a text joins, unless it is itself a node's.
func (t Topology) pairIn(text string) []string {
	if t.index(text) >= 0 {
		return nil
	}
	for _, n := range t.Nodes {
		rest, ok := strings.CutPrefix(text, n.Name)
		if other := strings.TrimLeft(rest, "-_.,:/<> "); ok && other != rest && t.index(other) >= 0 {
			return []string{n.Name, other}
		}
	}
	return nil
}

// section returns the section that the end of key names in its parent, or nil if there is none.
func section(parent map[string]any, key ...string) (map[string]any, *mistake) {
	value, set := parent[key[len(key)-1]]
	keys, ok := value.(map[string]any)
	if set && !ok {
		return nil, wrong(key, "Start it with the line ["+keyText(key)+"], and put its keys below.", "must be a section")
	}
	return keys, nil
}

func onlyKeys(key []string, keys map[string]any, known ...string) *mistake {
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if !slices.Contains(known, name) {
			return wrong(under(key, name), cmp.Or(didYouMean(name, known), "The keys here are: "+strings.Join(known, ", ")+"."), "is an unknown key")
		}
	}
	return nil
}

func didYouMean(name string, known []string) string {
	for _, k := range known {
		// Past two edits, it is another word.
		if len(name) <= len(k)+2 && levenshtein.ComputeDistance(strings.ToLower(name), k) <= 2 {
			return "Did you mean " + k + "?"
		}
	}
	return ""
}

func readShape(shape *Shape, parent map[string]any, key ...string) *mistake {
	keys, m := section(parent, key...)
	m = cmp.Or(m, onlyKeys(key, keys, shaper.ShapeKeys...))
	if m != nil {
		return m
	}
	for _, name := range shaper.ShapeKeys {
		value, set := keys[name]
		if !set {
			continue
		}
		text, isText := value.(string)
		err := (*shaper.Shape)(shape).Set(name, text)
		if !isText {
			return wrong(under(key, name), err.Remedy, "must be text in quotes")
		}
		if err != nil {
			return &mistake{under(key, name), err}
		}
	}
	return shape.check(key)
}

func (f *file) readNode(nodes map[string]any, key []string) (Node, *mistake) {
	n := Node{Name: key[1]}
	keys, m := section(nodes, key...)
	if m != nil {
		return n, m
	}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		at := under(key, name)
		switch {
		case slices.Contains(hostKeys, name):
			if example, ok := n.set(name, keys[name]); !ok {
				return n, wrong(at, "Write it like this: "+name+" = "+example, "has a value that it cannot take")
			}
			delete(keys, name)
		case slices.Contains(networkKeys, name):
			return n, wrong(at, "Remove it: the testbed gives each node its addresses.", "cannot be set in a topology")
		}
	}
	if err := keepSchemas(keys, f.lines.keys, key...); err != nil {
		return n, &mistake{key, fault.From(err)}
	}
	text, err := encode(keys)
	if err != nil {
		return n, &mistake{key, fault.From(err)}
	}
	n.Config = string(text)
	return n, nil
}

// set reads one of the hostKeys.
func (n *Node) set(key string, value any) (example string, ok bool) {
	whole, isWhole := value.(int64)
	switch key {
	case "level":
		n.Level = privacy.Level(whole)
		return "2", isWhole && int64(n.Level) == whole
	case "cpus":
		n.CPUs, _ = value.(float64)
		if isWhole {
			n.CPUs = float64(whole)
		}
		return "0.5", n.CPUs > 0
	case "memory":
		n.Memory, ok = readSize(value)
		return `"512MiB"`, ok
	case "disk":
		n.Disk, ok = readSize(value)
		return `"64MiB"`, ok
	default:
		list, ok := value.([]any)
		for _, item := range list {
			tag, isText := item.(string)
			n.Tags, ok = append(n.Tags, tag), ok && isText
		}
		return `["clinic"]`, ok
	}
}

// readSize clamps a size to fit an int64. One that is out of range stays so, and none becomes 0, which is no cap.
func readSize(value any) (int64, bool) {
	text, _ := value.(string)
	size, ok := quantity.ParseSize(text)
	return int64(min(max(size, 1), 2*maxMemory)), ok
}

// checkConfig moves an error in a node's config to the lines that it came from.
func (f *file) checkConfig(n Node) *mistake {
	path, node := filepath.Join(f.topology.Dir, config.FileName), []string{"nodes", n.Name}
	cfg, err := n.parseConfig(path)
	if err == nil {
		// The daemon would find these too, but at a line of its generated file.
		err = tables.CheckTypes(context.Background(), cfg.Tables, cfg)
	}
	if err == nil {
		return nil
	}
	e := fault.From(err)
	located, ok := tomlfile.Locate(path, e)
	if !ok {
		return &mistake{node, e}
	}
	lines := scanKeys([]byte(n.Config))
	keyAt := func(line int) []string { return under(node, lines.at(line)...) }
	key, cause, remedy := keyAt(located.Line), located.Cause, e.Remedy
	if located.OtherLine != 0 {
		cause += " on line " + strconv.Itoa(f.lines.of(keyAt(located.OtherLine)))
	}
	switch {
	case located.UnknownKey && len(key) == len(node)+1:
		remedy = cmp.Or(didYouMean(key[len(node)], under(hostKeys, "tables", "memory_limit")),
			"The keys here are "+strings.Join(hostKeys, ", ")+", and those of edged.toml.")
	case located.BelongsAtTop:
		remedy = "Move it to just below [" + keyText(node) + "]."
	}
	return &mistake{key, fault.New(fault.Invalid, "on node %s, %s", n.Name, cause).Fix("%s", remedy)}
}
