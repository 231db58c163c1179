package exchange

import (
	"slices"
	"strings"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// Outlet is a place that is no member and that data is written to, such as a
// stream or an MQTT topic. All that is there has its label.
type Outlet struct {
	Name  string
	Label privacy.Label
	// Outside says that it is outside the cluster, so that what goes there is recorded.
	Outside bool
	// Remedy says how its label is changed.
	Remedy string
}

func (o Outlet) covers(label privacy.Label, self privacy.Member) bool {
	if o.Label.Level < label.Level || !label.Admits(self) {
		return false
	}
	for _, list := range label.Allow {
		// This node is on its outlets' lists, and has been judged as itself.
		outside := func(term string) bool { return term != self.Name && !slices.Contains(list, term) }
		within := func(own privacy.List) bool { return !slices.ContainsFunc(own, outside) }
		if !slices.ContainsFunc(o.Label.Allow, within) {
			return false
		}
	}
	return true
}

// Covers returns a refusal unless whoever satisfies the outlet's label satisfies the data's.
func (d *Door) Covers(to Outlet, provenance Provenance) error {
	if to.covers(provenance.Label, d.mesh.Self()) {
		return nil
	}
	return fault.New(fault.Refused, "refused: the results derive from %s and are labelled %v, but %s is only %v",
		strings.Join(provenance.Tables, ", "), provenance.Label, to.Name, to.Label).Fix("%s", to.Remedy)
}

// Write calls write, which puts so many rows and bytes in an outlet, if that covers their label and the log has taken the entry.
func (d *Door) Write(pass Pass, to Outlet, provenance Provenance, rows, bytes int64, write func() error) error {
	entry := newEntry(pass, to.Name, provenance)
	if err := d.Covers(to, provenance); err != nil {
		entry.Reason = "its label does not cover the results'"
		_ = d.audit.record(entry) // the refusal stands whether or not it is on record
		return err
	}
	entry.What, entry.Rows, entry.Bytes = "results", rows, bytes
	if to.Outside {
		if err := d.record(entry, provenance); err != nil {
			return err
		}
	}
	return write()
}
