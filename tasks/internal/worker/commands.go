package worker

import (
	"fmt"
	"slices"
	"sync"

	"github.com/edged/edged/internal/cluster/mesh"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

// commands are those that the node's owner has declared. A reload replaces them.
type commands struct {
	mesh *mesh.Mesh

	mu       sync.Mutex
	declared []job.Command
}

func (c *commands) set(declared []job.Command) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.declared = declared
}

func (c *commands) find(name string) (job.Command, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.declared, func(command job.Command) bool { return command.Name == name })
	if i < 0 {
		return job.Command{}, false
	}
	return c.declared[i], true
}

// permit returns a command if the initiator may use it as it wants to. The error's subject is the node.
func (c *commands) permit(name string, withArgs bool, initiator privacy.Member) (job.Command, error) {
	command, ok := c.find(name)
	if !ok {
		return command, fmt.Errorf("has no command %s", name)
	}
	label := c.labelOf(command)
	if why := label.Shortfall(initiator); why != "" {
		if command.Level == nil && initiator.Level < label.Level {
			why += fmt.Sprintf(" (if it reveals nothing of the node's, its owner can give it level = %d)", initiator.Level)
		}
		return command, fmt.Errorf("keeps its command %s from %s, which %s", name, initiator.Name, why)
	}
	if withArgs && !command.TakesArgs() {
		return command, fmt.Errorf("takes no arguments for %s, as its run has no %q", name, job.ArgsPlaceholder)
	}
	return command, nil
}

// labelOf defaults to the highest level that the node has had, as a table's label does.
func (c *commands) labelOf(command job.Command) privacy.Label {
	peak := privacy.Level(c.mesh.Certificate().Peak())
	return privacy.NewLabel(command.LevelAt(peak), c.mesh.Self().Name, command.Allow)
}

// label returns that of a command as it is declared now. With no such command, it is public.
func (c *commands) label(name string) privacy.Label {
	command, ok := c.find(name)
	if !ok {
		return privacy.Label{}
	}
	return c.labelOf(command)
}
