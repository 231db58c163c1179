package catalog

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/edged/edged/privacy"
)

func TestBlur(t *testing.T) {
	for count, want := range map[uint64]uint64{0: 16, 1: 16, 16: 16, 17: 32, 1024: 1024, 1025: 2048} {
		if got := Blur(count); got != want {
			t.Errorf("Blur(%d) = %d, want %d", count, got, want)
		}
	}
}

func TestOnlyASharedReplicaNameMakesCopies(t *testing.T) {
	c := Parts([]Copy{
		{"b", Shard{Table: "T", Replica: "a"}}, {"a", Shard{Table: "t"}}, {"c", Shard{Table: "t", Replica: "a"}},
		{"d", Shard{Table: "t"}}, {"a", Shard{Table: "u", Replica: "a"}},
	})
	var got []string
	for _, part := range c.Table("t").Parts {
		got = append(got, fmt.Sprint(part.Name, len(part.Copies)))
	}
	if !reflect.DeepEqual(got, []string{"a1", "a2", "d1"}) || len(c) != 2 || len(c.Table("U").Parts) != 1 {
		t.Errorf("got %q in %d tables", got, len(c))
	}
}

func TestClaimingACopyGrantsNothing(t *testing.T) {
	part := Part{Name: "r", Copies: []Copy{
		{"owner", Shard{Policy: Policy{Label: privacy.NewLabel(1, "owner", privacy.List{"doctor"})}}},
		{"claimant", Shard{Policy: Policy{Label: privacy.NewLabel(0, "claimant", privacy.List{"doctor"})}}},
	}}
	claimant, doctor := privacy.Member{Name: "claimant", Level: 1}, privacy.Member{Name: "doctor", Level: 1}
	if label := part.Policy("owner").Label; label.Admits(claimant) || !label.Admits(doctor) {
		t.Errorf("the owner's copy is labelled %v", label)
	}
	if label := part.Policy("claimant").Label; label.Level != 1 || !strings.Contains(part.Mismatch(), "strictest") {
		t.Errorf("the other is labelled %v, with the warning %q", label, part.Mismatch())
	}
	part.Copies[1].Label.Level = 1
	if part.Mismatch() != "" {
		t.Errorf("like labels are reported: %s", part.Mismatch())
	}
}
