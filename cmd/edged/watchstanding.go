package main

import (
	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/cli/output"
)

func newWatchCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME [CQL]",
		Short: "Start a continuous query that outlives the terminal and restarts",
		Long: `Start a standing query at this node. It writes its results to one of the node's
streams, exactly once, or to an MQTT topic, at least once.

Late events revise a window's results. A stream shows only the latest revision. On a
topic the new rows follow the old, with _revision; if its readers cannot take that,
use --final. Each message has the MQTT property id, which a repeat shares.

A topic is a way out of the cluster. It counts as public unless --level and --allow
say who can read it, and results with a stricter label are refused.`,
		Example: `  edged watch create hourly --into hourly -f hourly.sql
  edged watch create smog --mqtt tcp://127.0.0.1:1883 --topic alerts/smog "SELECT * FROM air [NOW] WHERE pm25 > 150"
  edged watch create hourly --replace --into hourly -f better.sql`,
		Args: cobra.RangeArgs(1, 2),
	}
	dir, request, flags := addDirFlag(cmd), addWatchFlags(cmd), cmd.Flags()
	var req api.CreateWatchRequest
	flags.BoolVar(&req.Replace, "replace", false, "change the standing query of this name, if there is one")
	flags.StringVar(&req.Into, "into", "", "write to this node's `STREAM`")
	flags.StringVar(&req.MQTT, "mqtt", "", "publish to the broker at `URL`")
	flags.StringVar(&req.Topic, "topic", "", "the `TOPIC` to publish to")
	flags.StringVar(&req.Username, "username", "", "the `NAME` to log in to the broker with")
	flags.StringVar(&req.PasswordFile, "password-file", "", "the `FILE` that holds its password")
	flags.StringVar(&req.CA, "ca", "", "the `FILE` of the authority that signed the broker's certificate")
	flags.IntVar((*int)(&req.Level), "level", 0, "the `LEVEL` of all who can read the topic")
	flags.StringArrayVar((*[]string)(&req.Allow), "allow", nil, "a member or tag:`NAME` that stands for its readers; repeat for more")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		req.Name = args[0]
		req.WatchRequest, err = request(args[1:])
		if err != nil {
			return err
		}
		if err := makeAbsolute(&req.PasswordFile, &req.CA); err != nil {
			return err
		}
		client, err := dir.client()
		if err != nil {
			return err
		}
		status, err := client.CreateWatch(cmd.Context(), req)
		if err == nil {
			output.Tell(cmd.ErrOrStderr(), "%s now writes to %s. `edged watch list` shows how it does.", status.Name, status.Into)
		}
		if status.Problem != "" {
			output.Warn(cmd.ErrOrStderr(), status.Problem)
		}
		return err
	}
	return cmd
}

func newWatchDropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "drop NAME",
		Short:   "End a standing query for good",
		Long:    "End a standing query for good. What it has written stays.",
		Example: "  edged watch drop smog",
		Args:    cobra.ExactArgs(1),
	}
	dir := addDirFlag(cmd)
	cmd.RunE = dir.withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		status, err := client.DropWatch(cmd.Context(), api.DropWatchRequest{Name: args[0]})
		if err == nil {
			output.Tell(cmd.ErrOrStderr(), "%s is dropped, after %s.", status.Name, output.Counted(status.Results, "result"))
		}
		return err
	})
	return cmd
}
