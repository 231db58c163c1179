package push

import (
	"reflect"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/index"
)

// Shared says what a request would have in common with this node's subscriptions.
func (h *Hub) Shared(r Request) Sharing {
	var nodes []string
	for _, c := range r.Cursors {
		nodes = append(nodes, c.Node)
	}
	sharing := Sharing{Term: index.First(r.Feed.Filter), Merges: h.merges(&r, nodes)}
	own := indexedBy(r.Feed)
	for _, s := range h.following() {
		other := &s.request
		if other.Bearer != r.Bearer || other.Eager != r.Eager || !sqltree.Same(other.Feed.Stream, r.Feed.Stream) {
			continue
		}
		sharing.Scan++
		if own != nil && reflect.DeepEqual(own, indexedBy(other.Feed)) {
			sharing.Index++
		}
		if reflect.DeepEqual(other.Feed, r.Feed) {
			sharing.Panes++
		}
	}
	return sharing
}

// indexedBy returns the SQL and the columns of the value that a feed's filter is first looked up by, or nil.
func indexedBy(f *plan.Feed) (value []string) {
	first := index.First(f.Filter)
	if first < 0 {
		return nil
	}
	t := f.Filter.Terms[first]
	reads := []int{t.Column}
	if t.Calc != nil {
		value, reads = []string{t.Calc.SQL[0], t.Calc.Zone}, t.Calc.Reads
	}
	for _, column := range reads {
		value = append(value, sqltree.Fold(f.Columns[column].Name))
	}
	return value
}
