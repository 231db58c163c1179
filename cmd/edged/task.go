package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/job"
)

func newTaskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "task",
		Short: "Spread a job over the nodes that can and may help",
		Example: `  edged task run --command ocr --input scans --output texts
  edged task list`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTaskRunCommand(), newTaskResumeCommand(), newTaskListCommand(), newTaskStatusCommand(), newTaskCancelCommand())
	return cmd
}

func newTaskResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [ID]",
		Short: "Go on with a job that was interrupted, or whose units failed",
		Long: `Go on with a job that was interrupted, or whose units failed. Only the units
that have no output, or whose input has changed, are run. With no ID, it is the
latest such job.`,
		Example: `  edged task resume
  edged task resume k3m7qa`,
		Args: cobra.MaximumNArgs(1),
	}
	dir, format, detach := addDirFlag(cmd), addFormatFlag(cmd), addDetachFlag(cmd)
	addNodeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		return output.RunJob(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), client, job.Request{Resume: true, ID: strings.Join(args, ""), Detach: *detach}, *format)
	}
	return cmd
}

func listJobs(cmd *cobra.Command, dir *dirFlag) ([]job.Status, error) {
	client, err := dir.service(cmd)
	if err != nil {
		return nil, err
	}
	list, err := client.ListJobs(cmd.Context())
	output.Warn(cmd.ErrOrStderr(), list.Warnings...)
	return list.Jobs, err
}

func newTaskListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the jobs that this member has started",
		Long: `List the jobs that this member has started. A job's state is running,
interrupted, failed, done or cancelled.`,
		Example: `  edged task list --format json`,
		Args:    cobra.NoArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		jobs, err := listJobs(cmd, dir)
		if err != nil {
			return err
		}
		return output.Jobs(cmd.OutOrStdout(), *format, jobs)
	}
	return cmd
}

func newTaskStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [ID]",
		Short: "Show a job's progress, each node's part and its failed units",
		Long: `Show a job's progress, each node's part and its first 100 failed units. With no
ID, it is the latest job.`,
		Example: `  edged task status k3m7qa`,
		Args:    cobra.MaximumNArgs(1),
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		jobs, err := listJobs(cmd, dir)
		if err != nil {
			return err
		}
		jobs = slices.DeleteFunc(jobs, func(s job.Status) bool { return len(args) > 0 && s.ID != args[0] })
		if len(jobs) == 0 {
			return fault.New(fault.Invalid, "this member has no such job").Fix("See `edged task list`.")
		}
		return output.JobStatus(cmd.OutOrStdout(), *format, jobs[len(jobs)-1])
	}
	return cmd
}

func newTaskCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a job for good, and keep the outputs that it has made",
		Example: `  edged task cancel k3m7qa`,
		Args:    cobra.ExactArgs(1),
	}
	dir := addDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		s, err := client.CancelJob(cmd.Context(), api.CancelRequest{ID: args[0]})
		if err == nil {
			output.Tell(cmd.ErrOrStderr(), "%s", output.JobSummary(s))
		}
		return err
	}
	return cmd
}
