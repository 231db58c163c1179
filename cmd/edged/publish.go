package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/internal/source/ingest"
)

func newPublishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish STREAM",
		Short: "Append JSON Lines to one of this node's streams",
		Long: `Append the events on standard input, one JSON object of up to 256 KiB on each
line, to a stream of this node. They are stored as they come, and the command
exits 0 once all are on disk.

A bad line is skipped and the rest are stored. The command then exits 2, and
names the first few.`,
		Example: `  edged publish air < readings.jsonl
  echo '{"station": "roof", "pm25": 12.5}' | edged publish air`,
		Args: cobra.ExactArgs(1),
	}
	dir := addDirFlag(cmd)
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		counts, err := client.Publish(cmd.Context(), args[0], cmd.InOrStdin())
		if counts == nil {
			return err
		}
		return reportPublished(cmd.ErrOrStderr(), *counts, err)
	})
	return cmd
}

func reportPublished(stderr io.Writer, t ingest.Tally, err error) error {
	for _, flaw := range t.Flaws {
		output.Tell(stderr, "line %d: %s", flaw.Line, flaw.Cause)
	}
	stored := ingest.CountEvents(t.Stored)
	switch {
	case err != nil:
		e := fault.From(err)
		if errors.Is(err, context.Canceled) {
			e = fault.New(fault.Failed, "interrupted")
		}
		if errors.Is(err, api.ErrUncertain) {
			stored = "at least " + stored
		}
		if t.Lines > 0 {
			stored += fmt.Sprintf(", up to line %d", t.Lines)
		}
		return &fault.Error{Kind: e.Kind, Cause: fmt.Sprintf("%s; stored %s", e.Cause, stored), Remedy: e.Remedy}
	case t.Rejected == 1:
		return fault.New(fault.Invalid, "stored %s, and skipped line %d", stored, t.Flaws[0].Line).
			Fix("Make it one JSON object that suits the stream's schema, and publish it alone.")
	case t.Rejected > 1:
		return fault.New(fault.Invalid, "stored %s, and skipped %d bad lines", stored, t.Rejected).
			Fix("Make each one JSON object that suits the stream's schema, and publish only those again.")
	}
	return nil
}
