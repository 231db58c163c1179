package privacy_test

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/edged/edged/privacy"
)

func TestShortfall(t *testing.T) {
	label := privacy.NewLabel(2, "ward", privacy.List{"tag:clinic", "lab"})
	for _, c := range []struct {
		member privacy.Member
		want   string
	}{
		{privacy.Member{Name: "ward", Level: 2}, ""},
		{privacy.Member{Name: "lab", Level: 9}, ""},
		{privacy.Member{Name: "desk", Level: 2, Tags: []string{"clinic"}}, ""},
		{privacy.Member{Name: "lab", Level: 1}, "has level 1, below 2"},
		{privacy.Member{Name: "clinic", Level: 2, Tags: []string{"lab"}}, "is not on the allow list [lab, tag:clinic, ward]"},
		{privacy.Member{Name: "tag:clinic"}, "has level 0, below 2, and is not on the allow list [lab, tag:clinic, ward]"},
	} {
		if got := label.Shortfall(c.member); got != c.want {
			t.Errorf("%v: got %q, want %q", c.member, got, c.want)
		}
		if got := label.Admits(c.member); got != (c.want == "") {
			t.Errorf("%v: Admits = %v", c.member, got)
		}
	}
}

func TestEmptyListKeepsDataAtHome(t *testing.T) {
	label := privacy.NewLabel(0, "a", privacy.List{})
	if label.Public() || label.Admits(privacy.Member{Name: "b", Level: 9}) || !label.Admits(privacy.Member{Name: "a"}) {
		t.Errorf("%v should admit a alone", label)
	}
	if open := privacy.NewLabel(0, "a", nil); !open.Public() {
		t.Errorf("%v should be public", open)
	}
}

func TestJoinAdmitsExactlyThoseWhomBothAdmit(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	names := []string{"a", "b", "c", "d"}
	some := func(from ...string) (picked []string) {
		for _, s := range from {
			if rng.IntN(2) == 0 {
				picked = append(picked, s)
			}
		}
		return picked
	}
	label := func() privacy.Label {
		return privacy.NewLabel(privacy.Level(rng.IntN(3)), names[rng.IntN(4)], some("a", "b", "tag:x", "tag:y"))
	}
	for range 5000 {
		a, b := label().Join(label()), label()
		m := privacy.Member{Name: names[rng.IntN(4)], Level: privacy.Level(rng.IntN(3)), Tags: some("x", "y")}
		if got, want := a.Join(b).Admits(m), a.Admits(m) && b.Admits(m); got != want {
			t.Fatalf("(%v) joined with (%v) admits %v: %v", a, b, m, got)
		}
		if !reflect.DeepEqual(a.Join(b), b.Join(a).Join(a)) {
			t.Fatalf("join of (%v) and (%v) is not canonical", a, b)
		}
	}
}
