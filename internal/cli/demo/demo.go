// Package demo starts a throwaway cluster of four nodes in this process, and narrates what edged does on it.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edged/edged/internal/api"
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/render"
	"github.com/edged/edged/internal/cli/output"
	"github.com/edged/edged/testbed"
)

const joinSQL = `SELECT ward, count(*) AS tests, round(avg(glucose), 2) AS glucose
FROM patients JOIN results USING (patient)
GROUP BY ward ORDER BY ward`

// Run shows each scene, and removes all that it made. With keep, the cluster first runs on until ctx ends.
func Run(ctx context.Context, out io.Writer, keep bool) (err error) {
	town, err := startTown(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, town.close()) }()
	stopSensors := town.runSensors(ctx)
	defer stopSensors()
	t := tour{town, out}
	for _, scene := range []func(context.Context) error{t.showCluster, t.showJoin, t.showLabel, t.showRefusal, t.showJob, t.showWindow} {
		if err := scene(ctx); err != nil {
			return err
		}
	}
	if keep {
		return t.keep(ctx)
	}
	t.say("To see this cluster in a browser and try your own queries, run the demo with --keep.")
	return nil
}

// tour has a method for each scene.
type tour struct {
	town *town
	out  io.Writer
}

func (t tour) say(format string, args ...any) { fmt.Fprintf(t.out, "\n"+format+"\n", args...) }

func (t tour) showCluster(ctx context.Context) error {
	fmt.Fprintln(t.out, `1. Four nodes have formed a cluster, with no server: clinic and doctor at
   privacy level 2, lab at level 1 and kiosk at level 0. Two hold a CSV file.
   Their links are slow and uneven, as a town's are:`)
	fmt.Fprintln(t.out)
	show := func(ends string, s testbed.Shape) {
		fmt.Fprintf(t.out, "     %-16s %3d ms round trip, %2.0f Mbit/s\n", ends, s.Delay.Milliseconds(), s.Rate/1e6)
	}
	for _, l := range townLinks {
		show(l.A+" to "+l.B, l.Shape)
	}
	show("kiosk to any", kioskLink)
	return t.tables(ctx)
}

func (t tour) tables(ctx context.Context) error {
	t.say("doctor$ edged tables")
	tables, err := t.town.at("doctor").Tables(ctx)
	if err != nil {
		return err
	}
	return output.Shards(t.out, render.Table, tables)
}

func (t tour) query(ctx context.Context, node, shown string) error {
	t.say("%s$ edged query \"%s\"", node, shown)
	out := output.NewRowPrinter(t.out, t.out, render.Table)
	return out.Finish(t.town.at(node).Query(ctx, api.QueryRequest{SQL: joinSQL}, out))
}

// explain shows the query's plan, and returns the site of its join.
func (t tour) explain(ctx context.Context) (site string, err error) {
	t.say(`doctor$ edged explain --analyze "…"`)
	plan, err := t.town.at("doctor").Explain(ctx, api.ExplainRequest{QueryRequest: api.QueryRequest{SQL: joinSQL}, Analyze: true})
	if err != nil {
		return "", err
	}
	for _, f := range plan.Fragments {
		if slices.Contains(f.Steps, "join") {
			site = f.Site
		}
	}
	return site, output.PlanTree(t.out, plan)
}

func (t tour) showJoin(ctx context.Context) error {
	t.say("2. The doctor's node holds no data, and asks for a join of the two.")
	if err := t.query(ctx, "doctor", strings.ReplaceAll(joinSQL, "\n", "\n          ")); err != nil {
		return err
	}
	site, err := t.explain(ctx)
	if err == nil {
		t.say("   The join ran at %s, where the planner expected the soonest answer.", site)
	}
	return err
}

func (t tour) showLabel(ctx context.Context) error {
	t.say("3. The clinic sets level = 2 on its patients, and reloads its config.")
	if err := t.town.restrictPatients(); err != nil {
		return err
	}
	if err := t.tables(ctx); err != nil {
		return err
	}
	site, err := t.explain(ctx)
	if err != nil {
		return err
	}
	t.say("   The lab may no longer see a patient, so the join ran at %s.", site)
	return t.query(ctx, "doctor", "…")
}

func (t tour) showRefusal(ctx context.Context) error {
	t.say("4. The kiosk asks the same, and is refused before any data moves.")
	err := t.query(ctx, "kiosk", "…")
	if err == nil {
		return errors.New("the kiosk was answered, which its level forbids")
	}
	if fault.From(err).Kind != fault.Refused {
		return err
	}
	output.Tell(t.out, "edged: %v", err)
	t.say("clinic$ edged audit")
	audit, err := t.town.at("clinic").Audit(ctx)
	if err != nil {
		return err
	}
	return output.Audit(t.out, render.Table, audit.Entries)
}
