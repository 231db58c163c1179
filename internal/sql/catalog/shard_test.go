package catalog

import (
	"reflect"
	"testing"

	"github.com/edged/edged/internal/sql/release"
	"github.com/edged/edged/privacy"
)

// FuzzDecode merges whatever a member offers with an honest copy. It wants that copy
// to stay in the catalog, and the label of their shard to be no lower than its own.
func FuzzDecode(f *testing.F) {
	honest := Shard{
		Table: "t", Replica: "r", Columns: []Column{{Name: "a", Type: "BIGINT", Distinct: 16}, {Name: "b", Type: "VARCHAR"}}, Rows: 32,
		Policy: Policy{
			Label: privacy.NewLabel(1, "own", nil), Labelled: []ColumnLabel{{"b", privacy.NewLabel(3, "own", privacy.List{"lab"})}},
			Releases: []Release{{Rule: release.Rule{By: []string{"b"}, MinRows: 5, Aggregates: []release.Aggregate{{Function: "avg", Column: "a"}}}}},
		},
	}
	for _, shards := range [][]Shard{{honest}, {{Table: "T", Replica: "r", Stream: true}, {}}} {
		data, err := encodeFor(Offer{Shards: shards}, owner, doctor)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed, err := Decode(data)
		if err != nil {
			return
		}
		copies := []Copy{{"own", honest}}
		for _, s := range sealed.Open(doctor.Name, doctor.agree).Shards {
			copies = append(copies, Copy{"other", sealed.OpenPolicy(s, honest)})
		}
		Parts(copies).SeenBy(privacy.Label.Public)
		found := false
		for _, part := range Merge(copies, func(a, _ string) (string, bool) { return a, a < "M" }).WithCells().Table("t").Parts {
			part.Mismatch()
			for _, c := range part.Copies {
				if c.Node != "own" {
					continue
				}
				found = reflect.DeepEqual(c.Shard, honest)
				if label := part.Policy("own").Of("b"); label.Level < 3 || label.Admits(privacy.Member{Name: "kiosk", Level: privacy.MaxLevel}) {
					t.Errorf("the label has fallen to %v", label)
				}
			}
		}
		if !found {
			t.Error("the honest copy is gone, or changed")
		}
	})
}
