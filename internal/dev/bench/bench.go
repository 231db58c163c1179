//go:build cgo && linux

package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/edged/edged/internal/dev/bench/report"
	"github.com/edged/edged/internal/dev/bench/tpch"
	"github.com/edged/edged/testbed"
)

// floorRuns is generous, since one DuckDB is quick and a floor that noise has raised would flatter.
const floorRuns = 5

// benchmark is what the layouts share.
type benchmark struct {
	Options
	// work is a temporary folder.
	work     string
	postgres installation
	data     *tpch.Data
	queries  []query
}

// query is one to measure, with what one DuckDB makes of it.
type query struct {
	tpch.Query
	reference tpch.Reference
	alone     time.Duration
}

// Run measures each layout in turn. Failed queries and wrong answers are in the
// results, and are no error here. It leaves nothing behind but the cache, however it ends.
func Run(ctx context.Context, o Options) (err error) {
	if err := o.validate(); err != nil {
		return err
	}
	b := &benchmark{Options: o}
	baselines := map[string][]report.System{}
	for _, name := range b.Layouts {
		if len(b.Baselines) > 0 {
			saved, err := report.Baseline(b.Baselines, b.setup(name), b.Queries)
			if err != nil {
				return err
			}
			baselines[name] = []report.System{saved}
		}
	}
	b.work, err = os.MkdirTemp("", "edged-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.work)) }()
	if err := b.findPrograms(ctx); err != nil {
		return err
	}
	b.say("preparing the data at scale %g", b.Scale)
	b.data, err = tpch.Open(ctx, b.Cache, b.Scale)
	if err != nil {
		return err
	}
	defer b.data.Close()
	if err := b.prepareQueries(ctx); err != nil {
		return err
	}
	for _, name := range b.Layouts {
		if err := b.measure(ctx, newLayout(name, b.LinkSeed), baselines[name]); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) say(format string, args ...any) { fmt.Fprintf(b.Log, format+"\n", args...) }

func (b *benchmark) findPrograms(ctx context.Context) (err error) {
	if slices.Contains(b.Systems, report.Postgres) {
		b.postgres, err = findPostgres(ctx)
		if err != nil {
			return err
		}
	}
	if b.Binary == "" && len(b.edgedSystems()) > 0 {
		b.say("building edged")
		b.Binary, err = buildEdged(ctx, b.work)
	}
	return err
}

func (b *benchmark) prepareQueries(ctx context.Context) error {
	all, err := b.data.Queries()
	if err != nil {
		return err
	}
	for _, number := range b.Queries {
		q := query{Query: all[number-1]}
		if b.ParameterSeed != 0 {
			q.Query, err = tpch.Substitute(q.Query, b.Scale, b.ParameterSeed)
		}
		if err == nil {
			q.reference, err = b.data.Reference(q.Query)
		}
		if err == nil {
			q.alone, err = b.data.Time(ctx, q.Query, floorRuns)
		}
		if err != nil {
			return fmt.Errorf("query %d on one DuckDB: %w", number, err)
		}
		b.queries = append(b.queries, q)
	}
	return nil
}

// measure gives each system the hosts and links to itself, so that none is charged for another's traffic.
func (b *benchmark) measure(ctx context.Context, l layout, baseline []report.System) (err error) {
	run := report.Run{
		Setup: b.setup(l.name), Started: time.Now(), MemoryLimit: b.MemoryLimit, Queries: b.Queries, FloorMS: map[int]float64{},
		Machine: fmt.Sprintf("%d cores, %s", runtime.NumCPU(), runtime.GOARCH),
	}
	for _, q := range b.queries {
		run.FloorMS[q.Number] = millis(q.alone + l.reach(q.Query))
	}
	cluster, err := testbed.Up(ctx, b.topology(l), testbed.Options{Backend: testbed.Namespaces, Binary: b.Binary, NoDaemons: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	t := trial{b, l, cluster}

	if slices.Contains(b.Systems, report.Postgres) {
		system, err := t.measurePostgres(ctx)
		if err != nil {
			return err
		}
		baseline = []report.System{system}
	}
	kept := Cluster{Binary: b.Binary}
	if len(b.edgedSystems()) > 0 {
		if err := t.measureEdged(ctx, &run); err != nil {
			return err
		}
		for _, s := range sites {
			kept.Dirs = append(kept.Dirs, cluster.Dir(s.String()))
		}
	}
	run.Systems = slices.Insert(run.Systems, min(1, len(run.Systems)), baseline...)
	return b.Done(run, kept)
}

func (b *benchmark) topology(l layout) (t testbed.Topology) {
	for _, s := range sites {
		var config string
		if b.MemoryLimit != "" {
			config = fmt.Sprintf("memory_limit = %q\n", b.MemoryLimit)
		}
		for _, shard := range l.shards[s] {
			config += fmt.Sprintf("[tables.%s]\npath = %q\nlevel = 0\n", shard.Table, b.data.Path(shard))
		}
		t.Nodes = append(t.Nodes, testbed.Node{Name: s.String(), Level: siteLevel, Tags: []string{siteTag}, Config: config})
	}
	for _, k := range l.links {
		t.Links = append(t.Links, testbed.Link{A: k.a.String(), B: k.b.String(), Shape: shape(k)})
	}
	return t
}

func shape(k link) testbed.Shape { return testbed.Shape{Delay: k.rtt, Rate: k.mbit * 1e6} }
