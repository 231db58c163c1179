package testbed

import (
	"os"
	"path/filepath"
)

const logName = "edged.log"

// makeFolders prepares the nodes of a back end that keeps them in the testbed's
// folder. defaults returns the keys of a node's config that hold unless it sets them.
func (c *Cluster) makeFolders(defaults func(Node) map[string]any) error {
	for i, n := range c.topology.Nodes {
		if err := c.topology.writeConfig(i, c.dir(i), defaults(n)); err != nil {
			return err
		}
	}
	if c.options.Binary != "" {
		if err := os.Mkdir(c.binDir(), 0o700); err != nil {
			return err
		}
		if err := os.Symlink(c.options.Binary, filepath.Join(c.binDir(), "edged")); err != nil {
			return err
		}
	}
	return c.topology.enrol(c.dir)
}

func (c *Cluster) binDir() string { return filepath.Join(c.options.Dir, "bin") }

func (c *Cluster) environment(node int) []string {
	return []string{"EDGED_DIR=" + c.dir(node), "PATH=" + c.binDir() + string(filepath.ListSeparator) + os.Getenv("PATH")}
}

func (c *Cluster) openLog(node int) (*os.File, error) {
	return os.OpenFile(filepath.Join(c.dir(node), logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
