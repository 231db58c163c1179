package api

import (
	"context"
	"errors"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
	"github.com/edged/edged/internal/exchange"
)

// Audit is a node's audit log.
type Audit struct {
	Entries []AuditEntry `json:"entries"`
	// Torn counts the lines that a crash cut short.
	Torn int `json:"torn,omitempty"`
	// Damage names the lines that cannot be read, and ends with the remedy.
	Damage string `json:"damage,omitempty"`
}

// AuditEntry is labelled data that the node sent or refused.
type AuditEntry struct {
	exchange.Subject
	Label Label `json:"label"`
	exchange.Outcome
}

// Audit implements [Service].
func (d Data) Audit(context.Context) (Audit, error) {
	entries, torn, err := d.AuditLog.Entries()
	audit := Audit{Torn: torn}
	if errors.Is(err, state.ErrDamaged) {
		audit.Damage, err = fault.From(err).Error(), nil
	}
	for _, e := range entries {
		audit.Entries = append(audit.Entries, AuditEntry{Subject: e.Subject, Label: Label{e.Level, e.Allow}, Outcome: e.Outcome})
	}
	return audit, err
}
