package edged_test

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var update = flag.Bool("update", false, "add new exported names to "+promised)

// promised lists what programs may rely on. A line that has been released stays for good.
const promised = "testdata/exports.txt"

// lasting leaves out discovery and tasks, which only agent can start.
var lasting = []string{"./agent", "./joinplan", "./partition", "./privacy", "./selection", "./testbed"}

// exports lists a package's names, fields and methods, a line for each.
func exports(pkg *types.Package) (lines []string) {
	name := func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) }
	for _, id := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(id)
		if !object.Exported() {
			continue
		}
		line := types.ObjectString(object, name)
		if constant, ok := object.(*types.Const); ok {
			line += " = " + constant.Val().String()
		}
		if named, ok := object.Type().(*types.Named); ok && named.Obj() == object {
			for method := range named.Methods() {
				if method.Exported() {
					lines = append(lines, types.ObjectString(method, name))
				}
			}
			if fields, ok := named.Underlying().(*types.Struct); ok {
				line = fmt.Sprintf("type %s.%s struct", name(pkg), id)
				for field := range fields.Fields() {
					if field.Exported() {
						lines = append(lines, fmt.Sprintf("field %s.%s.%s %s", name(pkg), id, field.Name(), types.TypeString(field.Type(), name)))
					}
				}
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestExportsAreThoseThatWerePromised(t *testing.T) {
	var now []string
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, lasting...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("cannot load the packages:", err)
	}
	for _, pkg := range loaded {
		for _, line := range exports(pkg.Types) {
			if strings.Contains(line, "internal/") {
				t.Errorf("no other program can use %s", line)
			}
			now = append(now, line)
		}
	}
	text, err := os.ReadFile(promised)
	if err != nil {
		t.Fatal(err)
	}
	before := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	for _, line := range before {
		if !slices.Contains(now, line) {
			t.Errorf("programs may rely on this, which has gone or changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(promised, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range now {
		if !slices.Contains(before, line) {
			t.Errorf("this would have to last; unexport it, or run with -update: %s", line)
		}
	}
}
