package exchange

import (
	"testing"

	"github.com/edged/edged/privacy"
)

func TestAnOutletTakesOnlyWhatItsLabelCovers(t *testing.T) {
	y := newYard(t)
	label := func(level privacy.Level, owner string, allow ...string) privacy.Label {
		return privacy.NewLabel(level, owner, allow)
	}
	care := label(1, "clinic", "owner", "tag:care")
	for name, tc := range map[string]struct {
		outlet, data privacy.Label
		covers       bool
	}{
		"both public":          {label(0, "owner"), label(0, "clinic"), true},
		"a higher level":       {label(2, "owner"), label(1, "clinic"), true},
		"a lower level":        {label(0, "owner"), label(1, "clinic"), false},
		"no list":              {label(2, "owner"), care, false},
		"a part of the list":   {label(1, "owner", "tag:care"), care, true},
		"one more reader":      {label(1, "owner", "tag:care", "low"), care, false},
		"one of two lists":     {label(1, "owner", "tag:care"), care.Join(label(0, "lab", "owner")), false},
		"a list without owner": {label(1, "owner", "tag:care"), label(1, "clinic", "tag:care"), false},
	} {
		written := false
		err := y.Write(y.Issue(), Outlet{Name: name, Label: tc.outlet, Outside: true}, Provenance{Label: tc.data, Tables: []string{"t"}}, 1, 1, func() error {
			written = true
			return nil
		})
		if written != tc.covers || (err == nil) != tc.covers {
			t.Errorf("%s: written is %v, with the error %v", name, written, err)
		}
		entries := y.entries()
		if logged := len(entries) > 0 && entries[len(entries)-1].To == name; logged != (tc.data.Level > 0) || logged && entries[len(entries)-1].Allowed != tc.covers {
			t.Errorf("%s: the log has %+v", name, entries)
		}
	}
}
