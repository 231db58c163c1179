package exchange

import (
	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/privacy"
)

// Bearer is whoever shows one of a node's tokens. It acts as that node, up to the
// token's level. The zero Bearer is the node's owner.
type Bearer struct {
	// Token is the token's name.
	Token string
	Level privacy.Level
}

// IsOwner reports whether no token is involved.
func (b Bearer) IsOwner() bool { return b.Token == "" }

// Limit returns the node as the bearer may act for it.
func (b Bearer) Limit(node privacy.Member) privacy.Member {
	if !b.IsOwner() {
		node.Level = min(node.Level, b.Level)
	}
	return node
}

// Title names, for a message, whoever acts as the node.
func (b Bearer) Title(node string) string {
	if b.IsOwner() {
		return node
	}
	return node + "'s token " + b.Token
}

// Deliver must succeed before so many rows and bytes go to the bearer of a pass. They
// leave the cluster there, so they are checked once more, and recorded.
func (d *Door) Deliver(pass Pass, provenance Provenance, what string, rows, bytes int64) error {
	bearer := pass.ticket.Bearer
	if bearer.IsOwner() {
		return nil
	}
	entry := newEntry(pass, "token:"+bearer.Token, provenance)
	entry.Reason = d.shortfall(pass, d.mesh.Self(), provenance)
	if entry.Reason != "" {
		_ = d.audit.record(entry) // the refusal stands whether or not it is on record
		return fault.New(fault.Refused, "refused: the %s is labelled %v, and %s", what, provenance.Label, entry.Reason)
	}
	entry.What, entry.Rows, entry.Bytes = what, rows, bytes
	return d.record(entry, provenance)
}
