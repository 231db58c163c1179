package coordinator

import (
	"errors"
	"reflect"
	"testing"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/query"
	"github.com/edged/edged/internal/query/protocol"
	"github.com/edged/edged/internal/sql/sqlsplit"
)

func TestAReportedFailureGetsItsRemedy(t *testing.T) {
	link := func(from, via, to string) protocol.Report {
		return protocol.Report{Link: &protocol.Route{From: from, Via: via, To: to}}
	}
	// The coordinator is a. With no want, the failure is final.
	for name, c := range map[string]struct {
		site   string
		report protocol.Report
		off    query.Rules
		want   *retryable
	}{
		"an error in the SQL":   {site: "b"},
		"outdated rows":         {site: "b", report: protocol.Report{Outdated: "t"}, want: retryWithout(query.Rules{Split: sqlsplit.Shardwise}, nil)},
		"another hash":          {site: "b", report: protocol.Report{OtherHash: true}, want: retryWithout(query.Rules{Split: sqlsplit.HashedKeys}, nil)},
		"an old advert":         {site: "b", report: protocol.Report{Changed: true}, want: &retryable{remedy: refreshSite, site: "b"}},
		"too little memory":     {site: "b", report: protocol.Report{Crowded: true}, want: &retryable{remedy: runAlone, site: "b"}},
		"a busy site":           {site: "b", report: protocol.Report{Busy: true}, want: &retryable{remedy: dropSite, site: "b"}},
		"a busy coordinator":    {site: "a", report: protocol.Report{Busy: true}},
		"a link to here":        {site: "a", report: link("b", "", "a"), want: &retryable{remedy: reconnectSite, site: "b"}},
		"a link from here":      {site: "b", report: link("a", "", "b"), want: &retryable{remedy: reconnectSite, site: "b"}},
		"a link of two others":  {site: "b", report: link("b", "", "c"), want: &retryable{remedy: dropLink, link: protocol.Route{From: "b", To: "c"}}},
		"a link not its own":    {site: "d", report: link("b", "", "c")},
		"a detour":              {site: "b", report: link("b", "d", "c"), want: retryWithout(query.Rules{Detours: true}, nil)},
		"a relay, not a detour": {site: "b", report: link("b", "d", "c"), off: query.Rules{Detours: true}, want: &retryable{remedy: dropLink, link: protocol.Route{From: "b", To: "c"}}},
	} {
		c.report.Failure = fault.New(fault.Failed, "it failed")
		if c.want != nil {
			c.want.err = c.report.Failure
		}
		got, _ := errors.AsType[*retryable](reportedFailure(c.report, c.site, "a", c.off))
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}
