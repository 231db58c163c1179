package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
)

var peerColumns = []render.Column{
	{Name: "name"},
	{Name: "state"},
	{Name: "level", Kind: render.Number},
	{Name: "tags", Kind: render.RawJSON},
	{Name: "rtt_ms", Kind: render.Number},
	{Name: "relay"},
}

func newPeersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peers",
		Short: "List the cluster's nodes",
		Long: `List all nodes as this member sees them. What is wrong with a node, such as a
cloned SD card, goes to standard error.

  state   alive while this member can reach it, or else down
  rtt_ms  the estimated round trip
  relay   the node through which it is reached, or NULL if that is directly`,
		Example: `  edged peers
  edged peers --format json`,
		Args: cobra.NoArgs,
	}
	dir, format := addDirFlag(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dir.service(cmd)
		if err != nil {
			return err
		}
		peers, err := client.Peers(cmd.Context())
		if err != nil {
			return err
		}
		rows := make([]render.Row, len(peers))
		for i, p := range peers {
			state, rtt := "down", (*string)(nil)
			if p.Alive {
				state, rtt = "alive", new(fmt.Sprintf("%.2f", p.RTT.Seconds()*1000))
			}
			rows[i] = render.Row{&p.Name, &state, output.IntCell(p.Level), output.ListCell(*format, p.Tags), rtt, output.OptionalCell(p.Relay)}
			if p.Problem != "" {
				output.Tell(cmd.ErrOrStderr(), "warning: node %s: %s", p.Name, p.Problem)
			}
		}
		return render.All(cmd.OutOrStdout(), *format, peerColumns, rows)
	}
	return cmd
}
