package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/cli/output"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List the labelled data that this node sent or refused",
		Long: `List, oldest first, each time that this node sent labelled data to another, or
refused to. Data with no label is not recorded, unless a release rule gave it. A
user's log has what its own jobs sent.

  time           in UTC, by this node's clock
  to, requester  the receiver, and the member who asked; a client is token:NAME
  level, tables  the data's level, and the tables from which it derives
  allowed        false for a refusal, when nothing was sent
  what           what it held, such as rows or a plan; for a refusal, the reason
  released       true if a release rule gave some of it
  token          the access token with which it was asked
  query          an ID that is the same in every node's log
  coordinator    the node that directed a query which was handed on
  text_digest    the salted digest of the text that its requester signed

A TIME is an age such as 90m or 7d, a date, or a date and time such as
2026-03-01T08:00, in this machine's zone unless it ends in Z or an offset.`,
		Example: `  edged audit
  edged audit --since 7d --member ana --table visits
  edged audit --since 2026-03-01 --until 2026-04-01 --format jsonl`,
		Args: cobra.NoArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	filter := addAuditFilter(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		audit, err := client.Audit(cmd.Context())
		if err != nil {
			return err
		}
		if audit.Torn > 0 {
			output.Tell(cmd.ErrOrStderr(), "warning: a crash or a full disk cut short %d of the log's entries", audit.Torn)
		}
		if err := output.Audit(cmd.OutOrStdout(), *format, slices.DeleteFunc(audit.Entries, filter.drops)); err != nil || audit.Damage == "" {
			return err
		}
		return errors.New(audit.Damage)
	}
	return cmd
}
