package bench

import (
	"slices"
	"strings"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/dev/bench/report"
)

func TestOptions(t *testing.T) {
	o := Options{Scale: 0.1, Runs: 3, Layouts: []string{"fleet"}, SlowLink: "5-4"}
	if err := o.validate(); err != nil || !slices.Equal(o.Layouts, []string{Fleet}) || !slices.Equal(o.Systems, Systems) || len(o.Queries) != 22 {
		t.Errorf("settled as %+v, %v", o, err)
	}
	for want, spoil := range map[string]func(*Options){
		`no layout "silo"`:  func(o *Options) { o.Layouts = []string{"silo"} },
		`no system "trino"`: func(o *Options) { o.Systems = []string{"trino"} },
		"1 to 22":           func(o *Options) { o.Queries = []int{23, 1} },
		"scale":             func(o *Options) { o.Scale = 0 },
		"not a size":        func(o *Options) { o.MemoryLimit = "lots" },
		"one run":           func(o *Options) { o.Runs = 0 },
		`no link "2-2"`:     func(o *Options) { o.SlowLink = "2-2" },
		"only edged":        func(o *Options) { o.Systems = []string{report.Postgres} },
		"saved run":         func(o *Options) { o.Baselines = []report.Run{{}} },
	} {
		bad := o
		spoil(&bad)
		if err := bad.validate(); err == nil || !strings.Contains(err.Error(), want) || fault.From(err).Kind != fault.Invalid {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
