// Package edged_test holds the repository to its architecture, its promised exports and its manual.
package edged_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/edged/edged/"

// manPages is a tool that needs the commands of package main. A build tag keeps it out of the binary.
const manPages = "cmd/edged/manpages.go"

// A folder here includes those below it.
var (
	tools    = []string{"cmd", "examples", "internal/cli", "internal/dev", "testbed"}
	node     = []string{"agent", "internal/api", "internal/config"}
	services = []string{"internal/stream", "internal/query", "tasks", "internal/job"}
	data     = []string{"internal/source", "internal/engine", "internal/exchange"}
	network  = []string{"discovery", "internal/cluster"}
	cores    = []string{"internal/sql", "joinplan", "selection", "partition", "privacy"}
	base     = []string{"internal/base"}

	layers = [][]string{tools, node, services, data, network, cores, base}

	// pure is the cores, and the logic that other folders keep apart from their I/O.
	pure = append([]string{
		"internal/stream/push/index", "internal/cli/doctor/diagnosis", "internal/dev/sqlgen", "internal/stream/cql", "internal/stream/plan", "internal/stream/state", "internal/stream/operator", "internal/stream/circuit", "tasks/internal/schedule",
		"internal/source/tabular", "internal/source/event", "internal/source/streamlog/parquet", "internal/cluster/pki",
		"internal/base/fault", "internal/base/wire", "internal/base/clock",
		"internal/base/checksum", "internal/base/charset", "internal/base/csvscan",
	}, cores...)
)

// apart lists what a folder may not import, though the layers would let it.
var apart = []struct {
	folder string
	from   []string
	why    string
}{
	{"testbed", []string{"internal/cli", "internal/dev"}, "the testbed is a library that those use"},
	{"internal/query", []string{"internal/stream"}, "continuous queries are built on one-off ones"},
	{"internal/query/site", []string{"internal/query/coordinator"}, "a site believes nothing that a coordinator works out"},
	{"internal/query/client", []string{"internal/query/coordinator", "internal/query/site"}, "a client reaches those only over the network"},
	{"internal/engine", []string{"internal/source"}, "the engine is DuckDB alone, and takes its tables through an interface"},
	{"internal/exchange", []string{"internal/source", "internal/engine"}, "the door judges labels, and never data"},
	{"internal/cluster", []string{"discovery"}, "discovery runs on the cluster's transport"},
}

// confined lists what only some folders may import.
var confined = []struct {
	path string
	to   []string
	why  string
}{
	{"C", []string{"internal/engine"}, "the rest must build for any board"},
	{"github.com/duckdb", []string{"internal/engine", "internal/dev/oracle"}, "the rest must build for any board"},
	{"internal/engine/ceiling", []string{"cmd/edged"}, "a program that embeds a node keeps its own operator new"},
	{"github.com/libp2p", []string{"internal/cluster", "discovery", "testbed"}, "all other traffic must pass the mesh's admission"},
	{"github.com/vmihailenco", []string{"internal/base/wire"}, "msgpack's decoder can kill the process unless wire has checked the frame"},
	{"internal/dev", []string{"internal/dev"}, "it is no part of the product"},
}

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return within(path, folders...) })
}

// forbidden returns why a package may not import a path, or "".
func forbidden(pkg, path string) string {
	path, own := strings.CutPrefix(path, module)
	if layerOf(pkg) < 0 {
		return "it is in no layer"
	}
	if own && layerOf(path) < layerOf(pkg) {
		return "imports point down the layers"
	}
	impure := own && !within(path, pure...) || within(path, "os", "net", "syscall", "context", "log", "crypto/rand", "math/rand")
	if within(pkg, pure...) && impure {
		return "a pure package takes its input, time and randomness as arguments"
	}
	for _, rule := range apart {
		if within(pkg, rule.folder) && within(path, rule.from...) {
			return rule.why
		}
	}
	for _, rule := range confined {
		if within(path, rule.path) && !within(pkg, rule.to...) {
			return rule.why
		}
	}
	return ""
}

func TestImportsFollowTheRules(t *testing.T) {
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := filepath.Dir(path)
		if path == manPages {
			pkg = "internal/dev"
		}
		for _, spec := range file.Imports {
			if why := forbidden(pkg, strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s may not import %s: %s", path, spec.Path.Value, why)
			}
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if _, starts := n.(*ast.GoStmt); starts && within(pkg, pure...) {
				t.Errorf("%s starts a goroutine in a pure package", path)
			}
			return true
		})
		return nil
	})
	must(t, err)
}

// A rule that names a folder which has moved would never apply.
func TestTheRulesNameFoldersThatExist(t *testing.T) {
	folders := slices.Concat(append(layers, pure)...)
	for _, rule := range apart {
		folders = append(append(folders, rule.folder), rule.from...)
	}
	for _, rule := range confined {
		folders = append(folders, rule.to...)
		if within(rule.path, "internal") {
			folders = append(folders, rule.path)
		}
	}
	for _, folder := range folders {
		if _, err := os.Stat(folder); err != nil {
			t.Error(err)
		}
	}
}

func TestTheRulesCanFail(t *testing.T) {
	for _, bad := range [][2]string{
		{"privacy", module + "agent"}, {"joinplan", "os"}, {"agent", "github.com/duckdb/duckdb-go/v2"},
		{"internal/query", "github.com/libp2p/go-libp2p/core/network"}, {"internal/unlisted", "fmt"},
		{"tasks", module + "internal/config"}, {"internal/engine", module + "internal/source/tabular"},
		{"agent", module + "internal/engine/ceiling"},
	} {
		if forbidden(bad[0], bad[1]) == "" {
			t.Errorf("%s may import %s", bad[0], bad[1])
		}
	}
}
