// Command bench measures edged against postgres_fdw. Package bench has the method.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/bench"
	"github.com/edged/edged/internal/dev/bench/report"
)

func main() {
	// With SIGPIPE caught, output cut short by head still ends in a clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := newCommand().ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		err = fault.New(fault.Failed, "interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(int(fault.From(err).Kind))
	}
}

type flags struct {
	bench.Options
	baselines, redraw []string
	save, chart       string
	keep              bool
}

func newCommand() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure edged and postgres_fdw over the same shaped links",
		Long: `Measure edged and postgres_fdw over the same shaped links, and check every answer.

It needs root. Tables go to standard output as Markdown, and progress to standard
error. A wrong answer or a failed query gives exit code 1; a missed target does not.`,
		Example: `  bench --save results.json --chart chart.svg
  bench --layouts silos --systems edged --queries 3,9 --explain --baseline results.json`,
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fault.New(fault.Invalid, "%v", err).Fix("See `bench --help`.")
	})
	set := cmd.Flags()
	set.SortFlags = false
	set.StringSliceVar(&f.Layouts, "layouts", nil, "`NAMES` among silos and fleet (default both)")
	set.StringSliceVar(&f.Systems, "systems", nil, "`NAMES` among "+strings.Join(bench.Systems, ", ")+" (default all)")
	set.IntSliceVar(&f.Queries, "queries", nil, "`NUMBERS` from 1 to 22 (default all)")
	set.Float64Var(&f.Scale, "scale", 0.1, "TPC-H's scale `FACTOR`")
	set.StringVar(&f.MemoryLimit, "memory-limit", "", "each daemon's memory_limit, a `SIZE` such as 256MB")
	set.Uint64Var(&f.ParameterSeed, "parameter-seed", 0, "draw the queries' parameters from `SEED`, unless it is 0")
	set.Uint64Var(&f.LinkSeed, "link-seed", 0, "shuffle the links by `SEED`, unless it is 0")
	set.StringVar(&f.SlowLink, "slow-link", "", "afterwards drop a `LINK`, such as 4-5, to a tenth of its rate, and show each later query")
	set.IntVar(&f.Runs, "runs", 3, "count the best of `N` runs after the warm-up")
	set.DurationVar(&f.Timeout, "timeout", 0, "stop a query after this `TIME` (default 200s times the scale, and 20s at least)")
	set.BoolVar(&f.Labels, "labels", false, "also measure edged with and without a label on every column")
	set.BoolVar(&f.Explain, "explain", false, "print edged's explain --analyze of each query")
	set.BoolVar(&f.keep, "keep", false, "keep edged's daemons up until Ctrl-C")
	set.StringVar(&f.Binary, "edged", "", "the `BINARY` to measure (default: build the checkout)")
	set.StringVar(&f.save, "save", "", "write the results to a JSON `FILE`")
	set.StringVar(&f.chart, "chart", "", "draw the chart in an SVG `FILE`")
	set.StringSliceVar(&f.baselines, "baseline", nil, "show postgres_fdw's results from these saved `FILES`")
	set.StringSliceVar(&f.redraw, "redraw", nil, "measure nothing, and show the results in these saved `FILES`")
	return cmd
}

func (f *flags) run(cmd *cobra.Command) error {
	var runs []report.Run
	// The files are written after each layout, so that Ctrl-C in a later one loses nothing.
	show := func(run report.Run) error {
		runs = append(runs, run)
		fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", run.Markdown())
		return f.write(runs)
	}
	for _, path := range []string{f.save, f.chart} {
		if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
			return fault.New(fault.Invalid, "there is no folder for %s", path)
		}
	}
	produce := f.measure
	if len(f.redraw) > 0 {
		produce = f.load
	}
	if err := produce(cmd, show); err != nil {
		return err
	}
	for _, run := range runs {
		if failures := run.Failures(); len(failures) > 0 {
			return fault.New(fault.Failed, "on %s, %s", run.Layout, failures[0])
		}
	}
	return nil
}

func (f *flags) load(_ *cobra.Command, show func(report.Run) error) error {
	runs, err := report.Load(f.redraw...)
	if err != nil {
		return err
	}
	for _, run := range runs {
		if err := show(run); err != nil {
			return err
		}
	}
	return nil
}

func (f *flags) measure(cmd *cobra.Command, show func(report.Run) error) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	f.Baselines, err = report.Load(f.baselines...)
	if err != nil {
		return err
	}
	if len(f.Baselines) > 0 && len(f.Systems) == 0 {
		f.Systems = []string{report.Edged}
	}
	if f.keep && len(f.Layouts) != 1 {
		return fault.New(fault.Invalid, "only one cluster can be kept").Fix("Choose its layout with --layouts.")
	}
	f.Cache, f.Log = filepath.Join(cache, "edged", "bench"), cmd.ErrOrStderr()
	f.Done = func(run report.Run, c bench.Cluster) error {
		if err := show(run); err != nil || !f.keep || len(c.Dirs) == 0 {
			return err
		}
		fmt.Fprintln(f.Log, "The cluster is up until Ctrl-C. The client's site is the last:")
		for _, dir := range c.Dirs {
			fmt.Fprintf(f.Log, "  %s status --dir %s\n", c.Binary, dir)
		}
		<-cmd.Context().Done()
		return nil
	}
	return bench.Run(cmd.Context(), f.Options)
}

func (f *flags) write(runs []report.Run) error {
	if f.save != "" {
		if err := report.Save(f.save, runs); err != nil {
			return err
		}
	}
	if f.chart != "" {
		return os.WriteFile(f.chart, []byte(report.Chart(runs)), 0o644)
	}
	return nil
}
