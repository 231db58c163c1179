package main

import (
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
)

// commandsUnder yields a command and all below it.
func commandsUnder(root *cobra.Command) iter.Seq[*cobra.Command] {
	all := []*cobra.Command{root}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return slices.Values(all)
}

// explainArgs has each command name the argument that it lacks or cannot take, where cobra would only count them.
func explainArgs(root *cobra.Command) {
	for cmd := range commandsUnder(root) {
		if check := cmd.Args; check != nil {
			cmd.Args = func(cmd *cobra.Command, args []string) error { return checkArgs(cmd, check, args) }
		}
	}
}

func checkArgs(cmd *cobra.Command, check cobra.PositionalArgs, args []string) error {
	err := check(cmd, args)
	if _, worded := errors.AsType[*fault.Error](err); err == nil || worded {
		return err
	}
	// The usage line names the arguments, before any flags.
	usage, _, _ := strings.Cut(cmd.Use, " --")
	names := strings.Fields(strings.ReplaceAll(usage, "...", ""))[1:]
	example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n")
	remedy := "For example: " + example
	if len(args) <= len(names) {
		missing := slices.DeleteFunc(names[len(args):], func(name string) bool { return name[0] == '[' })
		return fault.New(fault.Invalid, "`%s` needs %s", cmd.CommandPath(), strings.Join(missing, " and ")).Fix("%s", remedy)
	}
	takes := "only " + strings.NewReplacer("[", "", "]", "").Replace(strings.Join(names, " and "))
	switch {
	case len(names) == 0 && cmd.HasSubCommands():
		return err
	case len(names) == 0:
		takes = "no argument"
	case strings.HasSuffix(takes, "QL"):
		remedy = "Put the whole query in quotes, or in a file for -f."
	}
	return fault.New(fault.Invalid, "`%s` takes %s, so %.40q is one too many", cmd.CommandPath(), takes, args[len(names)]).Fix("%s", remedy)
}

// withComments keeps SQL that begins with a comment from being taken for a flag.
func withComments(args []string) []string {
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); i > 0 && slices.Contains([]string{"query", "explain", "watch"}, args[0]) && strings.HasPrefix(name, "--") && strings.ContainsAny(name, " \n") {
			args[i] = " " + arg
		}
	}
	return args
}

// usageError gives a remedy to one of cobra's errors, which has its suggestions only in its text.
func usageError(cmd *cobra.Command, args []string, err error) *fault.Error {
	cause, near, ok := strings.Cut(err.Error(), "\n\nDid you mean this?")
	e := fault.New(fault.Invalid, "%s", cause)
	if len(args) > 0 && slices.Contains([]string{"start", "stop", "restart"}, args[0]) {
		return e.Fix("`edged run` starts a node, and `edged run --help` says how to stop and restart one.")
	}
	if ok {
		return e.Fix("Did you mean %s?", strings.Join(strings.Fields(near), " or "))
	}
	return e.Fix("See `%s --help`.", cmd.CommandPath())
}
