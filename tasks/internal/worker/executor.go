package worker

import (
	"context"
	"fmt"

	"github.com/edged/edged/internal/base/disk"
	"github.com/edged/edged/internal/base/host"
	"github.com/edged/edged/internal/base/spool"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/job/runner"
	"github.com/edged/edged/privacy"
	"github.com/edged/edged/tasks/internal/jobwire"
)

// executor is the means to run units, which all sessions share.
type executor struct {
	// dir is the node's folder, where commands run. scratch is emptied at each start.
	dir, scratch string
	commands     *commands
	modules      *runner.Modules
	spool        *spool.Pool
	slots        slots
}

func newExecutor(folder state.Folder, commands *commands) (*executor, error) {
	scratch := folder.Path("work")
	runner.Clean(scratch)
	if err := disk.Empty(scratch); err != nil {
		return nil, err
	}
	modules, err := runner.OpenModules(folder.Path("modules"))
	if err != nil {
		return nil, err
	}
	return &executor{dir: string(folder), scratch: scratch, commands: commands, modules: modules, spool: spool.NewPool(scratch)}, nil
}

func (e *executor) configure(opts job.WorkerOptions) {
	e.commands.set(opts.Commands)
	e.slots.setLimits(opts.Slots, moduleMemory(int64(host.Memory()), int64(opts.QueryMemory)))
}

// slotsFor returns how many of a job's units can run at once, given its modules' memory.
func (e *executor) slotsFor(needs []jobwire.Need) int {
	slots, memory := int64(e.slots.offered()), e.slots.moduleMemory()
	for _, need := range needs {
		if need.Memory > 0 && need.Memory <= memory {
			slots = min(slots, memory/need.Memory)
		}
	}
	return int(slots)
}

// check returns why a stage cannot run here for an initiator. The error's subject is the node.
func (e *executor) check(need jobwire.Need, initiator privacy.Member) error {
	if need.Command == "" {
		if memory := e.slots.moduleMemory(); need.Memory > memory {
			return fmt.Errorf("has %d MiB of memory for modules, below %d MiB", memory>>20, need.Memory>>20)
		}
		return nil
	}
	command, err := e.commands.permit(need.Command, need.Args, initiator)
	if err != nil {
		return err
	}
	if runner.Installed(command, e.dir) != nil {
		return fmt.Errorf("cannot find the program of its command %s", need.Command)
	}
	return nil
}

// runCommand runs one as it is declared now, since its owner may have changed it in mid-job.
// The provenance is that of its output, and of its error.
func (e *executor) runCommand(ctx context.Context, name string, initiator privacy.Member, call runner.Call) (exchange.Provenance, error) {
	command, err := e.commands.permit(name, len(call.Args) > 0, initiator)
	if err != nil {
		return exchange.Provenance{}, fmt.Errorf("the node %w", err)
	}
	provenance := jobwire.CommandProvenance(name, e.commands.labelOf(command))
	return provenance, runner.Command(ctx, command, e.dir, e.scratch, call)
}
