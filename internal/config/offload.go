package config

import (
	"maps"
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

func readSlots(at key, slots *int) (int, error) {
	switch {
	case slots == nil:
		return min(runtime.NumCPU(), maxSlots), nil
	case *slots < 0 || *slots > maxSlots:
		return 0, at.invalid("is %d", *slots).Fix("Set it from 1 to %d, or to 0 to take no work.", maxSlots)
	}
	return *slots, nil
}

func readCommands(section key, docs map[string]commandDocument) (commands []job.Command, err error) {
	if len(docs) > maxCommands {
		return nil, section.invalid("has %d commands", len(docs)).Fix("Keep at most %d.", maxCommands)
	}
	for _, name := range slices.Sorted(maps.Keys(docs)) {
		command, err := readCommand(section.with(name), name, docs[name])
		if err != nil {
			return nil, err
		}
		commands = append(commands, command)
	}
	return commands, nil
}

func readCommand(at key, name string, doc commandDocument) (command job.Command, err error) {
	command = job.Command{Name: name, Run: doc.Run, Timeout: job.DefaultTimeout, Level: doc.Level}
	if pki.CheckName(name) != nil {
		return command, at.invalid("is not a usable name").Fix(`Use a name such as a node could have, like "ocr".`)
	}
	if err := checkRun(at.with("run"), doc.Run); err != nil {
		return command, err
	}
	// A program with no slash is looked for in PATH.
	if program := doc.Run[0]; strings.Contains(program, "/") {
		command.Run[0] = at.absolute(program)
	}
	if doc.Timeout != nil {
		command.Timeout, err = time.ParseDuration(*doc.Timeout)
		if err != nil || command.Timeout < job.MinTimeout || command.Timeout > job.MaxTimeout {
			return command, at.with("timeout").invalid("is %q, which is not a time from 1ms to 168h", *doc.Timeout).
				Fix(`Give a number and one of ms, s, m and h, like this: timeout = "2m"`)
		}
	}
	if doc.Level != nil && !isLevel(*doc.Level) {
		return command, at.with("level").invalid("is %d", *doc.Level).Fix("Set it to a level from 0 to %d.", privacy.MaxLevel)
	}
	command.Allow, err = at.with("allow").allowList(doc.Allow)
	return command, err
}

func checkRun(at key, run []string) error {
	const example = `Give the program and then each argument, like this: run = ["tesseract", "stdin", "stdout"]`
	switch args := slices.Index(run, job.ArgsPlaceholder); {
	case len(run) == 0 || run[0] == "":
		return at.invalid("names no program").Fix(example)
	case len(run) > maxRun:
		return at.invalid("has %d elements", len(run)).Fix("Keep at most %d.", maxRun)
	case args == 0:
		return at.invalid("starts with %s, which would let a peer choose the program", job.ArgsPlaceholder).Fix(example)
	case args > 0 && slices.Contains(run[args+1:], job.ArgsPlaceholder):
		return at.invalid("has %s twice", job.ArgsPlaceholder).Fix("Keep one.")
	case strings.HasPrefix(run[0], "~/"):
		return at.invalid("starts with ~, which only a shell expands").Fix("Write the folder out in full.")
	case strings.Contains(run[0], " ") && !strings.Contains(run[0], "/"):
		return at.invalid("has the program %q, and no shell will split it", run[0]).Fix(example)
	case strings.Contains(strings.Join(run, ""), "\x00"):
		return at.invalid("has a NUL character").Fix("Remove it, since no program can be given one.")
	}
	return nil
}
