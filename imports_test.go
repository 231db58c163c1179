// Package edged_test holds the repository to the package table in docs/architecture.md.
package edged_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/edged/edged/"

// row is a package of the table. The folders below it count as part of it.
type row struct {
	path string
	pure bool
}

var rowPattern = regexp.MustCompile("(?m)^\\| `([a-z/]+)` \\|.*\\|( pure)? \\|$")

func readTable(t *testing.T) (table []row) {
	text, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range rowPattern.FindAllStringSubmatch(string(text), -1) {
		table = append(table, row{m[1], m[2] != ""})
		if _, err := os.Stat(m[1]); err != nil {
			t.Errorf("the table lists %s: %v", m[1], err)
		}
	}
	return table
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

// forbidden returns why a package may not import a path, or "".
func forbidden(table []row, pkg, path string) string {
	place := func(p string) int { return slices.IndexFunc(table, func(r row) bool { return within(p, r.path) }) }
	from := place(pkg)
	own, isOwn := strings.CutPrefix(path, module)
	switch {
	case from < 0:
		return "it has no row in the table"
	case isOwn && place(own) < from:
		return "imports point down the table only"
	case table[from].pure && (isOwn && !table[place(own)].pure || within(path, "os", "net", "syscall", "context", "log", "crypto/rand", "math/rand")):
		return "a pure package takes its input, time and randomness as arguments"
	case (within(path, "github.com/duckdb") || path == "C") && !within(pkg, "internal/engine"):
		return "only the engine has DuckDB and cgo, so that the rest builds for any board"
	case within(path, "github.com/libp2p") && !within(pkg, "internal/cluster/mesh", "discovery", "testbed"):
		return "all other traffic must pass the mesh's admission"
	case within(path, "github.com/vmihailenco") && pkg != "internal/base/wire":
		return "msgpack's decoder can kill the process unless wire has checked the frame"
	}
	return ""
}

func TestImportsFollowTheTable(t *testing.T) {
	table := readTable(t)
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := filepath.Dir(path)
		for _, spec := range file.Imports {
			if why := forbidden(table, pkg, strings.Trim(spec.Path.Value, `"`)); why != "" {
				t.Errorf("%s may not import %s: %s", path, spec.Path.Value, why)
			}
		}
		ast.Inspect(file, func(n ast.Node) bool {
			if _, starts := n.(*ast.GoStmt); starts && slices.Contains(table, row{pkg, true}) {
				t.Errorf("%s starts a goroutine in a pure package", path)
			}
			return true
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheRulesCanFail(t *testing.T) {
	table := readTable(t)
	for _, bad := range [][2]string{
		{"privacy", module + "agent"}, {"joinplan", "os"}, {"agent", "github.com/duckdb/duckdb-go/v2"},
		{"internal/query", "github.com/libp2p/go-libp2p/core/network"}, {"internal/unlisted", "fmt"},
	} {
		if forbidden(table, bad[0], bad[1]) == "" {
			t.Errorf("%s may import %s", bad[0], bad[1])
		}
	}
}
