package ceiling

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/edged/edged/"

// goList returns what `go list` prints for a build with cgo, word by word.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=1"), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func TestOnlyEdgedItselfReplacesOperatorNew(t *testing.T) {
	// The project's packages that bring C++ or linker flags into a program.
	const native = `{{if and .Module .Module.Main (or .CXXFiles .CgoLDFLAGS)}}{{.ImportPath}}{{end}}`
	if got := goList(t, "-deps", "-f", native, module+"agent", module+"testbed"); len(got) > 0 {
		t.Errorf("a program that embeds a node links %q", got)
	}
	if got := goList(t, "-deps", "-f", native, module+"cmd/edged"); !slices.Equal(got, []string{module + "internal/engine/ceiling"}) {
		t.Errorf("edged links %q", got)
	}
}
