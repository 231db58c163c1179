package backend

import (
	"os"
	"path/filepath"
)

const logName = "edged.log"

// Folders is the layout of a testbed's folder.
type Folders struct {
	Root  string
	Nodes []Node
	// Binary is the path of edged, or empty.
	Binary string
}

// Dir returns a node's folder, for a back end that keeps them under the root.
func (f Folders) Dir(node int) string { return filepath.Join(f.Root, "nodes", f.Nodes[node].Name) }

func (f Folders) binDir() string { return filepath.Join(f.Root, "bin") }

// linkBinary puts edged in the hosts' PATH.
func (f Folders) linkBinary() error {
	if f.Binary == "" {
		return nil
	}
	if err := os.Mkdir(f.binDir(), 0o700); err != nil {
		return err
	}
	return os.Symlink(f.Binary, filepath.Join(f.binDir(), "edged"))
}

func (f Folders) environment(node int) []string {
	return []string{"EDGED_DIR=" + f.Dir(node), "PATH=" + f.binDir() + string(filepath.ListSeparator) + os.Getenv("PATH")}
}

func (f Folders) openLog(node int) (*os.File, error) {
	return os.OpenFile(filepath.Join(f.Dir(node), logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
