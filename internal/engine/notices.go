package engine

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/tabular"
	"github.com/edged/edged/internal/sql/sqltree"
)

// The doubts about a shard's files. Those about what is in them are [tabular]'s.
var (
	twinFile       = tabular.Doubt{Cause: "a packed file is left out as a copy of another", Remedy: "rename it if it has other rows, or else remove one"}
	unfinishedFile = tabular.Doubt{Cause: "a file is left out, since it is not whole yet", Remedy: "finish or remove it"}
	openFile       = tabular.Doubt{Cause: "a file is still open for writing, and is read as far as it goes", Remedy: "set growing = true if it is a log"}
	garbledText    = tabular.Doubt{Cause: "a file that looks like UTF-8 is read in another encoding", Remedy: "correct encoding", AnyColumn: true}
)

// Notices returns what a query that reads the columns should be told of them, or of
// the shard's rows. Each is a sentence with no full stop, which names the table but
// not the node. It tells nothing that the label of those columns does not cover.
func (s *Scan) Notices(columns []string) (notices []string) {
	for _, d := range s.doubts(columns) {
		notices = append(notices, fmt.Sprintf("in table %s, %s; its owner can %s", s.Table, d.Cause, d.Remedy))
	}
	slices.Sort(notices)
	return slices.Compact(notices)
}

// Usable returns a [*fault.Error] if a query that reads the columns would give a wrong result.
func (s *Scan) Usable(columns []string) error {
	for _, d := range s.doubts(columns) {
		if d.Unusable {
			return fault.New(fault.Failed, "in table %s, %s", s.Table, d.Cause).
				Fix("Its owner can %s; `edged status` on that node says more.", d.Remedy)
		}
	}
	return nil
}

// doubts returns those that concern a scan of the columns, and that its label covers.
func (s *Scan) doubts(columns []string) (doubts []tabular.Doubt) {
	if len(s.version.notes) == 0 {
		return nil
	}
	all := slices.Clone(columns)
	for _, c := range s.version.columns {
		all = append(all, c.Name)
	}
	coversAll := reflect.DeepEqual(s.Of(columns...), s.Of(all...))
	for _, n := range s.version.notes {
		concerned := n.Column == "" || slices.ContainsFunc(columns, func(name string) bool { return sqltree.Same(name, n.Column) })
		if concerned && (coversAll || !n.AnyColumn) {
			doubts = append(doubts, n.Doubt)
		}
	}
	return doubts
}
