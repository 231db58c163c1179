package schedule

import (
	"testing"

	"github.com/edged/edged/privacy"
)

func TestAUnitThatNoWorkerMaySeeStarvesItsStage(t *testing.T) {
	b, links := New(1, 3), func(_, _ string) Link { return Link{Rate: 1e6} }
	b.Join(Worker{Name: "low", Speed: 1, Stages: []bool{true, true}})
	b.Gather(1, privacy.Label{Level: 2})
	orders, _ := b.Plan(0, links)
	if stage, label, starved := b.Starved(); len(orders) > 0 || !starved || stage != 1 || label.Level != 2 {
		t.Errorf("it ordered %v, and stage %d is starved (%v) at %v", orders, stage, starved, label)
	}
	b.Join(Worker{Name: "high", Speed: 1, Stages: []bool{true, true}, Member: privacy.Member{Level: 2}})
	orders, _ = b.Plan(0, links)
	if _, _, starved := b.Starved(); starved || len(orders) != 1 || orders[0].Worker != "high" {
		t.Errorf("it ordered %v", orders)
	}
}
