package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/testbed"
)

const demoQuery = `SELECT ward, count(*) AS tests, round(avg(glucose), 2) AS glucose
FROM patients JOIN results USING (patient)
GROUP BY ward ORDER BY ward`

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See edged at work on a throwaway cluster",
		Long: `Start four real nodes in this process, with generated data and slow, uneven links,
and show a join with its plan, the plan moving when a label forbids a site, a
refusal, an offloaded job and a live window. It needs no root and no network, and removes all that it made.`,
		Example: `  edged demo
  edged demo --keep    # then open the console, or try your own queries`,
		Args: cobra.NoArgs,
	}
	keep := cmd.Flags().Bool("keep", false, "leave the cluster running until Ctrl-C, and print its console's address and commands to try")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		ctx := cmd.Context()
		town, err := startTown(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, town.close()) }()
		defer town.runSensors(ctx)()
		d := demo{town, cmd.OutOrStdout()}
		for _, scene := range []func(context.Context) error{d.showCluster, d.showJoin, d.showLabel, d.showRefusal, d.showJob, d.showWindow} {
			if err := scene(ctx); err != nil {
				return err
			}
		}
		if *keep {
			return d.keep(ctx)
		}
		d.say("To see this cluster in a browser and try your own queries, run the demo with --keep.")
		return nil
	}
	return cmd
}

type demo struct {
	*town
	out io.Writer
}

func (d demo) say(format string, args ...any) { fmt.Fprintf(d.out, "\n"+format+"\n", args...) }

func (d demo) showCluster(ctx context.Context) error {
	fmt.Fprintln(d.out, `1. Four nodes have formed a cluster, with no server: clinic and doctor at
   privacy level 2, lab at level 1 and kiosk at level 0. Two hold a CSV file.
   Their links are slow and uneven, as a town's are:`)
	fmt.Fprintln(d.out)
	show := func(ends string, s testbed.Shape) {
		fmt.Fprintf(d.out, "     %-16s %3d ms round trip, %2.0f Mbit/s\n", ends, s.Delay.Milliseconds(), s.Rate/1e6)
	}
	for _, l := range demoLinks {
		show(l.A+" to "+l.B, l.Shape)
	}
	show("kiosk to any", kioskLink)
	return d.tables(ctx)
}

func (d demo) tables(ctx context.Context) error {
	d.say("doctor$ edged tables")
	tables, err := d.at("doctor").Tables(ctx)
	if err != nil {
		return err
	}
	return printShards(d.out, render.Table, tables)
}

func (d demo) query(ctx context.Context, node, shown string) error {
	d.say("%s$ edged query \"%s\"", node, shown)
	out := &rowPrinter{stdout: d.out, stderr: d.out, format: render.Table}
	return out.finish(d.at(node).Query(ctx, api.QueryRequest{SQL: demoQuery}, out))
}

// explain shows the query's plan, and returns the site of its join.
func (d demo) explain(ctx context.Context) (site string, err error) {
	d.say(`doctor$ edged explain --analyze "…"`)
	plan, err := d.at("doctor").Explain(ctx, api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: demoQuery}, Analyze: true})
	if err != nil {
		return "", err
	}
	for _, f := range plan.Fragments {
		if slices.Contains(f.Steps, "join") {
			site = f.Site
		}
	}
	return site, printTree(d.out, plan)
}

func (d demo) showJoin(ctx context.Context) error {
	d.say("2. The doctor's node holds no data, and asks for a join of the two.")
	if err := d.query(ctx, "doctor", strings.ReplaceAll(demoQuery, "\n", "\n          ")); err != nil {
		return err
	}
	site, err := d.explain(ctx)
	if err == nil {
		d.say("   The join ran at %s, where the planner expected the soonest answer.", site)
	}
	return err
}

func (d demo) showLabel(ctx context.Context) error {
	d.say("3. The clinic sets level = 2 on its patients, and reloads its config.")
	if err := d.restrictPatients(); err != nil {
		return err
	}
	if err := d.tables(ctx); err != nil {
		return err
	}
	site, err := d.explain(ctx)
	if err != nil {
		return err
	}
	d.say("   The lab may no longer see a patient, so the join ran at %s.", site)
	return d.query(ctx, "doctor", "…")
}

func (d demo) showRefusal(ctx context.Context) error {
	d.say("4. The kiosk asks the same, and is refused before any data moves.")
	err := d.query(ctx, "kiosk", "…")
	if err == nil {
		return errors.New("the kiosk was answered, which its level forbids")
	}
	if fault.From(err).Kind != fault.Refused {
		return err
	}
	tell(d.out, "edged: %v", err)
	d.say("clinic$ edged audit")
	audit, err := d.at("clinic").Audit(ctx)
	if err != nil {
		return err
	}
	return printAudit(d.out, render.Table, audit.Entries)
}
