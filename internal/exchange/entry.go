package exchange

import (
	"time"

	"github.com/edged/edged/privacy"
)

const auditVersion = 1

// Entry records labelled data that was sent, or refused. It is a line of the audit log.
// The API shows the same Subject and Outcome, with the label in another shape.
type Entry struct {
	Version int `json:"v"`
	Subject
	Level privacy.Level  `json:"level"`
	Allow []privacy.List `json:"allow,omitempty"`
	Outcome
}

// Subject is the part of an entry that says who asked for which tables, and for whom.
type Subject struct {
	Time      time.Time `json:"time"`
	Query     string    `json:"query"`
	To        string    `json:"to"`
	Requester string    `json:"requester"`
	// Token names the requester's token, if its bearer asked.
	Token string `json:"token,omitempty"`
	// Coordinator is set if that was not the requester, and Text is then the digest that the requester signed.
	Coordinator string   `json:"coordinator,omitempty"`
	Text        string   `json:"text_digest,omitempty"`
	Tables      []string `json:"tables"`
}

// Outcome is the part of an entry that says what left, or why nothing did.
type Outcome struct {
	Released bool   `json:"released,omitempty"`
	What     string `json:"what,omitempty"`
	Rows     int64  `json:"rows"`
	Bytes    int64  `json:"bytes"`
	Allowed  bool   `json:"allowed"`
	Reason   string `json:"reason,omitempty"`
}

func newEntry(pass Pass, to string, p Provenance) Entry {
	t := pass.ticket
	e := Entry{
		Version: auditVersion,
		Subject: Subject{Time: time.Now().UTC(), Query: t.ID, To: to, Requester: t.Requester, Token: t.Bearer.Token, Tables: p.Tables},
		Level:   p.Label.Level,
		Allow:   p.Label.Allow,
		Outcome: Outcome{Released: p.Released},
	}
	if t.Coordinator != t.Requester {
		e.Coordinator, e.Text = t.Coordinator, t.Text
	}
	return e
}
