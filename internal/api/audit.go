package api

import (
	"context"
	"errors"
	"time"

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/cluster/state"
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
	Time      time.Time `json:"time"`
	Query     string    `json:"query"`
	To        string    `json:"to"`
	Requester string    `json:"requester"`
	// Token names the requester's, if it was one of those that asked.
	Token string `json:"token,omitempty"`
	// Coordinator is the node that directed the query, if that was not the requester. Text is then the digest that the requester signed.
	Coordinator string   `json:"coordinator,omitempty"`
	Text        string   `json:"text_digest,omitempty"`
	Tables      []string `json:"tables"`
	Label       Label    `json:"label"`
	Released    bool     `json:"released,omitempty"`
	What        string   `json:"what,omitempty"`
	Rows        int64    `json:"rows"`
	Bytes       int64    `json:"bytes"`
	Allowed     bool     `json:"allowed"`
	Reason      string   `json:"reason,omitempty"`
}

// Audit implements [Service].
func (d Data) Audit(context.Context) (Audit, error) {
	entries, torn, err := d.AuditLog.Entries()
	audit := Audit{Torn: torn}
	if errors.Is(err, state.ErrDamaged) {
		audit.Damage, err = fault.From(err).Error(), nil
	}
	for _, e := range entries {
		audit.Entries = append(audit.Entries, AuditEntry{
			Time: e.Time, Query: e.Query, To: e.To, Requester: e.Requester, Token: e.Token, Tables: e.Tables, Label: Label{e.Level, e.Allow},
			Coordinator: e.Coordinator, Text: e.Text, Released: e.Released, What: e.What, Rows: e.Rows, Bytes: e.Bytes, Allowed: e.Allowed, Reason: e.Reason,
		})
	}
	return audit, err
}
