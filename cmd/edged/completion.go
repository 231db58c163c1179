package main

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/cli/shell"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/internal/stream"
	"github.com/edged/edged/testbed"
)

// completers has what completes a command's first argument, a flag of one command, or a flag of any.
var completers = map[string]cobra.CompletionFunc{
	"tables":        fromService(tableNames),
	"publish":       fromService(ownStreamNames),
	"member set":    fromService(memberNames),
	"member revoke": fromService(memberNames),
	"token revoke":  fromService(tokenNames),
	"watch drop":    fromService(watchNames),
	"watch list":    fromService(watchNames),
	"task status":   fromService(jobIDs(func(job.State) bool { return true })),
	"task resume":   fromService(jobIDs(job.State.Resumable)),
	"task cancel":   fromService(jobIDs(func(s job.State) bool { return s == job.Running || s.Resumable() })),

	"explain --format":     oneOf(planFormats...),
	"explain --as":         fromService(memberNames),
	"audit --member":       fromService(memberNames),
	"audit --table":        fromService(tableNames),
	"token --publish":      fromService(ownStreamNames),
	"watch create --into":  fromService(ownStreamNames),
	"testbed up --backend": oneOf(string(testbed.InProcess), string(testbed.Namespaces), string(testbed.Compose)),

	"--format": oneOf(output.Formats...),
	"--from":   oneOf("start", "now"),
	"--level":  oneOf(strings.Split("0123456789", "")...),
	"--node":   fromService(nodeNames),
	"--allow":  fromService(memberNames),
}

const completionHelp = `Print the script for bash, zsh, fish or powershell. It completes commands, flags,
and the names of tables, streams, members, jobs, standing queries and tokens.
The .deb package installs the scripts for bash, zsh and fish, and a tarball has
them in completions/. Bash also needs its bash-completion package.`

var completionExamples = map[string]string{
	"bash":       "  source <(edged completion bash)\n  edged completion bash | sudo tee /etc/bash_completion.d/edged",
	"zsh":        "  source <(edged completion zsh)\n  edged completion zsh > \"${fpath[1]}/_edged\"",
	"fish":       "  edged completion fish > ~/.config/fish/completions/edged.fish",
	"powershell": "  edged completion powershell | Out-String | Invoke-Expression",
	"completion": "  source <(edged completion bash)",
	"help":       "  edged help task run",
}

// addCompletion adds the command that prints a shell's script, and all that the script asks for.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for cmd := range commandsUnder(root) {
		cmd.Example = cmp.Or(cmd.Example, completionExamples[cmd.Name()])
		if cmd.Name() == "completion" {
			cmd.Short, cmd.Long = "Print a shell's script for Tab completion", completionHelp
			// Or an unknown shell would get the help for a script, and exit 0.
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		path := strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")
		if complete, ok := completers[path]; ok {
			cmd.ValidArgsFunction = onlyFirst(complete)
		} else if cmd.ValidArgsFunction == nil && !strings.Contains(cmd.Use, "FILE") {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			complete, ok := completers[path+" --"+flag.Name]
			if !ok {
				complete, ok = completers["--"+flag.Name]
			}
			if !ok {
				if kind, _ := pflag.UnquoteUsage(flag); isPath(kind) {
					return
				}
				complete = cobra.NoFileCompletions
			}
			cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag.Name, complete))
		})
	}
}

var isPath = regexp.MustCompile(`FILE|PATH|DIR|\.toml`).MatchString

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// isPlainWord keeps a name that another node chose from meaning anything to a shell.
var isPlainWord = regexp.MustCompile(`^[\pL\d_][\pL\d_.-]*$`).MatchString

type nameLister func(context.Context, service) []string

// fromService completes from the member's service. Where that fails, it offers nothing and says nothing.
func fromService(list nameLister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), shell.CompletionTimeout)
		defer cancel()
		cmd.SetErr(io.Discard)
		if s, err := cmd.Flag("dir").Value.(*dirFlag).service(cmd); err == nil {
			names = list(ctx, s)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || !isPlainWord(name) }), cobra.ShellCompDirectiveNoFileComp
	}
}

// namesIn returns the name of each item that is wanted, and none if they cannot be fetched.
func namesIn[T any](ctx context.Context, fetch func(context.Context) ([]T, error), name func(T) (_ string, wanted bool)) (names []string) {
	items, _ := fetch(ctx)
	for _, item := range items {
		if text, wanted := name(item); wanted {
			names = append(names, text)
		}
	}
	return names
}

func tableNames(ctx context.Context, s service) []string {
	return namesIn(ctx, s.Tables, func(t api.Table) (string, bool) { return t.Name, true })
}

func memberNames(ctx context.Context, s service) []string {
	return namesIn(ctx, s.Members, func(m api.Member) (string, bool) { return m.Name, !m.Revoked })
}

func nodeNames(ctx context.Context, s service) []string {
	return namesIn(ctx, s.Members, func(m api.Member) (string, bool) { return m.Name, !m.Revoked && !m.User })
}

func jobIDs(wanted func(job.State) bool) nameLister {
	return func(ctx context.Context, s service) []string {
		return namesIn(ctx, func(ctx context.Context) ([]job.Status, error) {
			list, err := s.ListJobs(ctx)
			return list.Jobs, err
		}, func(j job.Status) (string, bool) { return j.ID, wanted(j.State) })
	}
}

func ownStreamNames(ctx context.Context, s service) []string {
	daemon, ok := s.(*api.Client)
	if !ok {
		return nil
	}
	self, _ := daemon.Status(ctx) // no shard is then its own
	return namesIn(ctx, daemon.Tables, func(t api.Table) (string, bool) {
		return t.Name, slices.ContainsFunc(t.Shards, func(s api.Shard) bool { return s.Stream && s.Node == self.Name })
	})
}

func tokenNames(ctx context.Context, s service) []string {
	if daemon, ok := s.(*api.Client); ok {
		return namesIn(ctx, daemon.ListTokens, func(t api.Token) (string, bool) { return t.Name, true })
	}
	return nil
}

func watchNames(ctx context.Context, s service) []string {
	if daemon, ok := s.(*api.Client); ok {
		return namesIn(ctx, daemon.ListWatches, func(w stream.Status) (string, bool) { return w.Name, true })
	}
	return nil
}
