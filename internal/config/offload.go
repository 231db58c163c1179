package config

import (
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/cluster/pki"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

const (
	maxSlots    = 256
	maxCommands = 64
	maxRun      = 256
)

// Worker returns what the node offers to jobs.
func (c *Config) Worker() job.WorkerOptions {
	return job.WorkerOptions{Slots: c.Slots, Commands: c.Commands, QueryMemory: c.MemoryLimit}
}

type commandDocument struct {
	Run     []string
	Timeout *string
	Level   *privacy.Level
	Allow   *[]string
}

func (c *Config) setSlots(slots *int) error {
	switch {
	case slots == nil:
		c.Slots = min(runtime.NumCPU(), maxSlots)
	case *slots < 0 || *slots > maxSlots:
		return c.source.Invalid(keyPath{"offload", "slots"}, "is %d", *slots).Fix("Set it from 1 to %d, or to 0 to take no work.", maxSlots)
	default:
		c.Slots = *slots
	}
	return nil
}

func (c *Config) setCommands(docs map[string]commandDocument) error {
	if len(docs) > maxCommands {
		return c.source.Invalid(keyPath{"commands"}, "has %d commands", len(docs)).Fix("Keep at most %d.", maxCommands)
	}
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		command, err := c.command(name, docs[name])
		if err != nil {
			return err
		}
		c.Commands = append(c.Commands, command)
	}
	return nil
}

func (c *Config) command(name string, doc commandDocument) (command job.Command, err error) {
	at := keyPath{"commands", name}
	command = job.Command{Name: name, Run: doc.Run, Timeout: job.DefaultTimeout, Level: doc.Level}
	if pki.CheckName(name) != nil {
		return command, c.source.Invalid(at, "is not a usable name").Fix(`Use a name such as a node could have, like "ocr".`)
	}
	if err := c.checkRun(at.With("run"), doc.Run); err != nil {
		return command, err
	}
	if program := doc.Run[0]; strings.Contains(program, "/") && !filepath.IsAbs(program) {
		command.Run[0] = filepath.Join(filepath.Dir(c.File), program)
	}
	if doc.Timeout != nil {
		if command.Timeout, err = time.ParseDuration(*doc.Timeout); err != nil || command.Timeout < job.MinTimeout || command.Timeout > job.MaxTimeout {
			return command, c.source.Invalid(at.With("timeout"), "is %q, which is not a time from 1ms to 168h", *doc.Timeout).
				Fix(`Give a number and one of ms, s, m and h, like this: timeout = "2m"`)
		}
	}
	if level := command.LevelAt(0); level < 0 || level > privacy.MaxLevel {
		return command, c.source.Invalid(at.With("level"), "is %d", level).Fix("Set it to a level from 0 to %d.", privacy.MaxLevel)
	}
	command.Allow, err = c.allowList(at.With("allow"), doc.Allow)
	return command, err
}

func (c *Config) checkRun(at keyPath, run []string) error {
	const example = `Give the program and then each argument, like this: run = ["tesseract", "stdin", "stdout"]`
	switch mark := slices.Index(run, job.ArgsPlaceholder); {
	case len(run) == 0 || run[0] == "":
		return c.source.Invalid(at, "names no program").Fix(example)
	case len(run) > maxRun:
		return c.source.Invalid(at, "has %d elements", len(run)).Fix("Keep at most %d.", maxRun)
	case mark == 0:
		return c.source.Invalid(at, "starts with %s, which would let a peer choose the program", job.ArgsPlaceholder).Fix(example)
	case mark > 0 && slices.Contains(run[mark+1:], job.ArgsPlaceholder):
		return c.source.Invalid(at, "has %s twice", job.ArgsPlaceholder).Fix("Keep one.")
	case strings.HasPrefix(run[0], "~/"):
		return c.source.Invalid(at, "starts with ~, which only a shell expands").Fix("Write the folder out in full.")
	case strings.Contains(run[0], " ") && !strings.Contains(run[0], "/"):
		return c.source.Invalid(at, "has the program %q, and no shell will split it", run[0]).Fix(example)
	case strings.Contains(strings.Join(run, ""), "\x00"):
		return c.source.Invalid(at, "has a NUL character").Fix("Remove it, since no program can be given one.")
	}
	return nil
}
