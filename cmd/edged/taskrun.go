package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/job"
	"github.com/edged/edged/privacy"
)

// jobFlags describe a job. Those that are given outrank its file.
type jobFlags struct {
	file, command, wasm, input, output string
	level                              int
	allow                              []string
	follow, overwrite, skip            bool
}

func newTaskRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run (--command NAME | --wasm FILE | -f JOB.toml) --input PATH --output DIR [-- ARG...]",
		Short: "Run a program on each file of a folder, across the cluster",
		Long: `Run a program on each unit of a job, on all the nodes that can and may help.

For a folder, a unit is one file. It arrives on standard input, and standard
output becomes DIR/NAME.out. A job file can also cut large files into chunks,
sweep a grid of parameters, and chain stages. Flags outrank the file. If outputs
are already there, give --skip-existing or --overwrite.

With --dry-run, each node has a verdict and a reason for each stage, and its gain
is the share of the work that it would take.

A run ends with a row for each node, whose column left says why it gave up.
The exit code is 1 if a unit keeps failing, and 4 if no node is suitable. After
Ctrl-C or a crash, "edged task resume" goes on. A job with --detach goes on by
itself, even after a restart, but a user has no daemon to leave one to.`,
		Example: `  edged task run --command ocr --input scans --output texts
  edged task run --wasm thumbnail.wasm --input frames --output small --follow -- -size 200
  edged task run -f job.toml --dry-run`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fault.New(fault.Invalid, "%q is no flag, and a program's arguments go after --", args[0]).Fix("See `edged task run --help`.")
			}
			return nil
		},
	}
	var f jobFlags
	dir, format, detach := addDirFlag(cmd), addFormatFlag(cmd), addDetachFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.command, "command", "", "the `NAME` of a command that workers have declared")
	flags.StringVar(&f.wasm, "wasm", "", "a WASI module's `FILE`")
	flags.StringVarP(&f.file, "file", "f", "", "a job `FILE`")
	flags.StringVar(&f.input, "input", "", "the `PATH` of a folder or a file")
	flags.StringVar(&f.output, "output", "", "the folder `DIR` for the outputs")
	flags.IntVar(&f.level, "level", 0, "the lowest `LEVEL` of node that may see the job (default this member's)")
	flags.StringArrayVar(&f.allow, "allow", nil, "a `NAME` or tag:TAG that may see the job; repeat for more (default any)")
	flags.BoolVar(&f.follow, "follow", false, "keep taking files as they finish arriving")
	flags.BoolVar(&f.overwrite, "overwrite", false, "replace outputs that are already there")
	flags.BoolVar(&f.skip, "skip-existing", false, "keep outputs that are already there, and skip their units")
	dryRun := flags.Bool("dry-run", false, "list each node as chosen or rejected, and run nothing")
	cmd.MarkFlagsOneRequired("command", "wasm", "file")
	cmd.MarkFlagsMutuallyExclusive("command", "wasm", "file")
	cmd.MarkFlagsMutuallyExclusive("overwrite", "skip-existing")
	addNodeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := f.spec(cmd, args)
		if err != nil {
			return err
		}
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		if !*dryRun {
			return output.RunJob(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), client, job.Request{Spec: spec, Detach: *detach}, *format)
		}
		forecast, err := client.ForecastJob(cmd.Context(), spec)
		if err != nil {
			return err
		}
		return output.Forecast(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format, forecast)
	}
	return cmd
}

func addDetachFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("detach", false, "print the job's ID, and leave it to the daemon")
}

func (f jobFlags) spec(cmd *cobra.Command, args []string) (spec job.Spec, err error) {
	if err := makeAbsolute(&f.wasm, &f.input, &f.output); err != nil {
		return spec, err
	}
	switch {
	case f.file == "":
		spec.Stages = []job.Stage{{Command: f.command, Wasm: f.wasm, Args: args}}
	case len(args) > 0:
		return spec, fault.New(fault.Invalid, "a job file gives its own arguments").Fix("Put them in its args.")
	default:
		spec, err = job.Load(f.file)
	}
	if err != nil {
		return spec, err
	}
	spec.Input, spec.Output, spec.Follow = cmp.Or(f.input, spec.Input), cmp.Or(f.output, spec.Output), spec.Follow || f.follow
	if cmd.Flags().Changed("level") {
		spec.Level = new(privacy.Level(f.level))
	}
	if f.allow != nil {
		spec.Allow = f.allow
	}
	if f.overwrite {
		spec.Existing = job.Overwrite
	} else if f.skip {
		spec.Existing = job.Skip
	}
	return spec.Resolve()
}
