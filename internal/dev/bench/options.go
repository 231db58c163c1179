package bench

import (
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/base/quantity"
	"github.com/edged/edged/internal/dev/bench/report"
)

// ablation begins the name of a system that is edged without the part of its planner that follows.
const ablation = "no-"

// Systems lists all that can be measured.
var Systems = []string{report.Edged, report.Postgres, ablation + "placement", ablation + "links", ablation + "reductions"}

// Options say what to measure.
type Options struct {
	Layouts, Systems []string
	// Queries has numbers from 1 to 22, or none for all.
	Queries []int
	Scale   float64
	// A seed of 0 keeps the standard parameters, or links.
	ParameterSeed, LinkSeed uint64
	// Runs is how many executions follow the warm-up. The best counts.
	Runs int
	// Timeout stops one execution. If zero, it follows from the scale.
	Timeout time.Duration
	// MemoryLimit is each daemon's memory_limit, or empty for the default.
	MemoryLimit string
	// SlowLink names a link, as 1-2, to drop to a tenth of its rate before edged runs the queries again.
	SlowLink string
	// Labels also measures edged with a label on every column, beside edged with none.
	Labels bool
	// Explain prints the analysis of each query's plan to Log.
	Explain bool
	// Binary is edged. If empty, it is built from the checkout.
	Binary string
	// Cache is the folder for generated data.
	Cache string
	// Baselines are saved runs, from which PostgreSQL's results are taken if it is not among Systems.
	Baselines []report.Run
	// Log receives progress.
	Log io.Writer
	// Done receives each layout's results, while its cluster is still up. An error ends the benchmark.
	Done func(run report.Run, c Cluster) error
}

// Cluster says how to reach the daemons of a layout.
type Cluster struct {
	Binary string
	// Dirs has each site's folder, the client's last. It is empty if edged was not measured.
	Dirs []string
}

// validate fills in the defaults, and refuses what cannot be measured.
func (o *Options) validate() (err error) {
	o.Layouts, err = choose("layout", o.Layouts, []string{Silos, Fleet})
	if err != nil {
		return err
	}
	o.Systems, err = choose("system", o.Systems, Systems)
	if err != nil {
		return err
	}
	if len(o.Queries) == 0 {
		for q := 1; q <= 22; q++ {
			o.Queries = append(o.Queries, q)
		}
	}
	o.Queries = slices.Compact(slices.Sorted(slices.Values(o.Queries)))
	_, linkExists := findLink(standardLinks, o.SlowLink)
	_, isSize := quantity.ParseSize(o.MemoryLimit)
	switch {
	case o.Queries[0] < 1 || slices.Max(o.Queries) > 22:
		return fault.New(fault.Invalid, "the queries are numbered from 1 to 22")
	case o.Scale < 0.001 || o.Scale > 100 || math.IsNaN(o.Scale):
		return fault.New(fault.Invalid, "the scale must be from 0.001 to 100")
	case o.Runs < 1:
		return fault.New(fault.Invalid, "there must be at least one run")
	case o.Timeout < 0:
		return fault.New(fault.Invalid, "the timeout cannot be negative")
	case o.MemoryLimit != "" && !isSize:
		return fault.New(fault.Invalid, "the memory limit %q is not a size", o.MemoryLimit).Fix("Give one such as 256MB.")
	case o.SlowLink != "" && !linkExists:
		return fault.New(fault.Invalid, "there is no link %q", o.SlowLink).Fix("Name two of the sites 1 to 5, as in 1-2.")
	case (o.SlowLink != "" || o.Explain || o.Labels) && !slices.Contains(o.Systems, report.Edged):
		return fault.New(fault.Invalid, "only edged can explain its plans, take labels or meet a slowed link").Fix("Add it to the systems.")
	case len(o.Baselines) > 0 && slices.Contains(o.Systems, report.Postgres):
		return fault.New(fault.Invalid, "%s is both to be measured and taken from a saved run", report.Postgres).Fix("Leave it out of the systems.")
	}
	if o.Timeout == 0 {
		o.Timeout = time.Duration(max(20, 200*o.Scale) * float64(time.Second))
	}
	return nil
}

// choose returns the known names that were asked for, in any letter case, or all if none was.
func choose(what string, asked, known []string) ([]string, error) {
	among := func(names []string, name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	}
	for _, name := range asked {
		if !among(known, name) {
			return nil, fault.New(fault.Invalid, "there is no %s %q", what, name).Fix("Choose from %s.", strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(known), func(name string) bool { return len(asked) > 0 && !among(asked, name) }), nil
}

func (o *Options) setup(layout string) report.Setup {
	return report.Setup{Layout: layout, Scale: o.Scale, ParameterSeed: o.ParameterSeed, LinkSeed: o.LinkSeed}
}

// edgedSystems lists those of the systems that edged's daemons serve.
func (o *Options) edgedSystems() []string {
	return slices.DeleteFunc(slices.Clone(o.Systems), func(name string) bool { return name == report.Postgres })
}
